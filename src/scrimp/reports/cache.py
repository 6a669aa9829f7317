"""How well the prompt cache worked for a selection, in dollars, ready for JSON."""

from datetime import datetime

from msgspec import Struct

from scrimp.core.formats import percent
from scrimp.core.turn import Evidence
from scrimp.reports.layers.records import CAUSES, Cause, Rebuild
from scrimp.reports.layers.selection import Selection
from scrimp.reports.layers.tree import apportion, dollars, known_dollars, known_figures, whole_cents
from scrimp.reports.records import Record, figures, utc


class RebuildRow(Struct, gc=False):
    at: datetime
    agent: str
    session: str
    subagent_type: str  # empty on the main thread
    model: str
    cause: Cause
    pause_seconds: int  # since the thread's previous request
    lifetime_seconds: int
    tokens: int
    extra_cost_usd: float | None  # beyond reading those tokens from the cache
    unpriced: bool  # the request has no known price


class CauseRow(Struct, gc=False):
    cause: Cause
    title: str
    rebuilds: int
    tokens: int
    extra_cost_usd: float | None
    cents: int | None  # rounded so that the causes add up
    share_percent: float | None  # of the whole bill
    unpriced: bool  # the cost leaves out such requests


class Cache(Struct, gc=False):
    totals: Record  # as in `report --json`
    api_equivalent: bool
    conversation_count: int
    hit_percent: float | None  # of all prompt tokens, those read from the cache
    saved_usd: float | None  # against no caching, after paying for writes; may be negative
    extra_cost_usd: float | None  # of all the rebuilds, subagents' too
    causes: list[CauseRow]  # costliest first
    rebuilds: list[RebuildRow]  # all of them, oldest first
    rebuilds_evidence: Evidence = "estimated"


def cache_view(selection: Selection) -> Cache:
    found, total = selection.conversations, selection.total
    spend = total.spend
    rebuilds = [(rebuild, each) for each in found for rebuild in each.analysis.rebuilds]
    rebuilds.sort(key=lambda pair: pair[0].at)
    unpriced = spend.known_cost is None
    partial = unpriced or any(rebuild.unpriced for rebuild, _ in rebuilds)
    return Cache(
        figures(total),
        "subscription" in total.mix.billing,
        len(found),
        spend.hit_percent,
        None if unpriced else dollars(sum([each.analysis.cache_saved for each in found])),
        known_dollars(sum([rebuild.cost for rebuild, _ in rebuilds]), partial),
        _causes([rebuild for rebuild, _ in rebuilds], spend.cost),
        [_rebuild_row(rebuild, each.agent, each.session) for rebuild, each in rebuilds],
    )


def _rebuild_row(r: Rebuild, agent: str, session: str) -> RebuildRow:
    seconds = r.pause_ms // 1000, r.lifetime_ms // 1000
    names = agent, session, r.role, r.model
    cost = known_dollars(r.cost, r.unpriced)
    return RebuildRow(utc(r.at), *names, r.cause, *seconds, r.tokens, cost, r.unpriced)


def _causes(rebuilds: list[Rebuild], bill: int) -> list[CauseRow]:
    groups: dict[Cause, list[Rebuild]] = {}
    for rebuild in rebuilds:
        groups.setdefault(rebuild.cause, []).append(rebuild)
    costs = [sum([rebuild.cost for rebuild in group]) for group in groups.values()]
    shares, rows = apportion(costs, whole_cents(sum(costs))), []
    for (cause, group), cost, cents in zip(groups.items(), costs, shares, strict=True):
        tokens, share = sum([rebuild.tokens for rebuild in group]), percent(round(cost), bill)
        unpriced = any(rebuild.unpriced for rebuild in group)
        money = known_figures(cost, cents, share, unpriced)
        rows.append(CauseRow(cause, CAUSES[cause], len(group), tokens, *money, unpriced))
    return sorted(rows, key=by_cost, reverse=True)


def by_cost(row: CauseRow | RebuildRow) -> tuple[float, int]:
    return row.extra_cost_usd or 0, row.tokens
