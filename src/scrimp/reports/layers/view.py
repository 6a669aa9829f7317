"""Where a selection's money went, in dollars, ready for JSON."""

from datetime import datetime
from heapq import nlargest

from msgspec import Struct

from scrimp.core.turn import Evidence
from scrimp.pricing.rates import usd
from scrimp.reports.layers.analysis import Conversation, merged
from scrimp.reports.layers.records import Cause, Layer, Run
from scrimp.reports.layers.selection import Selection
from scrimp.reports.layers.tree import OWN_WORK, RETURNED, Node, dollars, known_dollars, layer_tree
from scrimp.reports.records import Record, figures, utc

ROWS = 25


class ConversationRow(Struct, gc=False):
    agent: str
    session: str
    project: str
    label: str
    first_activity: datetime
    last_activity: datetime
    requests: int
    cost_usd: float | None
    unpriced: bool  # the cost leaves out requests with no known price


class CallRow(Struct, gc=False):
    """One tool result, and what it cost until it left the context."""

    at: datetime
    session: str
    tool: str
    subject: str
    tokens: int
    cost_usd: float
    subagent_type: str  # empty on the main thread


class RunRow(Struct, gc=False):
    at: datetime
    session: str
    subagent: str
    type: str
    requests: int
    calls: int
    total_tokens: int
    cost_usd: float | None
    unpriced: bool


class SubagentType(Struct, gc=False):
    """Both nodes are also in the `subagents` layer."""

    type: str
    runs: int
    requests: int
    returned: Node | None  # its briefs and answers, in the main thread's context
    own_work: Node | None  # its own requests, by layer; what nested subagents returned is one


class Moment(Struct, gc=False):
    """The main thread's context at one request."""

    at: datetime
    cost_usd: float | None
    tokens: dict[Layer, int]
    rebuild: Cause | None


class Layers(Struct, gc=False):
    totals: Record  # as in `report --json`; its `evidence` is for the totals alone
    api_equivalent: bool  # some of the dollars are a subscription's, and so not a bill
    conversation_count: int
    conversations: list[ConversationRow]  # the costliest
    layers: list[Node]  # costliest first, adding up to the totals' cost
    calls: list[CallRow]  # the costliest
    subagents: list[SubagentType]
    runs: list[RunRow]  # the costliest
    timeline: list[Moment]  # when one conversation was selected with `timeline`
    layers_evidence: Evidence = "estimated"


def layers_view(
    selection: Selection, rows: int | None = ROWS, children: int | None = None
) -> Layers:
    """`rows` bounds every list that can grow, or `children` those in the tree. None is no bound."""
    found, total = selection.conversations, selection.total
    parts = merged(part for each in found for part in each.analysis.parts)
    layers = layer_tree(parts, total.spend.cost, children or rows)
    calls = [(call, each.session) for each in found for call in each.analysis.calls]
    runs = [(run, each.session) for each in found for run in each.analysis.runs]
    return Layers(
        figures(total),
        "subscription" in total.mix.billing,
        selection.pooled or len(found),
        [] if selection.pooled else [conversation_row(each) for each in found[:rows]],
        layers,
        [
            CallRow(utc(c.at), name, c.tool, c.subject, round(c.tokens), dollars(c.cost), c.role)
            for c, name in nlargest(rows or len(calls), calls, key=lambda pair: pair[0].cost)
        ],
        _subagent_types(layers, [run for run, _ in runs]),
        [
            _run_row(*pair)
            for pair in nlargest(rows or len(runs), runs, key=lambda p: (p[0].cost, p[0].tokens))
        ],
        [
            Moment(utc(point.at), usd(point.cost), point.tokens, point.rebuild)
            for point in (found[0].analysis.timeline if len(found) == 1 else ())
        ],
    )


def conversation_row(each: Conversation) -> ConversationRow:
    analysis, times = each.analysis, (utc(each.first_at), utc(each.last_at))
    cost = known_dollars(analysis.cost, analysis.unpriced > 0)
    names = each.agent, each.session, each.project, each.label
    return ConversationRow(*names, *times, analysis.requests, cost, analysis.unpriced > 0)


def _run_row(run: Run, session: str) -> RunRow:
    sums = run.requests, run.calls, run.tokens, known_dollars(run.cost, run.unpriced), run.unpriced
    return RunRow(utc(run.at), session, run.subagent, run.role, *sums)


def _subagent_types(layers: list[Node], runs: list[Run]) -> list[SubagentType]:
    types = []
    for node in next((layer.children for layer in layers if layer.name == "subagents"), []):
        if axes := {child.name: child for child in node.children}:
            requests = [run.requests for run in runs if run.role == node.name]
            both = axes.get(RETURNED), axes.get(OWN_WORK)
            types.append(SubagentType(node.name, len(requests), sum(requests), *both))
    return types
