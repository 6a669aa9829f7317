"""Stores parcels. Each batch is one transaction, so a push can be stopped at any point."""

from collections.abc import Iterable, Sequence
from typing import Any

from scrimp.core.errors import ScrimpError
from scrimp.ledger.matching import LOGGED_EARLY_MS, LOGGED_LATE_MS
from scrimp.team.outgoing import LAYER_FIELDS, TURN_FIELDS, Parcel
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


def _nearest(turn: str, source: str) -> str:
    """Another machine's account from `source` that has this turn's counts, at about its time."""
    early, late = LOGGED_EARLY_MS, LOGGED_LATE_MS
    before, after = (early, late) if source == "log" else (late, early)
    live, logged = ("b", "a") if source == "log" else ("a", "b")
    return f"""
        SELECT twin.* FROM turns AS twin
        WHERE twin.only_in != '' AND twin.only_in = '{source}' AND twin.{_MINE}
            AND twin.at BETWEEN {turn}.at - {before} AND {turn}.at + {after}
            AND {" AND ".join(f"twin.{count} = {turn}.{count}" for count in _COUNTS)}
            AND EXISTS (
                SELECT FROM conversations AS a, conversations AS b
                WHERE a.id = twin.conversation AND a.{_MINE} AND a.machine != b.machine
                    AND b.id = {turn}.conversation AND b.{_MINE}
                    AND {live}.agent IN ('', {logged}.agent)
                OFFSET 0)
        ORDER BY abs(twin.at - {turn}.at), twin.key LIMIT 1"""


# The proxy's account gives way to a log's if each is the other's nearest, so none pairs twice.
_PAIRED = f"""
    SELECT FROM ({_nearest("own", "log")}) AS logged,
        LATERAL ({_nearest("logged", "proxy")}) AS live
    WHERE live.key = own.key"""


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
            OFFSET 0) AND (only_in != 'proxy' OR NOT EXISTS ({_PAIRED}))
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
    whole = [(day * DAY, (day + 1) * DAY) for day in sorted(days)]
    months = sorted({month_core(first) for first, _ in whole})
    for tier, stretches in enumerate((whole, whole, months)):
        firsts, lasts = [first for first, _ in stretches], [last for _, last in stretches]
        values = {"tier": tier, "firsts": firsts, "lasts": lasts}
        server.execute(_CLEAR, values)
        server.execute(_FROM_BELOW if tier else _FROM_TURNS, values)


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
