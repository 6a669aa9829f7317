"""Decides which observations are the same request, and which of them counts."""

import msgspec

from scrimp.core.turn import UNNAMED, Turn
from scrimp.ledger.database import Ledger

#: The proxy notes a request's start. A log notes it later, sometimes after its tools have run.
LOGGED_EARLY_MS = 5_000
LOGGED_LATE_MS = 3_600_000

_ALONE = "NOT EXISTS (SELECT 1 FROM observations WHERE key = {0}.key AND source = '{1}')"
_CANDIDATES = f"""
    SELECT live.id, logged.key, logged.thread, logged.session
    FROM observations AS live INDEXED BY observations_live
    JOIN sessions AS live_session ON live_session.id = live.session
    CROSS JOIN observations AS logged INDEXED BY observations_by_time
        ON logged.at BETWEEN max(?1, live.at - {LOGGED_EARLY_MS})
            AND min(?2, live.at + {LOGGED_LATE_MS})
        AND (logged.cache_read, logged.cache_write, logged.input)
            = (live.cache_read, live.cache_write, live.input)
    JOIN sessions AS logged_session ON logged_session.id = logged.session
    WHERE live.source = 'proxy' AND live.at BETWEEN ?3 AND ?4 AND live.requests
        AND {_ALONE.format("live", "log")}
        AND logged.source = 'log' AND {_ALONE.format("logged", "proxy")}
        AND (live.anonymous OR logged.anonymous)
        AND live_session.agent IN (logged_session.agent, '')
        AND (live_session.name = logged_session.name OR live_session.name GLOB '{UNNAMED}*')
    ORDER BY live.output != logged.output, logged.copied, abs(logged.at - live.at)
"""

# Estimates lose to reports, and copies to originals. Then the fullest account counts: the proxy's
# when they agree, and among a log's copies the earliest.
_ELECT = """
    UPDATE observations SET counted = NOT counted
    WHERE id IN (
        SELECT id FROM (
            SELECT o.id, o.counted, 1 = row_number() OVER (
                PARTITION BY key
                ORDER BY evidence = 'estimated', copied, subagent != '',
                    input + cache_write + cache_read + output DESC, source != 'proxy', at, o.id
            ) AS wins
            FROM observations AS o JOIN threads ON threads.id = o.thread
            WHERE key IN (SELECT value FROM json_each(?))
        ) WHERE counted != wins
    )
"""

_ROUGH = "source = 'import' AND evidence = 'estimated' AND counted"
# A log holds its conversation from the start. The proxy holds it from when it first saw it.
_SUPERSEDE = f"""
    UPDATE observations SET counted = 0
    FROM (
        SELECT session AS covered, min(iif(source = 'log', 0, at)) AS since FROM observations
        WHERE source IN ('log', 'proxy') AND session IN (
            SELECT value FROM json_each(?1)
            WHERE EXISTS (SELECT 1 FROM observations WHERE session = value AND {_ROUGH})
        )
        GROUP BY session
    )
    WHERE session IN (SELECT value FROM json_each(?1)) AND {_ROUGH}
        AND session = covered AND at >= since
"""


def supersede(db: Ledger, sessions: set[int]) -> None:
    """Imported estimates share no key with anything, and give way to a better account."""
    db.execute(_SUPERSEDE, (msgspec.json.encode(sorted(sessions)).decode(),))


def pair(db: Ledger, turns: list[Turn]) -> list[int]:
    """Give the proxy's observation the key of the log's, where no shared id has joined them.

    Each is paired at most once, so two real requests with equal counts stay two.
    Returns the keys that gained an observation.
    """
    live = [turn.at for turn in turns if turn.source == "proxy"]
    logged = [turn.at for turn in turns if turn.source == "log"]
    windows = [(0, 2**62, min(live), max(live))] if live else []
    if logged:
        first, last = min(logged), max(logged)
        windows.append((first, last, first - LOGGED_LATE_MS, last + LOGGED_EARLY_MS))
    paired: dict[int, int] = {}
    rows = set()
    for window in windows:
        for row, key, thread, session in db.execute(_CANDIDATES, window).fetchall():
            if key not in paired and row not in rows:
                paired[key] = row
                rows.add(row)
                db.execute(
                    "UPDATE observations SET key = ?, thread = ?, session = ? WHERE id = ?",
                    (key, thread, session, row),
                )
    return list(paired)


def elect(db: Ledger, keys: list[int]) -> set[int]:
    """Leave one counted observation under each key. Returns the sessions that share any."""
    shared = db.execute(
        "SELECT key, session FROM observations WHERE key IN ("
        " SELECT value FROM json_each(?)"
        " WHERE (SELECT count(*) FROM observations WHERE observations.key = value) > 1)",
        (msgspec.json.encode(keys).decode(),),
    ).fetchall()
    if shared:
        db.execute(_ELECT, (msgspec.json.encode([key for key, _ in shared]).decode(),))
    return {session for _, session in shared}
