import json
import os

import pytest

from scrimp.core.turn import Usage
from scrimp.logs.agents import LogFile
from scrimp.logs.scanner import Cursor, scan
from support.logged import START, columns, counts, entries, live_database, threads
from support.turns import store, turn

DATA = ".local/share/opencode"
SCHEMA = f"""
    CREATE TABLE session (id TEXT PRIMARY KEY, parent_id, directory, time_created);
    CREATE TABLE message (id TEXT PRIMARY KEY, session_id, time_created, time_updated, data);
    CREATE TABLE part (id TEXT PRIMARY KEY, message_id, data);
    INSERT INTO session VALUES ('ses_a', NULL, '/srv/app', {START});
"""


@pytest.fixture
def db(home):
    db = live_database(home, f"{DATA}/opencode.db", SCHEMA)
    yield db
    db.close()


def reply(n, mode="build", provider="openai", **tokens):
    tokens = {"input": 10, "output": n, "reasoning": 0, "cache": {"write": 5, "read": 70}} | tokens
    time = {"created": START + n * 1000, "completed": START + n * 1000 + 500}
    named = {"modelID": "gpt-5", "providerID": provider, "mode": mode}
    return {"role": "assistant", "time": time, "tokens": tokens} | named


def add(db, name, message, *parts, session="ses_a"):
    at = message["time"]["created"]
    db.execute(
        "INSERT INTO message VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET data = excluded.data",
        (name, session, at, at, json.dumps(message)),
    )
    for n, part in enumerate(parts):
        db.execute("INSERT INTO part VALUES (?, ?, ?)", (f"{name}{n}", name, json.dumps(part)))


def outputs(home):
    return [row[-1] for row in counts(home)]


@pytest.mark.parametrize(
    ("provider", "total", "output"),
    [("openai", 135, 50), ("openai", 115, 30), ("openai", None, 30), ("google", None, 50)],
)
def test_reasoning_counts_once(home, db, provider, total, output):
    add(db, "m", reply(30, provider=provider, reasoning=20, total=total))
    assert counts(home) == [(10, 5, 70, output)]


def test_a_reply_that_finishes_after_later_ones_is_found_in_the_write_ahead_log(home, db):
    started = reply(1, input=0, output=0, cache={}) | {"time": {"created": START + 1000}}
    add(db, "slow", started)
    add(db, "quick", reply(2))
    assert outputs(home) == [2]
    add(db, "slow", reply(1))
    assert outputs(home) == [1, 2]


def test_only_new_rows_are_read(home, db):
    file, cursor = LogFile("opencode", str(home.path / DATA / "opencode.db"), 0, 0), Cursor()
    for n in (1, 2, 3):
        add(db, f"m{n}", reply(n))
        [stretch] = scan(file, cursor)
        assert [turn.usage.output for turn in stretch.findings.turns] == [n]
        cursor = stretch.cursor


def test_rows_that_take_the_numbers_of_reverted_ones_are_read(home, db):
    for n in (1, 2, 3):
        add(db, f"m{n}", reply(n))
    home.index()
    db.execute("DELETE FROM message WHERE id > 'm1'")
    add(db, "m4", reply(4))
    assert outputs(home) == [1, 2, 3, 4]


def test_a_writer_is_not_disturbed_and_a_closed_database_is_left_as_it_was(home, db):
    add(db, "m1", reply(1))
    db.execute("BEGIN IMMEDIATE")
    add(db, "m2", reply(2))
    assert home.report()["totals"]["output_tokens"] == 1
    db.execute("COMMIT")
    db.close()
    before = {file: file.read_bytes() for file in (home.path / DATA).iterdir()}
    assert outputs(home) == [1, 2]
    assert {file: file.read_bytes() for file in (home.path / DATA).iterdir()} == before


def test_forks_and_subagents(home, db):
    db.execute("INSERT INTO session VALUES ('ses_b', 'ses_a', '/srv/app', ?)", (START,))
    db.execute("INSERT INTO session VALUES ('ses_c', 'ses_b', '/srv/app', ?)", (START,))
    db.execute("INSERT INTO session VALUES ('ses_f', NULL, '/srv/app', ?)", (START + 2500,))
    add(db, "copy", reply(1), session="ses_f")
    add(db, "m1", reply(1))
    add(db, "m2", reply(2, "explore"), session="ses_c")
    add(db, "m3", reply(3), session="ses_f")
    assert threads(home) == [
        ("ses_a", "/srv/app", "", ""),
        ("ses_a", "/srv/app", "ses_c", "explore"),
        ("ses_f", "/srv/app", "", ""),
    ]


def test_a_result_enters_the_next_request(home, db):
    state = {"input": {"filePath": "a.py"}, "output": "text"}
    add(db, "m0", {"role": "user", "time": {"created": START}}, {"type": "text", "text": "Go."})
    add(db, "m1", reply(1), {"type": "tool", "tool": "read", "callID": "c", "state": state})
    add(db, "m2", reply(2), {"type": "text", "text": "Done."})
    assert entries(home) == [
        [("user", "", ""), ("call", "read", "a.py")],
        [("result", "read", "a.py"), ("reply", "", "")],
    ]


def test_the_json_store_counts_once_beside_its_migrated_copy(home, db):
    session = {"directory": "/srv/app", "time": {"created": START}}
    home.write(f"{DATA}/storage/session/global/ses_a.json", json.dumps(session))
    home.write(f"{DATA}/storage/session/global/ses_b.json", json.dumps({"parentID": "ses_a"}))
    home.write(f"{DATA}/storage/message/ses_a/m1.json", json.dumps(reply(1)))
    home.write(f"{DATA}/storage/message/ses_b/m2.json", json.dumps(reply(2) | {"tokens": {}}))
    add(db, "m1", reply(1))
    assert outputs(home) == [1]
    home.write(f"{DATA}/storage/message/ses_b/m2.json", json.dumps(reply(2, "general")))
    assert threads(home) == [
        ("ses_a", "/srv/app", "", ""),
        ("ses_a", "/srv/app", "ses_b", "general"),
    ]


def test_a_request_that_was_slow_to_start_is_paired_with_the_proxys(home, db):
    live = turn(START + 20_000, agent="opencode", session="ses_a", source="proxy")
    live.usage = Usage(10, 5, 70, 1)
    store(live)
    add(db, "m", reply(1) | {"time": {"created": START, "completed": START + 7_200_000}})
    assert columns(home, "source") == [("proxy",)]


@pytest.mark.parametrize("absolute", [False, True])
def test_the_variable_names_a_database(home, monkeypatch, absolute):
    name = "else where/100%?.sqlite" if absolute and os.name != "nt" else f"{DATA}/mine.sqlite"
    db = live_database(home, name, SCHEMA)
    add(db, "m", reply(1))
    db.close()
    monkeypatch.setenv("OPENCODE_DB", str(home.path / name) if absolute else "mine.sqlite")
    assert outputs(home) == [1]


def test_damage_is_named_and_the_rest_is_read(home, db):
    add(db, "bad", reply(1, input=-1))
    add(db, "good", reply(2))
    home.write(f"{DATA}/opencode-dev.db", "no database" * 100)
    problems = sorted(home.index().problems.values())
    assert "not a database" in problems[0] and problems[1].startswith("message bad: ")
    assert home.counts()["output_tokens"] == 2


@pytest.mark.parametrize("values", [(None, START), ("/srv/app", b"\xff")])
def test_a_damaged_session_costs_only_its_own_messages(home, db, values):
    db.execute("INSERT INTO session VALUES ('ses_b', NULL, ?, ?)", values)
    add(db, "m1", reply(1), session="ses_b")
    add(db, "m2", reply(2))
    assert "message m1" in str(home.index().problems)
    assert home.spend().output == 2


@pytest.mark.parametrize("data", [b"\xff", None])
def test_a_message_that_is_not_text_does_not_stop_those_after_it(home, db, data):
    db.execute("INSERT INTO message VALUES ('m1', 'ses_a', ?1, ?1, ?2)", (START, data))
    add(db, "m2", reply(2))
    assert "message m1" in str(home.index().problems)
    assert home.spend().output == 2
