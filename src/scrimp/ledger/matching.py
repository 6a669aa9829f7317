"""Decides which observations are the same request, and which of them counts."""

from typing import NamedTuple

import msgspec

from scrimp.core.turn import UNNAMED
from scrimp.ledger.database import Ledger
from scrimp.ledger.runs import Run

#: The proxy notes a request's start. A log notes it later, sometimes after its tools have run.
LOGGED_EARLY_MS = 5_000
LOGGED_LATE_MS = 3_600_000
#: How long before a request a call that prepares for it, such as routing, may begin.
SIDE_CALL_MS = 120_000

_UNPAIRED = """
    SELECT o.id, key, thread, session, at, agent, name, anonymous, copied, output,
        (SELECT subagent FROM threads WHERE threads.id = thread),
        cache_write, cache_read, input + cache_write + cache_read
    FROM observations AS o INDEXED BY {} JOIN sessions ON sessions.id = session
    WHERE at BETWEEN ? AND ? AND source = '{}' AND requests
        AND NOT EXISTS (SELECT 1 FROM observations WHERE key = o.key AND source = '{}')
"""
_UNPAIRED_FROM = {
    "proxy": _UNPAIRED.format("observations_live", "proxy", "log"),
    "log": _UNPAIRED.format("observations_by_time", "log", "proxy"),
}


class _Seen(NamedTuple):
    id: int
    key: int
    thread: int
    session: int
    at: int
    agent: str
    name: str
    anonymous: bool
    copied: bool
    output: int
    subagent: str
    cache_write: int
    cache_read: int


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

# A side call is in no log, so it goes with the next request of its agent and project.
_ADOPT = f"""
    UPDATE observations INDEXED BY observations_live SET thread = ?3, session = ?4
    WHERE source = 'proxy' AND at BETWEEN ?1 - {SIDE_CALL_MS} AND ?1 AND purpose != ''
        AND EXISTS (
            SELECT 1 FROM sessions AS own, sessions AS next
            WHERE own.id = observations.session AND next.id = ?2
                AND own.name LIKE '{UNNAMED}%' AND own.agent = next.agent
                AND own.project IN ('', next.project)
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


def pair(db: Ledger, runs: list[Run]) -> list[int]:
    """Give the proxy's observation the key of the log's, where no shared id has joined them.

    Each is paired at most once, so two real requests with equal counts stay two.
    Returns the keys that gained an observation.
    """
    paired: dict[int, int] = {}
    rows = set()
    named = []
    for source in ("proxy", "log"):
        times = [at for run in runs if run.source == source for at in (run.first_at, run.last_at)]
        for live, logged in _candidates(db, source, min(times), max(times)) if times else ():
            if logged.key not in paired and live.id not in rows:
                paired[logged.key] = live.id
                rows.add(live.id)
                db.execute(
                    "UPDATE observations SET key = ?, thread = ?, session = ? WHERE id = ?",
                    (logged.key, logged.thread, logged.session, live.id),
                )
                if live.name.startswith(UNNAMED):
                    named.append((live.at, live.session, logged.thread, logged.session))
    db.executemany(_ADOPT, sorted(named))
    return list(paired)


def _candidates(db: Ledger, source: str, first: int, last: int) -> list[tuple[_Seen, _Seen]]:
    """The proxy's and the log's observations that may be one request, the likeliest first."""
    is_live = source == "proxy"
    other, early, late = "log" if is_live else "proxy", LOGGED_EARLY_MS, LOGGED_LATE_MS
    window = (first - early, last + late) if is_live else (first - late, last + early)
    by_prompt: dict[int, list[_Seen]] = {}
    for row in db.execute(_UNPAIRED_FROM[other], window):
        by_prompt.setdefault(row[-1], []).append(_Seen(*row[:-1]))
    pairs = []
    for row in db.execute(_UNPAIRED_FROM[source], (first, last)) if by_prompt else ():
        for match in by_prompt.get(row[-1], ()):
            live, logged = (_Seen(*row[:-1]), match) if is_live else (match, _Seen(*row[:-1]))
            if (
                -early <= logged.at - live.at <= late
                and (live.anonymous or logged.anonymous)
                # Some agents log cache writes or reads as input, and some only part of the output.
                and (live.output == logged.output or _same_cache(live, logged))
                and live.agent in (logged.agent, "")
                and (live.name in (logged.name, logged.subagent) or live.name.startswith(UNNAMED))
            ):
                pairs.append((live, logged))
    return sorted(pairs, key=lambda pair: _doubt(*pair))


def _same_cache(live: _Seen, logged: _Seen) -> bool:
    return live.cache_write == logged.cache_write and live.cache_read == logged.cache_read


def _doubt(live: _Seen, logged: _Seen) -> tuple[int, ...]:
    differences = live.output != logged.output, not _same_cache(live, logged)
    return *differences, logged.copied, abs(logged.at - live.at)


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
