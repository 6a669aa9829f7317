"""The questions that every report, page and hook asks of the ledger."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal

import msgspec
from msgspec import Struct

from scrimp.core.formats import percent
from scrimp.ledger.database import Ledger

QUARTER_MS = 900_000

#: A stretch of time, from the first millisecond up to the second. Both are whole quarter-hours.
Span = tuple[int, int]
Dimension = Literal[
    "agent", "session", "project", "model", "account", "billing", "evidence", "person", "group"
]
#: For each dimension, the values to keep.
Filter = dict[Dimension, Sequence[str]]

ALL_TIME: Span = (0, 2**40 * QUARTER_MS)


class Spend(Struct, array_like=True, gc=False):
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

    @property
    def tokens(self) -> int:
        return self.input + self.cache_write + self.cache_read + self.output

    @property
    def hit_percent(self) -> float | None:
        """The share of the prompt tokens that were read from a cache."""
        return percent(self.cache_read, self.tokens - self.output)

    @property
    def known_cost(self) -> int | None:
        """None when nothing could be priced. A failed request, which is free, does not count."""
        return (
            self.cost if self.cost or not self.unpriced or self.unpriced < self.requests else None
        )


class Mix(Struct, frozen=True, gc=False, cache_hash=True):
    """What a sum is made of, each in alphabetical order."""

    models: tuple[str, ...] = ()
    unpriced_models: tuple[str, ...] = ()
    billing: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()


class Group(Struct, gc=False):
    span: int  # the position of its span among those asked for
    key: tuple[str, ...]
    spend: Spend
    mix: Mix


class Remote(Ledger, ABC):
    """A ledger whose sums a server keeps. It has no tables, and alone knows persons and groups."""

    def __init__(self) -> None:
        super().__init__(":memory:")

    @abstractmethod
    def spend(
        self, by: Sequence[Dimension], spans: Sequence[Span], only: Filter
    ) -> list[Group]: ...

    @abstractmethod
    def extent(self) -> Span | None: ...

    @abstractmethod
    def values_of(self, dimension: Dimension) -> list[str]: ...

    @abstractmethod
    def layers(self, span: Span, only: Filter) -> tuple[int, list[tuple[Any, ...]]]:
        """How many conversations, and each layer with its calls, added, carried and cost."""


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

# One JSON column crosses into Python several times faster than fourteen plain ones.
_SUMMARY = f"""json_array(
    json_array({"".join(f"sum({name}), " for name in Spend.__struct_fields__[:-2])}
        min(first_at), max(last_at)),
    json_array(group_concat(DISTINCT model), group_concat(DISTINCT model) FILTER (WHERE unpriced),
        group_concat(DISTINCT payer), group_concat(DISTINCT evidence)))"""
_Ids = tuple[str, str | None, str, str]
_SUMMARIES = msgspec.json.Decoder(list[tuple[Spend, _Ids]])

_IN_SPAN = "quarter >= ?1 AND quarter < ?2"
_WHOLLY_IN_SPAN = "first_quarter >= ?1 AND last_quarter < ?2"


@contextmanager
def snapshot(db: Ledger) -> Iterator[None]:
    """Every query inside sees the same ledger, whatever other processes write meanwhile."""
    db.execute("BEGIN")
    with db:
        yield


def spend(
    db: Ledger,
    by: Sequence[Dimension] = (),
    spans: Sequence[Span] = (ALL_TIME,),
    only: Filter | None = None,
) -> list[Group]:
    """Sum the turns in each span, by these dimensions. Empty groups are left out."""
    only = only or {}
    if isinstance(db, Remote):
        return db.spend(by, spans, only)
    quarters = [(start // QUARTER_MS, end // QUARTER_MS) for start, end in spans]
    values = _values(only)
    if by:
        query = _grouping(by, only, len(spans))
        rows = [
            row
            for position, span in enumerate(quarters)
            for row in db.execute(query, (*span, position, *values))
        ]
    else:
        bounds = [msgspec.json.encode(quarters).decode(), *values]
        rows = [row for row in db.execute(_summing(only), bounds) if row[-1]]
    summaries = _SUMMARIES.decode(f"[{','.join([row[-1] for row in rows])}]")
    mix = _mixer(db)
    return [
        Group(row[0], row[1:-1], sums, mix(ids))
        for row, (sums, ids) in zip(rows, summaries, strict=True)
    ]


def active_spans(
    db: Ledger, around: Callable[[int], Span], within: Span = ALL_TIME, only: Filter | None = None
) -> list[Span]:
    """The span `around` the first turn's quarter-hour, then that around the next turn after it."""
    spans: list[Span] = []

    def end_of(quarter: int) -> int:
        spans.append(span := around(quarter * QUARTER_MS))
        return span[1] // QUARTER_MS

    if isinstance(db, Remote):  # Empty spans cost it less than a question about each.
        first, last = db.extent() or (0, 0)
        quarter = max(first, within[0]) // QUARTER_MS
        while quarter < min(last, within[1]) // QUARTER_MS:
            quarter = end_of(quarter)
        return spans
    only = only or {}
    rows = _rows("rollup", (), only, "quarter >= reached AND quarter < ?2")
    db.create_function("end_of", 1, end_of)
    db.execute(  # One statement for all the spans takes half as long as one for each.
        f"""WITH RECURSIVE walk (reached) AS (
            SELECT ?1 UNION ALL
            SELECT (SELECT end_of(quarter) FROM (SELECT quarter {rows} ORDER BY quarter LIMIT 1))
            FROM walk WHERE reached NOTNULL
        ) SELECT count(*) FROM walk""",
        (within[0] // QUARTER_MS, within[1] // QUARTER_MS, *_values(only)),
    ).fetchall()
    return spans


def extent(db: Ledger) -> Span | None:
    """From the first turn's quarter-hour to the end of the last one's."""
    if isinstance(db, Remote):
        return db.extent()
    query = "SELECT (SELECT min(quarter) FROM rollup), (SELECT max(quarter) FROM rollup)"
    first, last = db.execute(query).fetchone()
    return None if first is None else (first * QUARTER_MS, (last + 1) * QUARTER_MS)


def values_of(db: Ledger, dimension: Dimension) -> list[str]:
    if isinstance(db, Remote):
        return db.values_of(dimension)
    query = f"SELECT DISTINCT {_COLUMNS[dimension]} FROM {_table(dimension)}"
    return sorted(value for (value,) in db.execute(query))


def label_of(db: Ledger, agent: str, session: str) -> str:
    query = "SELECT label FROM sessions WHERE name = ? AND agent = ?"
    return str(db.execute(query, (session, agent)).fetchone()[0])


def revision(db: Ledger) -> str:
    """Changes whenever a sum or a quota does."""
    from xxhash import xxh3_64_hexdigest

    query = "SELECT group_concat(summary), (SELECT total(at) FROM quotas) FROM session_rollup"
    return xxh3_64_hexdigest(msgspec.json.encode(db.execute(query).fetchone()))


def narrowed(table: str, only: Filter, joined: Sequence[str] = ()) -> tuple[str, list[str]]:
    """FROM and WHERE for a table keyed like the rollup, and the values after its two quarters."""
    needed = {*joined, *map(_table, only)}
    joins = "".join(f" CROSS JOIN {t} ON {t}.id = own.{_JOINS[t]}" for t in _JOINS if t in needed)
    return f"FROM {table} AS own{joins} WHERE {_IN_SPAN}{_tests(only)}", _values(only)


def _table(dimension: Dimension) -> str:
    return _COLUMNS[dimension].partition(".")[0]


def _values(only: Filter) -> list[str]:
    return [value for values in only.values() for value in values]


def _tests(only: Filter) -> str:
    return "".join(f" AND {_COLUMNS[d]} IN ({', '.join('?' * len(v))})" for d, v in only.items())


def _summing(only: Filter) -> str:
    """One statement for all the spans, of which there may be thousands."""
    rows = _rows("rollup", (), only, "quarter >= first AND quarter < last")
    return f"""
        WITH spans (position, first, last) AS MATERIALIZED (
            SELECT key, json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?)
        )
        SELECT position, (SELECT iif(count(*), {_SUMMARY}, NULL) {rows}) FROM spans"""


def _grouping(by: Sequence[Dimension], only: Filter, spans: int) -> str:
    """Starts from the table that is grouped by, where an index then spares SQLite a sort."""
    keys = ", ".join(_COLUMNS[dimension] for dimension in by)
    tables = {_table(dimension) for dimension in (*by, *only)}
    if tables == {"sessions"} and {"agent", "session"} <= {*by} and spans == 1:
        return f"""
            SELECT ?3, {keys}, iif({_WHOLLY_IN_SPAN}, summary, (
                SELECT {_SUMMARY} FROM rollup WHERE session = sessions.id AND {_IN_SPAN}
            ))
            FROM session_rollup CROSS JOIN sessions ON sessions.id = session_rollup.session
            WHERE last_quarter >= ?1 AND first_quarter < ?2 AND ({_WHOLLY_IN_SPAN}
                OR EXISTS (SELECT 1 FROM rollup WHERE session = sessions.id AND {_IN_SPAN}))
            {_tests(only)}"""
    first = _table(by[0])
    if not (first == "models" or (first == "sessions" and spans == 1)):
        first = "rollup"
    return f"SELECT ?3, {keys}, {_SUMMARY} {_rows(first, by, only)} GROUP BY {keys}"


def _rows(first: str, by: Sequence[Dimension], only: Filter, when: str = _IN_SPAN) -> str:
    if not by and only.keys() == {"agent"} and len(only["agent"]) == 1:
        return f"FROM rollup INDEXED BY rollup_by_agent WHERE {when} AND agent = ?"
    needed = {_table(dimension) for dimension in (*by, *only)}
    joined = [table for table in _JOINS if table in needed]
    tables = " CROSS JOIN ".join(dict.fromkeys([first, "rollup", *joined]))
    links = "".join(f" AND {table}.id = rollup.{_JOINS[table]}" for table in joined)
    return f"FROM {tables} WHERE {when}{links}{_tests(only)}"


def _mixer(db: Ledger) -> Callable[[_Ids], Mix]:
    models = dict(db.execute("SELECT CAST(id AS TEXT), name FROM models"))
    billing = dict(db.execute("SELECT CAST(id AS TEXT), billing FROM payers"))

    def named(ids: str | None, names: dict[str, str]) -> tuple[str, ...]:
        return tuple(sorted({names[each] for each in ids.split(",")})) if ids else ()

    @cache
    def mix(ids: _Ids) -> Mix:
        used, unpriced, payers, evidence = ids
        kinds = tuple(sorted(evidence.split(",")))
        return Mix(named(used, models), named(unpriced, models), named(payers, billing), kinds)

    return mix
