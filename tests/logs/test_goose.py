import json
import random
from itertools import permutations

import pytest

from support.logged import START, columns, counts, live_database, proxied, threads
from support.turns import store

DAY = 86_400_000
OLD = """CREATE TABLE sessions (
    id TEXT PRIMARY KEY, working_dir, created_at, updated_at, model_config_json,
    accumulated_input_tokens, accumulated_output_tokens
);"""
UPGRADE = """
    ALTER TABLE sessions ADD parent_session_id;
    ALTER TABLE sessions ADD accumulated_cache_read_tokens;
    CREATE TABLE usage_ledger (
        id INTEGER PRIMARY KEY AUTOINCREMENT, session_id, created_timestamp, model, input_tokens,
        output_tokens, cache_read_tokens, cache_write_tokens, cost_source, is_compaction
    );
"""


@pytest.fixture
def db(home):
    db = live_database(home, ".local/share/goose/sessions/sessions.db", OLD)
    yield db
    db.close()


def total(db, day, prompt, output, model="gpt-5", name="20261001_1", began=1):
    times = (f"2026-10-{n:02} 10:00:00" for n in (began, day))
    db.execute(
        "REPLACE INTO sessions (id, working_dir, created_at, updated_at, model_config_json,"
        " accumulated_input_tokens, accumulated_output_tokens)"
        " VALUES (?, '/srv/app', ?, ?, ?, ?, ?)",
        (name, *times, json.dumps({"model_name": model}), prompt, output),
    )


def listed(db, day, prompt, output, read=0, write=0, name="20261001_1", source="estimated"):
    at = (START + (day - 1) * DAY) // 1000
    db.execute(
        "INSERT INTO usage_ledger VALUES (NULL, ?, ?, 'gpt-5', ?, ?, ?, ?, ?, 0)",
        (name, at, prompt, output, read, write, source),
    )


def test_growth_keeps_its_day_and_model(home, db):
    total(db, 1, 100, 10)
    home.index()
    total(db, 2, 100, 10)  # renamed
    home.index()
    total(db, 3, 250, 30, "gpt-4o")
    assert columns(home, "at, models.name, input, output") == [
        (START, "gpt-5", 100, 10),
        (START + 2 * DAY, "gpt-4o", 150, 20),
    ]


def test_a_second_copy_of_the_database_adds_nothing(home, db):
    for day in (1, 2):
        total(db, day, 100 * day, 10 * day)
        home.index()
    db.execute("VACUUM INTO ?", (str(home.write("backup/sessions.db", b"")),))
    home.configure('[log_folders]\ngoose = ["~/backup"]')
    assert home.index().files == 2
    assert counts(home) == [(100, 0, 0, 10)] * 2


def test_sessions_of_the_same_second_are_not_forks(home, db):
    total(db, 1, 100, 10)
    total(db, 1, 300, 30, name="20261001_2")
    assert counts(home) == [(100, 0, 0, 10), (300, 0, 0, 30)]


@pytest.mark.parametrize("read_before", [False, True])
def test_a_total_that_is_carried_forward_counts_once(home, db, read_before):
    total(db, 1, 100, 10)
    if read_before:
        home.index()
    db.executescript(UPGRADE)
    listed(db, 2, 100, 10, source="carried_forward")
    listed(db, 2, 90, 20, read=70)
    total(db, 2, 190, 30)
    db.execute("UPDATE sessions SET accumulated_cache_read_tokens = 70")
    assert counts(home) == [(100, 0, 0, 10), (20, 0, 70, 20)]


def test_subagents_count_and_imported_sessions_do_not(home, db):
    db.executescript(UPGRADE)
    for n in (1, 2):
        total(db, 1, 90, n, name=f"20261001_{n}")
        listed(db, 1, 90, n, 70, 5, name=f"20261001_{n}")
    db.execute("UPDATE sessions SET parent_session_id = '20261001_1' WHERE id = '20261001_2'")
    total(db, 2, 5000, 500, name="20261002_1", began=2)
    assert counts(home) == [(15, 5, 70, 1), (15, 5, 70, 2)]
    assert threads(home)[1] == ("20261001_1", "/srv/app", "20261001_2", "")


@pytest.mark.parametrize("log_first", [False, True])
def test_growth_that_the_proxy_saw_counts_once(home, db, log_first):
    """The second day did not go through the proxy. The call for a title is in no total."""
    days = {
        1: [proxied(-9, 9, 0, 0, 3, conversation="~title"), proxied(-5, 40), proxied(0.2, 60)],
        2: [],
        3: [proxied(2 * DAY / 1000 - 5, 30, 0, 70)],
    }
    for day, requests in days.items():
        total(db, day, 100 * day, 0)
        if log_first:
            home.index()
        store(*requests)
        home.index()
    assert columns(home, "agent, source, input") == [
        ("", "proxy", 9),
        ("goose", "proxy", 40),
        ("goose", "proxy", 60),
        ("goose", "remainder", 100),
        ("goose", "proxy", 30),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_subagents_behind_the_proxy_count_once_whenever_they_are_read(home, db, seed):
    rng, spent = random.Random(seed), []
    db.execute("ALTER TABLE sessions ADD parent_session_id")
    root, *_ = totals = {f"20261001_{n}": (0, 0) for n in (1, 2, 3)}

    def change(name, second):
        total(db, 1, *totals[name], name=name)
        db.execute(
            "UPDATE sessions SET updated_at = datetime(?, 'unixepoch'),"
            " parent_session_id = nullif(?, id) WHERE id = ?",
            (START // 1000 + second, root, name),
        )
        if rng.random() < 0.4:
            home.index()

    for second in range(1, 60, 4):
        name = rng.choice(list(totals))
        prompt, output = rng.randrange(1000, 90_000), rng.randrange(1, 900)
        change(name, second + 2)  # renamed while its request is in flight
        store(proxied(second, prompt, 0, 0, output, conversation=f"~{name}"))
        totals[name] = totals[name][0] + prompt, totals[name][1] + output
        change(name, second + 3)
        spent.append(("" if name == root else name, prompt, output))
    assert columns(home, "subagent, input, output") == spent


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_growth_that_the_proxy_saw_part_of_counts_once(home, db, order):
    """Goose's total does not say what was cached."""

    def read():
        total(db, 2, 1000, 100)
        home.index()

    seen = [proxied(n, 40, 0, 60, 7, project="/srv/app") for n in (5, 9)]
    steps = [read, *(lambda each=each: store(each) for each in seen)]
    for step in order:
        steps[step]()
    first = [(40, 0, 60, 7), (40, 0, 60, 7), (800, 0, 0, 86)]
    assert counts(home) == first
    store(proxied(1.5 * DAY / 1000, 30, 0, 0, 1, project="/srv/app"))
    total(db, 3, 1100, 110)
    assert counts(home) == [*first, (30, 0, 0, 1), (70, 0, 0, 9)]
    assert set(columns(home, "agent")) == {("goose",)}


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_a_title_is_given_back_once_the_requests_add_up(home, db, order):
    seen = [
        proxied(second, prompt, conversation=name, project="/srv/app")
        for second, prompt, name in [(3, 9, "~title"), (5, 40, "~one"), (9, 60, "~one")]
    ]
    for step in order:
        store(seen[step]) if step < len(seen) else total(db, 2, 100, 0)
        home.index()
    assert columns(home, "agent, input") == [("", 9), ("goose", 40), ("goose", 60)]


def test_sessions_in_one_folder_do_not_share_a_part(home, db):
    store(proxied(5, 40, project="/srv/app"))
    for name in ("20261001_1", "20261001_2"):
        total(db, 2, 100, 0, name=name)
        home.index()
    assert sorted(columns(home, "input")) == [(40,), (60,), (100,)]
