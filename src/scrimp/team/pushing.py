"""Stores parcels. Each batch is one transaction, so a push can be stopped at any point."""

from collections.abc import Iterable, Sequence
from typing import Any

from scrimp.core.errors import ScrimpError
from scrimp.ledger.matching import LOGGED_EARLY_MS, LOGGED_LATE_MS
from scrimp.team.outgoing import LAYER_FIELDS, TURN_FIELDS, Parcel
from scrimp.team.pairing import Account, paired
from scrimp.team.server import Server, value
from scrimp.team.tiers import DAY, month_core

_MINE = "person = current_user::text"
_COUNTS = ("input", "cache_write", "cache_read", "output")
_HEAD = ("id", "stamp", "agent", "project", "machine", "cost", "tokens")
_KINDS = "person, agent, project, model, billing, evidence"
_STRETCHES = "unnest(%(firsts)s::int[], %(lasts)s::int[]) AS stretch (first, last)"

# The days of these conversations' turns, and of other machines' accounts of the same requests.
# One that may pair changes which others do, up to two windows away.
_DAYS = f"""
    SELECT DISTINCT same.day FROM turns AS own, LATERAL (
        SELECT day FROM turns WHERE key = own.key AND {_MINE}
        UNION ALL SELECT (own.at + shift * {2 * LOGGED_LATE_MS + LOGGED_EARLY_MS}) / 86400000
        FROM (VALUES (-1), (1)) AS shifts (shift) WHERE own.only_in != '' OFFSET 0) AS same
    WHERE own.conversation = ANY(%s::bigint[]) AND own.{_MINE}"""


def _rank(turn: str) -> str:
    tokens = " + ".join(f"{turn}.{count}" for count in _COUNTS)
    ties = f"-{turn}.pushed, {turn}.at, {turn}.conversation"  # A later push may be a correction.
    return f"({turn}.doubt, -({tokens}), {turn}.cost IS NULL, {ties})"


# What `paired` chooses from: these days' accounts whose counts both a proxy and a log have.
_CANDIDATES = f"""
    SELECT kind, only_in, machine, agent, at, key, conversation FROM (
        SELECT dense_rank() OVER alike AS kind, only_in, at, key, conversation,
            min(only_in) OVER same != max(only_in) OVER same AS mixed
        FROM unnest(%s::int[]) AS days (wanted), LATERAL (
            SELECT * FROM turns WHERE day = wanted AND {_MINE} AND only_in != '' OFFSET 0) AS own
        WINDOW alike AS (ORDER BY {", ".join(_COUNTS)}), same AS (PARTITION BY {", ".join(_COUNTS)})
    ) AS found, LATERAL (
        SELECT machine, agent FROM conversations WHERE id = conversation AND {_MINE} OFFSET 0
    ) AS named
    WHERE mixed"""

# OFFSET 0 keeps each subquery a lookup in its index, whatever the planner's statistics say.
_CLEAR = f"""
    DELETE FROM rollup WHERE {_MINE} AND ctid = ANY(ARRAY(
        SELECT found.ctid FROM {_STRETCHES}, LATERAL (
            SELECT ctid FROM rollup
            WHERE tier = %(tier)s AND quarter >= first AND quarter < last AND {_MINE} OFFSET 0
        ) AS found))"""
_FROM_TURNS = f"""
    INSERT INTO rollup
    SELECT 0, quarter, conversation, turns, requests, {", ".join(_COUNTS)},
        cost, unpriced, first_at, last_at, {_KINDS}
    FROM {_STRETCHES}, LATERAL (
        SELECT at / 900000 AS quarter, conversation, person, model, billing, evidence,
            count(*) AS turns, sum(requests) AS requests,
            {"".join(f"sum({count}) AS {count}, " for count in _COUNTS)}
            coalesce(sum(cost), 0) AS cost, count(*) - count(cost) AS unpriced,
            min(at) AS first_at, max(at) AS last_at
        FROM turns AS own
        WHERE day = first / {DAY} AND {_MINE} AND NOT EXISTS (
            SELECT FROM turns AS other
            WHERE other.key = own.key AND other.{_MINE} AND {_rank("other")} < {_rank("own")}
            OFFSET 0) AND (conversation, key) NOT IN (
                SELECT * FROM unnest(%(conversations)s::bigint[], %(keys)s::bigint[]))
        GROUP BY 1, 2, 3, 4, 5, 6
    ) AS sums, LATERAL (
        SELECT agent, project FROM conversations WHERE id = conversation AND {_MINE} OFFSET 0
    ) AS named"""
_FROM_BELOW = f"""
    INSERT INTO rollup
    SELECT %(tier)s, first, 0, sums.* FROM {_STRETCHES}, LATERAL (
        SELECT sum(turns), sum(requests), {"".join(f"sum({count}), " for count in _COUNTS)}
            sum(cost), sum(unpriced), min(first_at), max(last_at), {_KINDS}
        FROM rollup WHERE tier = %(tier)s - 1 AND quarter >= first AND quarter < last AND {_MINE}
        GROUP BY {_KINDS}
    ) AS sums"""


def stamps(server: Server) -> dict[int, int]:
    """What the server has of this member's conversations, which is all that a push resumes from."""
    if not value(server, f"SELECT true FROM members WHERE {_MINE}"):
        person = value(server, "SELECT current_user")
        raise ScrimpError(f"{person} is not a member. See `scrimp team init --member`.")
    return dict(server.execute(f"SELECT id, stamp FROM conversations WHERE {_MINE}").fetchall())


def send(server: Server, parcels: Sequence[Parcel]) -> None:
    ids = ([parcel.id for parcel in parcels],)
    with server.transaction():
        # A person's machines take turns. Different people share no row, and never wait.
        server.execute("SELECT pg_advisory_xact_lock(hashtext('scrimp'), hashtext(current_user))")
        days = {day for (day,) in server.execute(_DAYS, ids)}
        for table, column in ("turns", "conversation"), ("layers", "conversation"):
            server.execute(f"DELETE FROM {table} WHERE {column} = ANY(%s) AND {_MINE}", ids)
        server.execute(f"DELETE FROM conversations WHERE id = ANY(%s) AND {_MINE}", ids)
        heads = [
            (p.id, p.stamp, p.agent, p.project, p.machine, p.total("cost"), p.total(*_COUNTS))
            for p in parcels
        ]
        _copy(server, "conversations", _HEAD, heads)
        turns = ((parcel.id, *row) for parcel in parcels for row in parcel.turns)
        _copy(server, "turns", ("conversation", *TURN_FIELDS), turns)
        layers = ((parcel.id, *row) for parcel in parcels for row in parcel.layers)
        _copy(server, "layers", ("conversation", *LAYER_FIELDS), layers)
        sum_again(server, days | {day for (day,) in server.execute(_DAYS, ids)})


def sum_again(server: Server, days: Iterable[int]) -> None:
    """Makes this member's rollup of these UTC days, and of their months, that of their turns."""
    days = sorted(days)
    near = list({day + shift for day in days for shift in (-1, 0, 1)})
    twice = list(paired(map(Account._make, server.execute(_CANDIDATES, (near,)))))
    skipped = {"conversations": [a.conversation for a in twice], "keys": [a.key for a in twice]}
    whole = [(day * DAY, (day + 1) * DAY) for day in days]
    months = sorted({month_core(first) for first, _ in whole})
    for tier, stretches in enumerate((whole, whole, months)):
        firsts, lasts = [first for first, _ in stretches], [last for _, last in stretches]
        values = {"tier": tier, "firsts": firsts, "lasts": lasts}
        server.execute(_CLEAR, values)
        server.execute(_FROM_BELOW if tier else _FROM_TURNS, values | skipped)


def _copy(
    server: Server, table: str, fields: Sequence[str], rows: Iterable[tuple[Any, ...]]
) -> None:
    """PostgreSQL refuses COPY into a table with row-level security, so the rows stop on the way."""
    columns, staged = ", ".join(fields), f"pg_temp.new_{table}"
    server.execute(
        f"CREATE TEMP TABLE IF NOT EXISTS new_{table} ON COMMIT DELETE ROWS"
        f" AS SELECT {columns} FROM {table} WITH NO DATA"
    )
    with server.cursor().copy(f"COPY {staged} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
    server.execute(f"INSERT INTO {table} ({columns}) SELECT * FROM {staged}")
