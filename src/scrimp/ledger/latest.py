"""What the live views ask of the ledger: the latest requests and conversations, and quotas."""

import os

import msgspec
from msgspec import Struct

from scrimp.core.times import DAY_MS
from scrimp.core.turn import Entry, Exchange, Payer, Thread, Usage
from scrimp.ledger.cards import USAGE_COLUMNS, stored_card
from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import Spend
from scrimp.pricing.rates import Card

#: How far back a conversation is searched, so that a long run of side calls costs little.
_SEARCHED = 5000


class Request(Struct, array_like=True, gc=False):
    """A turn, with what the proxy saw of it even if the log's account is the one counted."""

    at: int
    thread: Thread
    label: str
    model: str
    tier: str
    payer: Payer
    purpose: str
    evidence: str
    usage: Usage
    cost: int | None
    entries: list[Entry]
    exchange: Exchange | None


class Window(Struct, gc=False):
    """The latest reading of a quota."""

    agent: str
    account: str
    minutes: int
    used_percent: float
    resets_at: int | None


_REQUESTS = f"""
    SELECT json_array(at, json_array(agent, sessions.name, project, subagent, role), label,
        models.name, tier, json_array(billing, account), purpose, evidence,
        json_array({USAGE_COLUMNS}), cost, json(entries),
        json((SELECT exchange FROM observations WHERE key = turns.key AND exchange != '')))
    FROM turns CROSS JOIN threads ON threads.id = thread
        CROSS JOIN sessions ON sessions.id = turns.session
        CROSS JOIN models ON models.id = model CROSS JOIN payers ON payers.id = payer
"""
_REQUEST = msgspec.json.Decoder(Request)
# Observations and not turns, since a resumed conversation's context lies in another's requests.
_OF_SESSION = f"""
    FROM observations INDEXED BY observations_by_session CROSS JOIN threads ON threads.id = thread
    WHERE observations.session = ?1 AND source != 'remainder' AND at >= coalesce((
        SELECT at FROM observations WHERE session = ?1 ORDER BY at DESC LIMIT 1 OFFSET {_SEARCHED}
    ), 0)
"""
_MAIN = "subagent = '' AND purpose = ''"
_NEWEST_FIRST = "ORDER BY at DESC, observations.id DESC"
_SUMS = ", ".join(f"sum({name})" for name in Spend.__struct_fields__[:-2])


def find_session(db: Ledger, name: str | None, agent: str | None = None) -> int | None:
    """With no name, the one that was last worked in."""
    if name:
        query = "SELECT id FROM sessions WHERE name = ?1 AND coalesce(agent = ?2, 1)"
        row = db.execute(query, (name, agent)).fetchone()
    else:
        query = "SELECT session FROM turns WHERE purpose = '' ORDER BY at DESC LIMIT 1"
        row = db.execute(query).fetchone()
    return row[0] if row else None


def session_name(db: Ledger, session: int) -> str:
    name: str = db.execute("SELECT name FROM sessions WHERE id = ?", (session,)).fetchone()[0]
    return name


def recent_sessions(db: Ledger, count: int) -> list[tuple[int, str]]:
    """The id and name of each, the latest first."""
    return db.execute(
        "SELECT id, name FROM sessions JOIN ("
        " SELECT session, (SELECT max(last_at) FROM rollup WHERE session = whole.session"
        "  AND quarter = last_quarter) AS at FROM session_rollup AS whole ORDER BY at DESC LIMIT ?"
        ") ON session = id ORDER BY at DESC",
        (count,),
    ).fetchall()


def session_spend(db: Ledger, session: int | None) -> Spend:
    """With its subagents and side calls."""
    query = f"SELECT {_SUMS}, min(first_at), max(last_at) FROM rollup WHERE session = ?"
    return Spend(*(value or 0 for value in db.execute(query, (session,)).fetchone()))


def main_requests(db: Ledger, session: int, count: int) -> list[Request]:
    """The latest billed requests of the conversation itself, the newest first."""
    return _of_session(db, session, f"{_MAIN} AND requests", count)


def last_attempt(db: Ledger, session: int) -> Request | None:
    """Billed or not. A subagent's or a side call is given only when there is nothing else."""
    found = _of_session(db, session, _MAIN, 1) or _of_session(db, session, "1", 1)
    return found[0] if found else None


def writes_long_cache(db: Ledger, session: int) -> bool:
    """Whether all of the conversation's last cache write had the long lifetime."""
    found = _of_session(db, session, f"{_MAIN} AND cache_write", 1)
    return any(each.usage.cache_write_long == each.usage.cache_write for each in found)


def recent_requests(db: Ledger, count: int) -> list[Request]:
    query = f"{_REQUESTS} WHERE source != 'remainder' ORDER BY at DESC, turns.id DESC LIMIT ?"
    return [_REQUEST.decode(row) for (row,) in db.execute(query, (count,))]


def spend_between(db: Ledger, since: int, until: int) -> Spend:
    """Requests only: a remainder's time says nothing about when it was spent."""
    row = db.execute(
        "SELECT count(*), sum(requests), sum(input), sum(cache_write), sum(cache_read),"
        " sum(output), sum(cost), sum(cost IS NULL), min(at), max(at)"
        " FROM turns WHERE at BETWEEN ? AND ? AND source != 'remainder'",
        (since, until),
    ).fetchone()
    return Spend(*(value or 0 for value in row))


def card_of(db: Ledger, model: str, tier: str, at: int) -> Card:
    row = db.execute("SELECT id FROM models WHERE name = ? AND tier = ?", (model, tier)).fetchone()
    return (stored_card(db, row[0], at // DAY_MS) if row else None) or Card()


def needs_pricing(db: Ledger, edition: str) -> bool:
    return bool(db.execute("SELECT 1 FROM cards WHERE edition != ?", (edition,)).fetchone())


def is_read(db: Ledger, path: str, size: int, modified: int) -> bool:
    query = "SELECT 1 FROM files WHERE path = ? AND size = ? AND modified = ?"
    return bool(db.execute(query, (os.fsencode(path), size, modified)).fetchone())


def open_windows(db: Ledger, now: int, of: Request | None = None) -> list[Window]:
    """The quotas that have not reset since they were read: all, or those of one request's payer."""
    rows = db.execute(
        "SELECT billing, agent, account, window_minutes, used_percent, resets_at"
        " FROM quotas JOIN payers ON payers.id = payer"
        " WHERE coalesce(resets_at, at + window_minutes * 60000) > ? ORDER BY at",
        (now,),
    )
    windows = {}
    for billing, *fields in rows:
        window = Window(*fields)
        if of is None:
            windows[window.agent, window.account, window.minutes] = window
        elif (  # A log seldom names the account, and then the agent's latest reading stands in.
            window.agent == of.thread.agent
            and of.payer.billing in ("", billing)
            and of.payer.account in ("", window.account)
        ):
            windows["", "", window.minutes] = window
    return [windows[key] for key in sorted(windows)]


def _of_session(db: Ledger, session: int, test: str, count: int) -> list[Request]:
    # The proxy and a log may each have an account of the same request.
    query = f"SELECT key {_OF_SESSION} AND {test} {_NEWEST_FIRST} LIMIT {count * 3}"
    keys = list(dict.fromkeys(db.execute(query, (session,))))[:count]
    rows = [db.execute(f"{_REQUESTS} WHERE key = ?", key).fetchone() for key in keys]
    return [_REQUEST.decode(row) for (row,) in rows]
