"""Each of the ways in which the ledger sums must equal the sum of the turns."""

from collections import defaultdict
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import million
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scrimp.core.formats import money, short_count
from scrimp.ledger import queries, rollup
from scrimp.ledger.calendar import Calendar
from scrimp.ledger.database import open_ledger, transaction
from scrimp.ledger.queries import QUARTER_MS, Mix, Spend
from scrimp.reports import demo
from scrimp.reports.names import project_names, session_names
from support.turns import at, store, turn

START = at("2026-10-01T00:00Z")
TURNS = """
    SELECT agent, sessions.name, project, models.name, billing, evidence,
        at, requests, input, cache_write, cache_read, output, cost
    FROM turns JOIN sessions ON sessions.id = session JOIN models ON models.id = model
    JOIN payers ON payers.id = payer
"""
DIMENSIONS = ("agent", "session", "project", "model", "billing", "evidence")
GROUPINGS = [(), ("session", "agent", "project"), ("project",), ("model",), ("project", "model")]


def summed(rows):
    _, _, _, models, billing, evidence, times, *counts, costs = zip(*rows, strict=True)
    unpriced = [model for model, cost in zip(models, costs, strict=True) if cost is None]
    cost = sum(filter(None, costs))
    spend = Spend(len(rows), *map(sum, counts), cost, len(unpriced), min(times), max(times))
    return spend, Mix(*(tuple(sorted(set(each))) for each in (models, unpriced, billing, evidence)))


@settings(max_examples=40)
@given(
    turns=st.lists(
        st.builds(
            turn,
            st.integers(START, START + 8 * QUARTER_MS),
            st.integers(1, 1000),
            st.sampled_from(["claude-sonnet-4-6", "a,b", ""]),
            st.sampled_from(["", "api"]),
            agent=st.sampled_from(["claude", "codex"]),
            session=st.sampled_from(["", "one"]),
            project=st.sampled_from(["", "/a", "/b"]),
            evidence=st.sampled_from(["declared", "agent-reported"]),
        ),
        max_size=12,
    ),
    cuts=st.lists(st.integers(0, 9), min_size=2, max_size=3, unique=True).map(sorted),
    agents=st.sampled_from([None, [], ["codex"]]),
)
def test_sums_equal_the_turns(turns, cuts, agents):
    store(*turns)
    edges = [START + cut * QUARTER_MS for cut in cuts]
    spans = [(edges[n], edges[n + 1]) for n in range(len(edges) - 1)]
    only = None if agents is None else {"agent": agents}
    with open_ledger() as db:
        with transaction(db):
            db.execute("DELETE FROM observations WHERE key % 3 = 0")
            rollup.refresh(db)
        rows = [row for row in db.execute(TURNS) if agents is None or row[0] in agents]
        for by in GROUPINGS:
            groups = defaultdict(list)
            for position, (start, end) in enumerate(spans):
                for row in (row for row in rows if start <= row[6] < end):
                    groups[position, tuple(row[DIMENSIONS.index(d)] for d in by)].append(row)
            found = {(g.span, g.key): (g.spend, g.mix) for g in queries.spend(db, by, spans, only)}
            assert found == {key: summed(group) for key, group in groups.items()}


@pytest.mark.parametrize(
    "zone", ["America/Sao_Paulo", "America/Havana", "Australia/Lord_Howe", "America/St_Johns"]
)
@pytest.mark.parametrize("year", [2010, 2017])
def test_days_cover_the_year_whatever_the_clocks_do(zone, year):
    calendar = Calendar(ZoneInfo(zone))
    for day in (date(year, 1, 1) + timedelta(n) for n in range(365)):
        start, end = calendar.span(day, day)
        assert calendar.moment(start).date() == day != calendar.moment(start - 1).date()
        assert calendar.around("daily", start) == (start, end)
        assert calendar.around("daily", start + QUARTER_MS) == (start, end)
        assert calendar.around("daily", end - 1) == (start, end)


def test_the_demo_is_seeded_and_moves_with_the_day(monkeypatch, tmp_path):
    monkeypatch.setattr(demo, "DAYS", 7)
    now = at("2026-10-01T00:00:05Z")
    with open_ledger(tmp_path / "old.db") as old, open_ledger(tmp_path / "new.db") as new:
        demo.fill_demo(old, Calendar(), now - 3 * 86_400_000)
        for db in (old, new):
            demo.fill_demo(db, Calendar(), now)
        first, second = (queries.spend(db, ("session", "agent")) for db in (old, new))
    assert first == second and max(group.spend.last_at for group in first) == now


def test_the_bench_ledger_holds_what_was_asked(tmp_path):
    million.fill(tmp_path / "bench.db", 500)
    with open_ledger(tmp_path / "bench.db") as db:
        sessions = queries.spend(db, ("session", "agent"))
    assert (len(sessions), sum(group.spend.requests for group in sessions)) == (10, 500)


@given(st.sets(st.text("ab/\\", max_size=6)))
def test_short_names_never_collide(names):
    assert len(set(project_names(names).values())) == len(names | {""})
    sessions = [f"01a0f6e8-15{name}" for name in names]
    assert len(set(session_names(sessions))) == len(names)


def test_only_ids_that_are_alike_are_made_longer():
    alike = ["740900da-d568-4c10", "740900da-0001-4c10"]
    words = ["ses_0123456789abcdefghij", "ses_0123456789abcdefghik", "20261001_1"]
    names = session_names(["596f68a4-1111-4222", *alike, *words])
    assert names == ["596f68a4", "740900da-d568", "740900da-0001", *words]


def test_numbers_as_people_read_them():
    amounts = [None, 0, 1, 5 * 10**9, 1_234_565 * 10**9, -(10**12)]
    assert [*map(money, amounts)] == ["unpriced", "$0.00", "<$0.01", "$0.01", "$1,234.57", "-$1.00"]
    counts = [999, 1000, 99_960, 999_499, 999_500, 12_340_000_000]
    assert [*map(short_count, counts)] == ["999", "1.0K", "100K", "999K", "1.0M", "12.3B"]
