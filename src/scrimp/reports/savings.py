"""What the proxy saved against its counterfactual, and what commands and hooks left out."""

from collections.abc import Callable

from msgspec import Struct

from scrimp.core.formats import percent
from scrimp.core.sums import added
from scrimp.core.tokens import estimate
from scrimp.ledger import savings
from scrimp.ledger.calendar import Calendar
from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import Filter, Span
from scrimp.ledger.savings import CutSizes, Row, Saved
from scrimp.pricing.rates import Card, usd
from scrimp.reports.records import Record

LEVERS = {
    "lifetime": "Cache lifetime",
    "markers": "Cache markers",
    "cuts": "Shortened results",
    "clearing": "Cleared results",
    "keep_warm": "Keep-warm",
}
UNCHANGED = "(unchanged)"
MOST_SUBJECTS = 60


class Savings(Struct):
    total: Saved
    billing: list[str]
    profiles: dict[str, Saved]
    projects: dict[str, Saved]  # the largest saving first
    days: dict[str, Saved]
    cuts: list[CutSizes]


class LeftOut(Struct):
    """By commands and hooks, which cannot know who read their output, or how often."""

    runs: int
    tokens: int
    cost: int | None


def realised(
    db: Ledger, calendar: Calendar, span: Span, only: Filter, given: Card | None = None
) -> Savings:
    """`given` prices the requests that have no known price."""
    rows = savings.rows(db, span, only, given)

    def by(key: Callable[[Row], str]) -> dict[str, Saved]:
        groups: dict[str, list[Saved]] = {}
        for row in rows:
            groups.setdefault(key(row), []).append(row.saved)
        return {name: added(Saved, groups[name]) for name in sorted(groups)}

    days = by(lambda row: calendar.name("daily", row.at))
    projects = sorted(by(lambda row: row.project).items(), key=lambda each: -each[1].net)
    return Savings(
        added(Saved, days.values()),
        sorted({row.billing for row in rows}),
        by(lambda row: row.profile or UNCHANGED),
        dict(projects),
        days,
        savings.cut_sizes(db, span, only, MOST_SUBJECTS),
    )


def left_out(span: Span, model: str, given: Card | None) -> LeftOut:
    """Each token is priced once, as plain input."""
    from scrimp.system.receipts import list_receipts

    runs = [
        each
        for each in list_receipts()
        if each.origin != "proxy" and span[0] <= each.at * 1000 < span[1]
    ]
    tokens = estimate(sum([each.full_bytes - (each.shown_bytes or 0) for each in runs]), model)
    rate = given.rates(0, 0).input if given else None
    return LeftOut(len(runs), tokens, None if rate is None else rate * tokens)


def saved_percent(saved: Saved) -> float | None:
    return percent(saved.net, saved.cost + saved.net)


def saved_record(saved: Saved) -> Record:
    known = saved.known_net is not None
    return {
        "saved_usd": usd(saved.known_net),
        "saved_pct": saved_percent(saved),
        "cost_usd": usd(saved.cost) if known else None,
        "baseline_usd": usd(saved.cost + saved.net) if known else None,
        "levers_usd": {name: usd(getattr(saved, name)) if known else None for name in LEVERS},
        "tokens_saved": saved.tokens,
        "requests": saved.requests,
        "changed_requests": saved.changed,
        "unpriced_requests": saved.unpriced,
        "refreshes": saved.refreshes,
        "refresh_cost_usd": usd(saved.refresh_cost) if known else None,
    }


def savings_record(found: Savings) -> Record:
    def listed(key: str, groups: dict[str, Saved]) -> list[Record]:
        return [{key: name, **saved_record(saved)} for name, saved in groups.items()]

    return {
        "evidence": "estimated",
        "billing": [billing or None for billing in found.billing],
        "totals": saved_record(found.total),
        "profiles": listed("profile", found.profiles),
        "projects": listed("project", found.projects),
        "days": listed("period", found.days),
        "cuts": [
            {"subject": c.subject, "cuts": c.cuts, "bytes_before": c.before, "bytes_after": c.after}
            for c in found.cuts
        ],
    }
