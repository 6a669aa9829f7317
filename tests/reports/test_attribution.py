"""The arithmetic of layers, on threads whose right answer can be worked out by hand."""

from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from scrimp.core.tokens import estimate
from scrimp.core.turn import EntryKind, Usage
from scrimp.ledger.steps import Chain, Step
from scrimp.pricing.rates import Rates
from scrimp.reports.layers.analysis import analyse
from scrimp.reports.layers.context import Accounts, Context
from scrimp.reports.layers.tree import layer_tree

RATES = Rates(input=40, output=200, cache_read=2, cache_write=50, cache_write_long=80, web_search=9)
MINUTE = 60_000


def sized(kind, tokens, name="", detail=""):
    """An entry that the estimator takes for this many tokens, with its framing."""
    return kind, tokens * 10**6 / estimate(10**6, "claude-a") - 40, name, detail


PREAMBLE = [sized("system", 5000), sized("tools", 5000)]
USER, REPLY, RESET = sized("user", 100), sized("reply", 100), ("reset", 0, "", "")


def step(minute, write, read, entries, output=100, model="claude-a", long=False, **more):
    usage = Usage(0, write, read, output, write * long)
    return Step(round(minute * MINUTE), model, "", usage, RATES, RATES.cost(usage), entries, **more)


def read(path, tokens):
    return sized("result", tokens, "Read", path)


def by_name(analysis):
    return {(part.layer, part.name): part for part in analysis.parts}


def causes(*steps):
    return [rebuild.cause for rebuild in analyse([Chain("", "", list(steps))]).rebuilds]


FIRST = step(0, 10_100, 0, [*PREAMBLE, USER, REPLY])
SECOND = step(1, 5100, 10_100, [read("/a.py", 5000), REPLY])


def test_a_result_pays_once_to_be_written_and_again_on_every_later_request():
    later = [step(2 + n, 200, 15_200 + 200 * n, [USER, REPLY]) for n in range(3)]
    analysis = analyse([Chain("", "", [FIRST, SECOND, *later])])
    file = by_name(analysis)["files", "/a.py"]
    assert (file.calls, file.added, file.carried) == pytest.approx((1, 5000, 15_000))
    assert file.cost == pytest.approx(5000 * 50 + 3 * 5000 * 2)
    assert (analysis.calls[0].subject, analysis.calls[0].cost) == (
        "/a.py",
        pytest.approx(file.cost),
    )
    assert analysis.rebuilds == []


def test_a_period_pays_only_its_own_rent():
    later = [step(2 + n, 200, 15_200 + 200 * n, [USER, REPLY]) for n in range(3)]
    analysis = analyse([Chain("", "", [FIRST, SECOND, *later])], (3 * MINUTE, 9 * MINUTE))
    file = by_name(analysis)["files", "/a.py"]
    assert (file.calls, file.added, file.cost) == pytest.approx((0, 0, 2 * 5000 * 2))


@pytest.mark.parametrize(
    "ending",
    [
        step(2, 1100, 10_000, [RESET, sized("summary", 1000), USER, REPLY]),
        step(2, 400, 10_000, [USER, REPLY]),
    ],
    ids=["compaction", "clearing"],
)
def test_what_leaves_the_context_stops_costing(ending):
    after = step(3, 200, ending.usage.prompt, [USER, REPLY])
    file = by_name(analyse([Chain("", "", [FIRST, SECOND, ending, after])]))["files", "/a.py"]
    assert file.cost == pytest.approx(5000 * 50)


@pytest.mark.parametrize("kept", [0.999, 0.9, 0])
def test_thousands_of_clearings_leave_each_part_the_rent_of_what_remained(kept):
    context = Context(Accounts("", {}))
    files = [context.parts["call", "Read", f"/{n}.py"] for n in range(3000)]
    for file in files:
        context.hold([(file, 1000)], 50)
        context.rent += 2
        context.requests += 1
        context.shrink(context.size * (1 - kept))
    carried = [1000 * (1 - kept**requests) / (1 - kept) for requests in range(3000, 0, -1)]
    assert context.by_layer().get("files", 0) == round(carried[0] * kept)
    context.clear()
    assert [file.carried for file in files] == pytest.approx(carried)
    assert [file.cost for file in files] == pytest.approx([50_000 + 2 * n for n in carried])


def test_a_rebuild_is_charged_to_its_cause_and_not_to_the_file():
    analysis = analyse([Chain("", "", [FIRST, SECOND, step(30, 15_400, 0, [USER, REPLY])])])
    parts = by_name(analysis)
    assert parts["cache_rebuilds", "idle"].cost == pytest.approx(15_200 * (50 - 2))
    assert parts["files", "/a.py"].cost == pytest.approx(5000 * (50 + 2))


def test_each_cause_of_a_rebuild_is_named():
    grown = [*PREAMBLE, sized("tools", 100, "new")]
    assert causes(FIRST, step(6, 10_300, 0, [USER, REPLY])) == ["idle"]
    assert causes(FIRST, step(1, 10_300, 0, [USER, REPLY], model="claude-b")) == ["model_switch"]
    assert causes(FIRST, step(1, 10_400, 0, [*grown, USER, REPLY])) == ["prompt_changed"]
    assert causes(FIRST, SECOND, step(2, 3000, 10_000, [RESET, USER, REPLY])) == ["compaction"]
    assert causes(FIRST, step(1, 10_300, 0, [USER, REPLY])) == ["unknown"]
    hour = step(0, 10_100, 0, FIRST.entries, long=True)
    assert causes(hour, step(30, 10_300, 0, [USER, REPLY])) == ["unknown"]
    assert causes(hour, step(61, 10_300, 0, [USER, REPLY])) == ["idle"]
    plain = [
        Step(n, "claude-a", "", Usage(9000 + n), RATES, 40 * (9000 + n), [USER]) for n in (0, 100)
    ]
    assert causes(*plain) == ["not_cached"]


def test_what_the_log_does_not_show_is_unattributed():
    parts = by_name(analyse([Chain("", "", [step(0, 10_100, 0, [USER, REPLY])])]))
    assert parts["user", ""].added == pytest.approx(100, rel=0.01)
    assert parts["unattributed", "context not in the log"].added == pytest.approx(10_000, rel=0.01)


def test_a_restarted_proxy_that_describes_everything_again_adds_nothing_twice():
    again = [RESET, *PREAMBLE, USER, REPLY, read("/a.py", 5000), REPLY, USER, REPLY]
    analysis = analyse([Chain("", "", [FIRST, SECOND, step(2, 200, 15_200, again)])])
    assert by_name(analysis)["files", "/a.py"].added == pytest.approx(5000)
    assert analysis.rebuilds == []


def test_a_fork_carries_what_it_copied_without_paying_for_it_again():
    copies = [
        step(0, 10_100, 0, FIRST.entries, billed=False),
        step(1, 5100, 10_100, SECOND.entries, billed=False),
    ]
    analysis = analyse([Chain("", "", [*copies, step(2, 200, 15_200, [USER, REPLY])])])
    assert by_name(analysis)["files", "/a.py"].cost == pytest.approx(5000 * 2)


def test_a_start_that_another_conversation_left_in_the_cache_pays_only_for_being_read():
    rules = sized("instructions", 2000, "", "/CLAUDE.md")
    parts = by_name(analyse([Chain("", "", [step(0, 2000, 10_000, [*PREAMBLE, rules, REPLY])])]))
    assert parts["system", ""].cost == pytest.approx(5000 * 2)
    assert parts["instructions", "/CLAUDE.md"].cost == pytest.approx(2000 * 50)


def test_a_deferred_tool_costs_its_server_nothing_until_it_is_loaded():
    deferred = [sized("deferred", 900, f"mcp__{server}__find") for server in ("used", "idle")]
    first = step(0, 10_100, 0, [*PREAMBLE, *deferred, USER, REPLY])
    loading = step(1, 1000, 10_100, [("loaded", 0, "mcp__used__find", ""), REPLY])
    parts = by_name(analyse([Chain("", "", [first, loading])]))
    assert parts["tool_definitions", "used"].cost == pytest.approx(900 * 50)
    assert ("tool_definitions", "idle") not in parts


def test_a_subagent_of_no_stated_type_takes_that_of_its_call():
    calls = [sized("call", 50, "Agent", "scout"), sized("call", 900, "Agent", "reviewer")]
    answer = sized("result", 700, "Agent", "#long")
    main = [step(0, 10_100, 0, [*PREAMBLE, USER, *calls]), step(3, 800, 10_100, [answer, REPLY])]
    runs = [
        Chain(name, "", [step(minute, 5000, 0, [sized("user", brief), REPLY])])
        for name, minute, brief in (("long", 1, 880), ("short", 2, 30))
    ]
    analysis = analyse([Chain("", "", main), *runs])
    assert {run.subagent: run.role for run in analysis.runs} == {
        "long": "reviewer",
        "short": "scout",
    }
    assert (analysis.calls[0].subject, by_name(analysis)["subagents", "reviewer"].calls) == (
        "reviewer",
        1,
    )


counts = st.sampled_from([0, 0, 1, 7, 900, 30_000]) | st.integers(0, 200_000)
entries = st.tuples(
    st.sampled_from([*get_args(EntryKind), "result", "result", "reply"]),
    counts,
    st.sampled_from(["", "Read", "Bash", "mcp__db__query", "Agent"]),
    st.sampled_from(["", "x"]),
)


@st.composite
def steps(draw):
    fresh, write, cached, output = (draw(counts) for _ in range(4))
    usage = Usage(
        fresh, write, cached, output, draw(st.integers(0, write)), draw(counts), draw(counts) % 3
    )
    rates = draw(st.sampled_from([RATES, RATES, Rates(), Rates(input=40, output=200)]))
    return Step(
        draw(st.integers(0, 100)) * MINUTE,
        draw(st.sampled_from(["claude-a", "gpt-b"])),
        "",
        usage,
        rates,
        rates.cost(usage),
        draw(st.lists(entries, max_size=6)),
        draw(st.sampled_from(["", "", "", "", "compaction", "background"])),
        billed=draw(st.sampled_from([True, True, True, False])),
        live=draw(st.booleans()),
    )


@settings(max_examples=300)
@given(st.lists(st.lists(steps(), max_size=8), min_size=1, max_size=2), st.integers(0, 50))
def test_layers_add_up_to_the_bill_whatever_happened(threads, since):
    chains = [Chain("a" * n, "", sorted(s, key=lambda s: s.at)) for n, s in enumerate(threads)]
    analysis = analyse(chains, (since * MINUTE, 90 * MINUTE))
    billed = [
        s for c in chains for s in c.steps if s.billed and since * MINUTE <= s.at < 90 * MINUTE
    ]
    bill = sum(s.cost or 0 for s in billed)
    assert analysis.cost == bill
    assert sum(part.cost for part in analysis.parts) == pytest.approx(bill, abs=50)
    assert all(part.added >= 0 and part.carried > -0.01 for part in analysis.parts)
    assert all(part.cost > -1 for part in analysis.parts)

    # These rates are tiny, so scale them until cents matter.
    parts = [replace(part, cost=part.cost * 1e5) for part in analysis.parts]
    for limit in (None, 1):
        assert_adds_up(layer_tree(parts, bill * 10**5, limit), (bill + 50_000) // 10**5)


def assert_adds_up(nodes, cents):
    assert sum(node.cents or 0 for node in nodes) == cents
    for node in nodes:
        if node.cents is None:
            assert (node.unpriced, node.cost_usd, node.share_percent) == (True, None, None)
        else:
            assert abs(node.cents - 100 * node.cost_usd) < 1.001
        if node.children:
            assert_adds_up(node.children, node.cents or 0)
