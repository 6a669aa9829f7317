"""Answers the reports' questions from the team's rollup. The database does the grouping."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any

from scrimp.core.errors import ScrimpError
from scrimp.ledger.queries import QUARTER_MS, Dimension, Filter, Group, Mix, Remote, Span, Spend
from scrimp.team.server import Server, open_server, value
from scrimp.team.tiers import pieces

_SUMMED = Spend.__struct_fields__[:-2]
_MIXED = ("model", "billing", "evidence")
_LISTED_IN = {
    "person": "members",
    "group": "members",
    "agent": "conversations",
    "project": "conversations",
}
_SUMS = "".join(f"sum({name}) AS {name}, " for name in _SUMMED)
_TIMES = "min(first_at) AS first_at, max(last_at) AS last_at"
# A conversation that is partly outside the span, or partly another machine's, gives that share.
_LAYERS = """
    WITH shares AS (
        SELECT person, id, CASE WHEN whole.cost > 0 THEN part.cost / whole.cost
            ELSE part.tokens / greatest(whole.tokens, 1) END AS share
        FROM conversations AS whole JOIN (
            SELECT person, conversation AS id, sum(cost)::float8 AS cost,
                sum(input + cache_write + cache_read + output)::float8 AS tokens
            FROM rollup WHERE tier = 0 AND quarter >= %s AND quarter < %s {tests} GROUP BY 1, 2
        ) AS part USING (person, id)
    )
    SELECT (SELECT count(*) FROM shares), layer, round(sum(calls * share))::bigint,
        sum(added * share), sum(carried * share), sum(cost * share)
    FROM shares JOIN layers ON layers.person = shares.person AND conversation = id GROUP BY layer"""


@contextmanager
def open_team(url: str) -> Iterator[Team]:
    """One snapshot, of the rows that this role may read."""
    with open_server(url) as server, server.transaction(), closing(Team(server)) as team:
        server.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield team


class Team(Remote):
    def __init__(self, server: Server) -> None:
        super().__init__()
        self._server = server

    @cached_property
    def _extent(self) -> Span | None:
        query = "SELECT min(quarter), max(quarter) FROM rollup WHERE tier = 0"
        [(first, last)] = self._server.execute(query)
        return None if first is None else (first * QUARTER_MS, (last + 1) * QUARTER_MS)

    def extent(self) -> Span | None:
        return self._extent

    def revision(self) -> str:
        return str(value(self._server, "SELECT coalesce(sum(stamp), 0) FROM conversations"))

    def values_of(self, dimension: Dimension) -> list[str]:
        _check(dimension)
        query = f'SELECT DISTINCT "{dimension}" FROM {_LISTED_IN.get(dimension, "rollup")}'
        return sorted(name for (name,) in self._server.execute(query))

    def spend(self, by: Sequence[Dimension], spans: Sequence[Span], only: Filter) -> list[Group]:
        _check(*by)
        covering = [
            (position, *piece)
            for position, span in enumerate(spans)
            for piece in pieces(*self._quarters(span))
        ]
        if not covering:
            return []
        fine = ", ".join(dict.fromkeys(["person" if d == "group" else d for d in (*by, *_MIXED)]))
        keys = "".join(f', "{dimension}"' for dimension in by)
        tests, values = _tests(only)
        query = f"""
            SELECT position {keys}, {_SUMS} {_TIMES}, array_agg(DISTINCT model),
                array_agg(DISTINCT model) FILTER (WHERE unpriced > 0),
                array_agg(DISTINCT billing), array_agg(DISTINCT evidence)
            FROM unnest(%s::int[], %s::int[], %s::int[], %s::int[])
                AS piece (position, size, first, last)
            CROSS JOIN LATERAL (
                SELECT {fine}, {_SUMS} {_TIMES} FROM rollup
                WHERE tier = size AND quarter >= first AND quarter < last {tests} GROUP BY {fine}
            ) AS sums {"JOIN members USING (person)" * ("group" in by)}
            GROUP BY position {keys} ORDER BY position {keys}"""
        rows = self._server.execute(query, [*map(list, zip(*covering, strict=True)), *values])
        return [
            Group(
                row[0],
                row[1 : 1 + len(by)],
                Spend(*map(int, row[1 + len(by) : -4])),
                Mix(*(tuple(sorted(names or ())) for names in row[-4:])),
            )
            for row in rows
        ]

    def layers(self, span: Span, only: Filter) -> tuple[int, list[tuple[Any, ...]]]:
        tests, values = _tests(only)
        query = _LAYERS.format(tests=tests)
        rows = self._server.execute(query, [*self._quarters(span), *values]).fetchall()
        return rows[0][0] if rows else 0, [row[1:] for row in rows]

    def _quarters(self, span: Span) -> tuple[int, int]:
        first, last = self._extent or (0, 0)
        start, end = (min(max(at, first), last) // QUARTER_MS for at in span)
        return start, end


def _check(*dimensions: Dimension) -> None:
    if {"session", "account"} & {*dimensions}:
        raise ScrimpError("A team ledger knows no sessions or accounts: they stay on each machine.")


def _tests(only: Filter) -> tuple[str, list[list[str]]]:
    _check(*only)
    in_group = ' AND person IN (SELECT person FROM members WHERE "group" = ANY(%s))'
    tests = [in_group if name == "group" else f" AND {name} = ANY(%s)" for name in only]
    return "".join(tests), [list(values) for values in only.values()]
