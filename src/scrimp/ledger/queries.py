"""The questions that every report, page and hook asks of the ledger."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Struct

from scrimp.ledger.database import Ledger

QUARTER_MS = 900_000

#: A stretch of time, from the first millisecond up to the second. Both are whole quarter-hours.
Span = tuple[int, int]
Dimension = Literal["agent", "session", "project", "model", "account", "billing", "evidence"]

ALL_TIME: Span = (0, 2**40 * QUARTER_MS)

_COLUMNS: dict[Dimension, str] = {
    "agent": "sessions.agent",
    "session": "sessions.name",
    "project": "sessions.project",
    "model": "models.name",
    "account": "payers.account",
    "billing": "payers.billing",
    "evidence": "rollup.evidence",
}
_JOINS = {"sessions": "session", "models": "model", "payers": "payer"}


class Spend(Struct, gc=False):
    turns: int = 0  # records, including failed requests and remainders
    requests: int = 0
    input: int = 0
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0
    cost: int = 0  # picodollars, of the turns that have a price
    unpriced: int = 0
    first_at: int = 0
    last_at: int = 0


class Group(Struct, gc=False):
    span: int  # the position of its span among those asked for
    key: tuple[str, ...]
    spend: Spend


#: For each dimension, the values to keep.
Filter = dict[Dimension, Sequence[str]]


def spend(
    db: Ledger,
    by: Sequence[Dimension] = (),
    spans: Sequence[Span] = (ALL_TIME,),
    only: Filter | None = None,
) -> list[Group]:
    """Sum the turns in each span, by these dimensions. Empty groups are left out."""
    keys = [_COLUMNS[dimension] for dimension in by]
    sums = "".join(f"sum({name}), " for name in Spend.__struct_fields__[:-2])
    rows, values = _rows(by, only)
    query = (
        f"SELECT {', '.join([*keys, sums])} min(first_at), max(last_at) {rows}"
        f" {'GROUP BY ' + ', '.join(keys) if keys else ''}"
    )
    return [
        Group(position, row[: len(by)], Spend(*row[len(by) :]))
        for position, span in enumerate(spans)
        for row in db.execute(query, (*_quarters(span), *values))
        if row[-1] is not None
    ]


def active_quarters(db: Ledger, span: Span = ALL_TIME, only: Filter | None = None) -> list[int]:
    """The start of every quarter-hour that has a turn, in order."""
    rows, values = _rows((), only)
    query = f"SELECT DISTINCT quarter {rows} ORDER BY quarter"
    return [quarter * QUARTER_MS for (quarter,) in db.execute(query, (*_quarters(span), *values))]


def extent(db: Ledger) -> Span | None:
    """From the first turn's quarter-hour to the end of the last one's."""
    query = "SELECT (SELECT min(quarter) FROM rollup), (SELECT max(quarter) FROM rollup)"
    first, last = db.execute(query).fetchone()
    return None if first is None else (first * QUARTER_MS, (last + 1) * QUARTER_MS)


def values_of(db: Ledger, dimension: Dimension) -> list[str]:
    column = _COLUMNS[dimension]
    query = f"SELECT DISTINCT {column} FROM {column.partition('.')[0]} ORDER BY 1"
    return [value for (value,) in db.execute(query)]


def _quarters(span: Span) -> Span:
    return span[0] // QUARTER_MS, span[1] // QUARTER_MS


def _rows(by: Sequence[Dimension], only: Filter | None) -> tuple[str, list[str]]:
    only = only or {}
    tables = {_COLUMNS[dimension].partition(".")[0] for dimension in (*by, *only)}
    joins = [f"CROSS JOIN {t} ON {t}.id = rollup.{c}" for t, c in _JOINS.items() if t in tables]
    tests = [f"AND {_COLUMNS[d]} IN (SELECT value FROM json_each(?))" for d in only]
    rows = f"FROM rollup {' '.join(joins)} WHERE quarter >= ? AND quarter < ? {' '.join(tests)}"
    return rows, [msgspec.json.encode(list(values)).decode() for values in only.values()]
