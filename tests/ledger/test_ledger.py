import random
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from scrimp.config.settings import load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.turn import Findings, Thread, Usage
from scrimp.ledger import queries
from scrimp.ledger.database import ledger_path, open_ledger, transaction
from scrimp.ledger.habits import latest_rates
from scrimp.ledger.writer import record
from support.claude_logs import reply, transcript
from support.turns import at, store, turn

NOON = at("2026-10-01T12:00Z")


def live(when=NOON, **more):
    return turn(when, source="proxy", evidence="provider-reported", **more)


def test_a_request_seen_live_and_in_a_log_counts_once_and_keeps_both_accounts(home):
    logged = turn(NOON + 900)
    store(logged, replace(live(), key=logged.key))
    assert home.spend().requests == 1
    assert home.sql("SELECT source, counted FROM observations") == [("log", 0), ("proxy", 1)]


@pytest.mark.parametrize("order", [1, -1])
def test_without_a_shared_id_requests_are_paired_one_to_one(home, order):
    seen = [live(NOON + n, anonymous=True, session="~1") for n in (0, 3000, 6000)]
    logged = [turn(NOON + n) for n in (1000, 4000)]
    for each in (seen + logged)[::order]:
        store(each)
    assert home.spend().requests == 3
    assert (
        len(home.sql("SELECT 1 FROM turns JOIN sessions ON session = sessions.id AND name = 'one'"))
        == 2
    )


@pytest.mark.parametrize(
    "difference",
    [{"anonymous": False}, {"session": "two"}, {"agent": "codex"}, {"when": NOON - 7_200_000}],
)
def test_equal_counts_alone_do_not_make_two_requests_one(home, difference):
    store(turn(NOON), live(**{"anonymous": True, **difference}))
    assert home.spend().requests == 2


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("output", "requests"), [(9, 1), (8, 2)])
def test_a_log_that_takes_the_cache_for_input_is_paired_by_its_output(
    home, order, output, requests
):
    seen = replace(live(anonymous=True), usage=Usage(10, 20, 70, 9))
    for each in [seen, replace(turn(NOON + 900), usage=Usage(30, 0, 70, output))][::order]:
        store(each)
    assert (home.spend().requests, home.spend().cache_write) == (requests, 20)


def test_a_subagent_that_names_itself_as_the_session_on_the_wire_is_paired(home):
    logged = replace(turn(NOON + 900), thread=Thread("claude", "parent", "", "child"))
    store(logged, live(anonymous=True, session="child"))
    assert home.spend().requests == 1


@pytest.mark.parametrize("order", [1, -1])
def test_a_side_call_joins_the_conversation_that_it_prepared_for(home, order):
    def routing(second, **more):
        return live(NOON + second * 1000, tokens=second, session=f"~{second}", **more)

    side = [routing(second, purpose="background") for second in (1, 200, 210, 900)]
    side.append(routing(202, purpose="background", project="/srv/other"))
    seen = [live(NOON + n * 1000, tokens=n, session=f"~{n}", anonymous=True) for n in (205, 215)]
    logged = [turn(NOON + n * 1000 + 500, n, session=f"s{n}") for n in (205, 215)]
    for batch in [side + seen, logged][::order]:
        store(*batch)
    query = "SELECT name, sum(input) FROM rollup JOIN sessions ON id = session GROUP BY 1"
    assert dict(home.sql(query)) == {"s205": 405, "s215": 425, "~1": 1, "~202": 202, "~900": 900}


def test_an_estimate_loses_to_a_report(home):
    logged = turn(tokens=100)
    store(replace(live(tokens=999), key=logged.key, evidence="estimated"), logged)
    assert home.spend().input == 100


@pytest.mark.parametrize("seed", range(8))
def test_order_and_repetition_change_nothing_and_the_rollup_is_the_sum_of_the_turns(home, seed):
    rng = random.Random(seed)
    accounts, truth = [], 0
    for n in range(40):
        first = turn(NOON + rng.randrange(10**7), session=f"s{n % 3}")
        outputs = [rng.randrange(1, 999) for _ in range(rng.randrange(1, 4))]
        truth += max(outputs)
        for output in outputs:
            thread = rng.choice([first.thread, Thread("claude", "copy")])
            later = first.at + rng.choice([0, 10**6])
            accounts.append(replace(first, at=later, thread=thread, usage=Usage(n, output=output)))
    accounts += rng.sample(accounts, 20)
    rng.shuffle(accounts)
    while accounts:
        size = rng.randrange(1, 30)
        store(*accounts[:size])
        del accounts[:size]

    spend = home.spend()
    assert (spend.requests, spend.output) == (40, truth)
    assert home.sql("SELECT count(*), sum(cost) FROM turns") == [(40, spend.cost)]
    with open_ledger() as db:
        sessions = queries.spend(db, ["agent", "session"])
    assert sum(group.spend.cost for group in sessions) == spend.cost


def test_many_writers_can_create_and_fill_one_ledger_at_once(home):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: store(turn(), turn()), range(40)))
    assert home.spend().requests == 80


def test_a_corrected_price_reprices_history_after_the_logs_are_gone(home):
    path = transcript(home, [reply(1, fresh=10**6, output=0, model="acme-1")])
    totals = home.report()["totals"]
    assert (totals["cost_usd"], totals["unpriced_requests"]) == (None, 1)
    path.unlink()
    for rate in (2, 0.1):
        home.configure(f'[[prices]]\nmodel = "acme-*"\ninput = {rate}\n')
        assert home.report()["totals"]["cost_usd"] == rate
    home.configure("")
    assert home.report()["totals"]["cost_usd"] is None


def test_a_hot_path_leaves_a_new_model_unpriced_until_the_next_refresh(home):
    with open_ledger() as db, transaction(db):
        record(db, Findings([turn()]), None)
    assert home.sql("SELECT cost FROM turns") == [(None,)]
    assert home.spend().cost == 3 * 10**11


@pytest.mark.parametrize("first_seen_by_a_hot_path", [False, True])
def test_the_next_days_need_no_catalogue_and_have_their_own_rates(home, first_seen_by_a_hot_path):
    home.configure('[[prices]]\nmodel = "claude-sonnet-4-6"\ninput = 1\nsince = 2026-10-03\n')
    catalogue = None if first_seen_by_a_hot_path else load_settings().catalogue()
    with open_ledger() as db, transaction(db):
        record(db, Findings([turn(NOON)]), catalogue)
    home.report()
    with open_ledger() as db, transaction(db):
        assert latest_rates(db)["claude-sonnet-4-6"].input == 3 * 10**6
        record(db, Findings([turn("2026-10-02T09:00Z"), turn("2026-10-03T09:00Z")]), None)
    assert home.sql("SELECT cost / 1e12 FROM turns ORDER BY at") == [(0.3,), (0.3,), (0.1,)]


def test_only_its_owner_can_read_the_ledger(home):
    with open_ledger() as db, transaction(db):
        record(db, Findings([turn()]), None)
        paths = [ledger_path().parent, *ledger_path().parent.iterdir()]
        assert len(paths) > 3
        assert [stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths] == [0] * len(paths)


def test_a_newer_format_is_refused_and_left_alone(home):
    store(turn())
    home.sql("PRAGMA user_version = 99")
    before = ledger_path().read_bytes()
    done = home.scrimp("report", check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "format 99" in done.stderr
    assert "Upgrade scrimp" in done.stderr
    assert ledger_path().read_bytes() == before


def test_an_sqlite_too_old_for_the_queries_is_refused_before_anything_is_written(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(ScrimpError, match=r"needs 3\.35"), open_ledger():
        pass
    assert not ledger_path().exists()


def test_another_programs_database_is_refused(home):
    ledger_path().parent.mkdir(parents=True)
    sqlite3.connect(ledger_path()).execute("CREATE TABLE theirs (x)").connection.close()
    assert "another program's database" in home.scrimp("report", check=False).stderr


@pytest.mark.parametrize("damage", ["header", "pages", "truncated"])
def test_a_damaged_ledger_is_set_aside_and_a_new_one_built(home, damage):
    transcript(home, [reply(1)])
    home.index()
    whole = ledger_path().read_bytes()
    broken = {
        "header": b"garbage!" * 8 + whole[64:],
        "pages": whole[:20_480] + b"\xff" * (len(whole) - 20_480),
        "truncated": whole[:10_000],
    }[damage]
    ledger_path().write_bytes(broken)

    said = home.scrimp("report", check=False).stderr
    assert "damaged" in said
    assert "Traceback" not in said
    (kept,) = ledger_path().parent.glob("ledger.db.damaged-*[0-9]")
    assert kept.read_bytes() == broken
    assert home.report()["totals"]["requests"] == 1


def test_an_error_that_damaged_rows_caused_sets_the_ledger_aside_and_no_other_does(home):
    store(turn())
    with pytest.raises(KeyError), open_ledger():
        raise KeyError
    [(page, size)] = home.sql(
        "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = 'models'"
    )
    with ledger_path().open("r+b") as file:
        file.seek(page * size - 100)
        file.write(bytes(100))
    with pytest.raises(ScrimpError, match="damaged"), open_ledger():
        raise KeyError
    assert len(list(ledger_path().parent.glob("ledger.db.damaged-*[0-9]"))) == 1


def test_storing_a_request_takes_no_more_steps_in_a_busy_quarter_hour(home):
    def steps(session):
        counted = []
        with open_ledger() as db, transaction(db):
            db.set_progress_handler(lambda: counted.append(1), 10)
            record(db, Findings([live(NOON + 60_000, session=session)]), None)
        return len(counted)

    store(live())
    quiet = steps("early")
    store(*[live(NOON + n, session=f"other{n // 20}") for n in range(3000)])
    assert steps("late") < 2 * quiet
