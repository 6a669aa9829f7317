import json

import pytest
from msgspec.structs import replace

from scrimp.core.errors import ScrimpError
from scrimp.core.turn import Entry, Exchange, Findings, Payer, Quota, Usage
from scrimp.ledger import latest
from scrimp.ledger.calendar import Calendar, find_zone
from scrimp.ledger.database import open_ledger, transaction
from scrimp.ledger.writer import record
from scrimp.reports.snapshot import snapshot_of, validate_snapshot
from support.snapshots import TOKENSNIFF
from support.turns import at, store, turn

NOON = at("2026-10-01T12:00Z")


def request(second, usage, subagent="", **more):
    made = turn(NOON + second * 1000, **more)
    return replace(made, usage=usage, thread=replace(made.thread, subagent=subagent))


def snapshot(session="one", now=NOON + 60_000, zone="UTC"):
    with open_ledger() as db:
        found = snapshot_of(db, latest.find_session(db, session), Calendar(find_zone(zone)), now)
    assert found is None or validate_snapshot(json.loads(json.dumps(found))) == found
    return found


def has(found, **fields):
    assert {name: found[name] for name in fields} == fields


def test_every_figure_of_a_proxied_turn():
    history = [Entry("call", 2600, "Grep"), Entry("result", 9, "Grep")]
    reply = [Entry("thinking", 9), *[Entry("call", 26, "Read")] * 2, Entry("call", 260, "Bash")]
    seen = Exchange("anthropic", 200, 3200, 1200, "tool_use")
    usage = Usage(500, 4000, 25_000, 220, reasoning=180)
    store(
        request(0, Usage(0, 25_000, 0, 0)),
        request(10, usage, entries=history + reply, exchange=seen, source="proxy"),
    )
    found = snapshot()
    assert set(TOKENSNIFF) <= set(found)
    has(found, turn_index=2, ts=NOON + 10_000, ctx=29_500, delta_in=4500, in_tokens=500)
    has(found, window=1_000_000, pct=3.0, cache_read=25_000, cache_create=4000, out_tokens=220)
    has(found, thinking=True, thinking_tokens=180, tool="Read", tool_tk=88, status=200)
    has(found, ttft_ms=1200, tps=110, dur_s=3.2, stop_reason="tool_use", error=None)
    has(found, cost_turn=0.0273, cost_session=0.12105, cost_today=0.12105)
    has(found, cache_ttl_s=300, cache_expires_at=NOON + 310_000, cache_rebuild_cost=0.10875)
    assert found["tools_summary"] == [
        {"name": "Read", "count": 2, "arg_tk": 14},
        {"name": "Bash", "count": 1, "arg_tk": 74},
    ]


def test_subagents_and_side_calls_add_cost_but_never_replace_the_context():
    store(
        request(0, Usage(100_000)),
        request(1, Usage(10_000), subagent="a1"),
        request(2, Usage(1000), purpose="background"),
        request(3, Usage(200_000), session="other"),
    )
    has(snapshot(), ctx=100_000, is_bg=False, cost_turn=0.3, cost_session=0.333, cost_today=0.933)
    has(snapshot(None), session_id="other")
    assert snapshot("unheard-of") is None


def test_a_title_call_is_marked_when_it_is_all_there_is():
    store(request(0, Usage(50), purpose="background", exchange=Exchange(titling=True)))
    has(snapshot(), is_bg=True, is_label=True)


def test_what_is_unknown_is_null():
    store(request(0, Usage(0, 0, 900, 5), model="homemade", entries=[Entry("thinking", 9)]))
    unknown = "window pct cost_turn cost_session cost_today ttft_ms tps dur_s status quota_pct"
    has(snapshot(), **dict.fromkeys(unknown.split()), thinking_tokens=None, cache_expires_at=None)
    store(request(1, Usage(100_000)))
    has(snapshot(), cost_session=0.3, unpriced_session=1, unpriced_today=1)


def test_a_failure_keeps_the_last_context_until_the_next_success():
    failed = Exchange(status=529, error="Overloaded")
    store(request(0, Usage(1000)), request(1, Usage(), requests=0, exchange=failed))
    has(snapshot(), ctx=1000, turn_index=1, status=529, error="Overloaded")
    store(request(2, Usage(400)))
    has(snapshot(), delta_in=-600, status=None, error=None)


def test_a_request_seen_twice_is_one_turn_with_the_proxys_timing():
    logged = request(5, Usage(3000, output=90))
    seen = Exchange(status=200, first_token_ms=700, duration_ms=701)
    live = replace(logged, usage=Usage(3000, output=2), source="proxy", exchange=seen)
    store(request(0, Usage(1000)), logged, live)
    has(snapshot(), turn_index=2, delta_in=2000, out_tokens=90, ttft_ms=700, tps=None)


def test_a_resumed_conversation_has_its_context_but_not_its_cost():
    first = request(0, Usage(100_000))
    store(first, replace(first, copied=True, thread=replace(first.thread, session="two")))
    has(snapshot("two"), session_id="two", ctx=100_000, cost_session=0)


def test_a_read_renews_the_lifetime_of_the_last_write():
    store(request(0, Usage(0, 50_000, 0, 0, 50_000)), request(30, Usage(5, 0, 50_000)))
    has(snapshot(), cache_expires_at=NOON + 3_630_000, cache_rebuild_cost=0.3)


def test_today_is_the_local_day():
    store(request(0, Usage(100_000)))
    evening = at("2026-10-01T16:00Z")
    assert snapshot(now=evening)["cost_today"] == 0.3
    assert snapshot(now=evening, zone="Asia/Tokyo")["cost_today"] == 0


def test_quotas_are_the_payers_own_and_lapse_when_they_reset():
    payer, soon, later = Payer("subscription", "abc"), NOON + 100_000, NOON + 10**8
    quotas = [
        Quota("claude", payer, 300, NOON, 91, soon),
        Quota("claude", payer, 10_080, NOON, 12, later),
        Quota("codex", payer, 300, NOON + 1, 99, later),
    ]
    with open_ledger() as db, transaction(db):
        record(db, Findings(quotas=quotas), None)
    store(request(0, Usage(1), billing="subscription"), request(0, Usage(1), session="keyed"))
    has(snapshot(), quota_pct=91, quota_reset=soon)
    has(snapshot(now=soon), quota_pct=12, quota_reset=later)
    has(snapshot("keyed"), quotas=[])


def test_tokensniffs_own_snapshot_is_valid():
    assert validate_snapshot(TOKENSNIFF | {"later": 1}) == TOKENSNIFF


@pytest.mark.parametrize(
    "wrong", [{"v": 2}, {"ctx": -1}, {"ctx": "9"}, {"pct": float("nan")}, {"tools_summary": [{}]}]
)
def test_a_wrong_field_is_named(wrong):
    with pytest.raises(ScrimpError, match=rf"\$\.{next(iter(wrong))}"):
        validate_snapshot(TOKENSNIFF | wrong)
