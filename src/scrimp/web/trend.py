"""Spend over time, by model and by project, in steps that suit the period's length."""

from itertools import pairwise

from scrimp.core.times import DAY_MS, HOUR_MS
from scrimp.ledger import queries
from scrimp.ledger.calendar import Period
from scrimp.ledger.queries import ALL_TIME, Span
from scrimp.pricing.rates import usd
from scrimp.reports.records import Record, utc
from scrimp.reports.usage import Row, total
from scrimp.web.scope import Scope

NAMED_SERIES = 6


def trend(scope: Scope) -> Record:
    step, spans = _steps(scope)
    found: Record = {"step": step, "starts": [utc(start) for start, _ in spans]}
    found["days"] = [scope.calendar.day(start) for start, _ in spans]
    for by in ("model", "project"):
        rows: dict[str, list[Row]] = {}
        for group in queries.spend(scope.db, (by,), spans, scope.only):
            if group.spend.cost or group.spend.requests:
                row = Row(group.key, group.spend, group.mix, spans[group.span])
                rows.setdefault(group.key[0], []).append(row)
        ranked = sorted(rows, key=lambda name: -sum([row.spend.cost for row in rows[name]]))
        named = ranked if len(ranked) <= NAMED_SERIES + 1 else ranked[:NAMED_SERIES]
        found[by] = [_series(name, rows[name], spans) for name in named]
        if rest := [row for name in ranked[len(named) :] for row in rows[name]]:
            found[by].append(_series(None, rest, spans))
    return found


def _series(name: str | None, rows: list[Row], spans: list[Span]) -> Record:
    """The series with no name holds all that are not named."""
    costs, spend = dict.fromkeys(spans, 0), total(rows).spend
    for row in rows:
        costs[row.span] += row.spend.cost
    return {
        "name": name,
        "cost_usd": usd(spend.known_cost),
        "unpriced_requests": spend.unpriced,
        "costs_usd": [usd(cost) for cost in costs.values()],
    }


def _steps(scope: Scope) -> tuple[str, list[Span]]:
    """Every step of the period, used or not. It ends with today, or with the ledger if later."""
    calendar, (start, end) = scope.calendar, scope.span
    first, last = queries.extent(scope.db) or (scope.now, scope.now)
    if start == ALL_TIME[0] or start < first - 366 * DAY_MS:
        start = calendar.around("daily", first)[0]
    end = min(end, calendar.around("daily", max(scope.now, last - 1))[1])
    days = (end - start) / DAY_MS
    if days < 2.5:
        return "hourly", list(pairwise([*range(start, end, HOUR_MS), end]))
    period: Period = "daily" if days < 121 else "weekly" if days < 731 else "monthly"
    edges = [start]
    while edges[-1] < end:
        edges.append(min(end, calendar.around(period, edges[-1])[1]))
    return period, list(pairwise(edges))
