"""Spend by period, session, project, model, account or block."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from operator import attrgetter
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from scrimp.ledger import queries
from scrimp.ledger.calendar import Calendar, Period
from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import ALL_TIME, Dimension, Filter, Group, Mix, Span, Spend
from scrimp.reports.blocks import BLOCK_MS, block_spans

Kind = Literal["daily", "weekly", "monthly", "session", "project", "model", "account", "blocks"]
TeamKind = Literal["person", "group"]

#: What the reports that do not run along time are grouped by.
_RANKED: dict[Kind | TeamKind, tuple[Dimension, ...]] = {
    "session": ("session", "agent", "project"),
    "project": ("project",),
    "model": ("model",),
    "account": ("account", "agent"),
    "person": ("person", "group"),
    "group": ("group",),
}


class Question(Struct, frozen=True):
    kind: Kind | TeamKind
    calendar: Calendar
    now: int
    span: Span = ALL_TIME
    only: Filter = {}
    instances: bool = False  # a row for each project
    breakdown: bool = False  # each row's share by model
    active: bool = False  # only the blocks that are open now
    order: Literal["asc", "desc"] | None = None  # by default, oldest or costliest first


class Row(Struct, gc=False):
    key: tuple[str, ...]  # a value for each of the report's `by`
    spend: Spend
    mix: Mix
    span: Span = ALL_TIME
    parts: Sequence[Row] = ()  # by model, whose name ends each part's key


class Report(Struct):
    question: Question
    by: tuple[Dimension, ...]
    rows: list[Row]
    total: Row

    def column(self, dimension: Dimension) -> list[str]:
        position = self.by.index(dimension)
        return [row.key[position] for row in self.rows]

    def periods(self, period: Period) -> list[str]:
        name = cache(partial(self.question.calendar.name, period))
        return [name(row.span[0]) for row in self.rows]


def report(db: Ledger, question: Question) -> Report:
    kind = question.kind
    by = _RANKED.get(kind, ())
    if question.instances and "project" not in by:
        by += ("project",)
    if kind == "blocks":
        rows, by = _blocks(db, question, by), ("agent", *by)
    elif kind in ("daily", "weekly", "monthly"):
        rows = _rows(db, question, by, _periods(db, question, kind), question.only)
    else:
        rows = _rows(db, question, by, [question.span], question.only)

    rows = ranked(rows)
    if kind not in _RANKED:
        rows.sort(key=attrgetter("span"), reverse=question.order == "desc")
    elif question.order == "asc":
        rows.reverse()
    return Report(question, by, rows, total(rows))


def total(rows: Sequence[Row]) -> Row:
    if not rows:
        return Row((), Spend(), Mix())
    *counts, firsts, lasts = zip(*[astuple(row.spend) for row in rows], strict=True)
    spend = Spend(*map(sum, counts))
    spend.first_at, spend.last_at = min(firsts), max(lasts)
    mixes = zip(*map(astuple, {row.mix for row in rows}), strict=True)
    return Row((), spend, Mix(*(tuple(sorted(set().union(*each))) for each in mixes)))


def ranked(rows: Iterable[Row]) -> list[Row]:
    """The costliest first. Tokens decide among those with no price."""
    return sorted(
        rows, key=lambda row: (row.spend.cost, row.spend.cost or row.spend.tokens), reverse=True
    )


def rows_of(groups: list[Group], spans: Sequence[Span], prefix: tuple[str, ...] = ()) -> list[Row]:
    """Failed requests alone make no row: it would show their model as free."""
    return [
        Row(prefix + g.key, g.spend, g.mix, spans[g.span])
        for g in groups
        if g.spend.cost or g.spend.requests or g.spend.tokens
    ]


def _periods(db: Ledger, question: Question, period: Period) -> list[Span]:
    first, last = question.span
    spans = queries.active_spans(db, partial(question.calendar.around, period), question.span)
    return [(max(start, first), min(end, last)) for start, end in spans]


def _blocks(db: Ledger, question: Question, by: tuple[Dimension, ...]) -> list[Row]:
    first, last = question.span
    if question.active:
        first, last = max(first, question.now - BLOCK_MS + 1), min(last, question.now + 1)
    rows = []
    for agent in question.only.get("agent", queries.values_of(db, "agent")):
        spans = block_spans(db, agent, (first, last), accounts=question.only.get("account"))
        rows += _rows(db, question, by, spans, question.only | {"agent": [agent]}, (agent,))
    return rows


def _rows(
    db: Ledger,
    question: Question,
    by: tuple[Dimension, ...],
    spans: list[Span],
    only: Filter,
    prefix: tuple[str, ...] = (),
) -> list[Row]:
    rows = rows_of(queries.spend(db, by, spans, only), spans, prefix)
    if question.breakdown and "model" not in by:
        parts = ranked(rows_of(queries.spend(db, (*by, "model"), spans, only), spans, prefix))
        shares: dict[tuple[Span, tuple[str, ...]], list[Row]] = {}
        for part in parts:
            shares.setdefault((part.span, part.key[:-1]), []).append(part)
        for row in rows:
            row.parts = shares[row.span, row.key]
    return rows
