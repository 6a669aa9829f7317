"""Finds the proxy's requests that a log holds only as a sum, and lets them count in its place.

Such an agent names neither itself nor its conversation to the proxy. So the only proof is that some
of those requests add up to exactly the sum's prompt and output.

Where none do, those that the run's folder sent to its model while it lasted are taken for a part of
it, if they all fit. The sum is then split into them and an estimated rest. A split is undone and
made anew on every change, so that a proof can still replace it.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cache
from itertools import chain, islice
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from scrimp.core.times import DAY_MS
from scrimp.core.turn import UNNAMED, Thread, Turn, Usage
from scrimp.ledger.cards import USAGE_COLUMNS
from scrimp.ledger.database import Ledger
from scrimp.ledger.matching import LOGGED_LATE_MS
from scrimp.pricing.names import plain_name

_SUMMING = "agent IN ('copilot', 'goose')"
_TICK_MS = 1000  # Goose's clock counts seconds.
_LONGEST_RUN_MS = 30 * DAY_MS
_MAX_REQUESTS = 5000  # in one sum
_MAX_COMBINED = 10  # conversations, of which every combination is tried
_AT = attrgetter("at")
_RELEASE = re.compile(r"-(?:\d{4}-?\d\d-?\d\d|latest)$")

#: The thread that an observation has once every split is undone.
OWN_THREAD = "coalesce(json_extract(nullif(exchange, ''), '$.taken_from'), thread)"
#: Whether a remainder, joined to its session, is a sum as it was logged.
LOGGED_SUM = f"({_SUMMING} AND evidence != 'estimated')"

# Whether the remainder `o` is a sum that was split, or the rest of one.
_SPLIT = f"""EXISTS (
    SELECT 1 FROM sessions AS own CROSS JOIN observations AS rest ON rest.session = own.id
    WHERE own.id = o.session AND {_SUMMING} AND rest.source = 'remainder'
        AND rest.evidence = 'estimated'
        AND (rest.at, rest.thread, rest.model) = (o.at, o.thread, o.model)
)"""

_WAITING = f"""
    SELECT DISTINCT session FROM observations INDEXED BY observations_by_time
    CROSS JOIN sessions ON sessions.id = session
    WHERE source = 'remainder' AND counted AND {_SUMMING} AND at >= (
        SELECT min((SELECT max(at) FROM observations WHERE session = sessions.id))
        FROM sessions WHERE id IN (SELECT value FROM json_each(?)) AND agent = ''
    ) - {LOGGED_LATE_MS}
"""
# A split goes by the folder, so one conversation's may hold the requests of another there.
_ALONGSIDE = f"""
    SELECT id FROM (
        SELECT project AS folder, min(started) AS since
        FROM json_each(?) CROSS JOIN sessions ON sessions.id = value
            CROSS JOIN threads ON session = sessions.id CROSS JOIN totals ON thread = threads.id
        WHERE {_SUMMING} AND project != '' GROUP BY project
    ) CROSS JOIN sessions ON project = folder
    WHERE {_SUMMING} AND EXISTS (
        SELECT 1 FROM turns WHERE session = sessions.id AND at >= since AND source = 'remainder')
"""
_IN_SESSIONS = f"""session IN (
    SELECT sessions.id FROM json_each(?) CROSS JOIN sessions ON sessions.id = value WHERE {_SUMMING}
)"""
_UNSPLIT = (
    f"""UPDATE observations AS o SET counted = 1
    WHERE {_IN_SESSIONS} AND source = 'remainder' AND {_SPLIT}""",
    f"""DELETE FROM observations
    WHERE {_IN_SESSIONS} AND source = 'remainder' AND evidence = 'estimated'""",
    f"""UPDATE OR REPLACE observations SET exchange = json_remove(exchange, '$.taken_from'),
        (thread, session) = (
            SELECT id, session FROM threads WHERE id = json_extract(exchange, '$.taken_from'))
    WHERE {_IN_SESSIONS} AND exchange LIKE '%"taken_from":%'""",
)
_TAKE = """
    UPDATE observations SET session = ?1, thread = ?2, exchange = iif(
        ?4, json_set(iif(exchange = '', '{}', exchange), '$.taken_from', thread), exchange)
    WHERE id IN (SELECT value FROM json_each(?3)) AND thread != ?2
"""
_PROVED = f"""
    SELECT key FROM observations AS o WHERE source = 'remainder'
    GROUP BY key HAVING NOT max(counted OR {_SPLIT})
"""
_STORED = f"""
    SELECT turns.id, session, thread, key, at, agent, sessions.name, models.name, requests,
        {USAGE_COLUMNS}
    FROM turns JOIN sessions ON sessions.id = session JOIN models ON models.id = model
    WHERE {_IN_SESSIONS} AND source = 'remainder'
"""
# A sum covers the time since the total before it, or else since counting began.
_SCOPE = f"""
    SELECT max(iif(at < ?2, at, started - started % {_TICK_MS})),
        (SELECT project FROM sessions WHERE id = ?3)
    FROM totals WHERE thread = ?1 AND started <= ?2
"""
_THREAD = f"""
    SELECT session, threads.id FROM sessions JOIN threads ON session = sessions.id
    WHERE {_SUMMING} AND agent = ? AND name = ? AND subagent = ?
"""
_LIVE = f"""
    SELECT at, input + cache_write + cache_read, output, o.id, model, session, thread,
        agent = '' AND name LIKE '{UNNAMED}%' AS unnamed,
        project, (SELECT name FROM models WHERE id = model), cache_write, cache_read,
        NOT EXISTS (SELECT 1 FROM observations WHERE key = o.key AND id != o.id)
    FROM observations AS o INDEXED BY observations_live JOIN sessions ON sessions.id = session
    WHERE source = 'proxy' AND at BETWEEN ? AND ? AND requests AND evidence != 'estimated'
        AND ({_SUMMING} OR unnamed)
"""

_Size = tuple[int, int]  # tokens of prompt and of output


class _Sum(NamedTuple):
    turn: Turn
    prompt: int
    output: int
    session: int
    thread: int
    row: int | None  # None for a total's growth, which may be of any number of requests


class _Request(NamedTuple):
    at: int
    prompt: int
    output: int
    id: int
    model: int
    session: int
    thread: int
    unnamed: bool
    project: str
    model_name: str
    cache_write: int
    cache_read: int
    alone: bool  # no other source has an account of it


def waiting(db: Ledger, sessions: set[int]) -> set[int]:
    """The sessions whose sums were read before the proxy wrote its requests to these, and those
    whose sums may claim the same requests."""
    found = {session for (session,) in db.execute(_WAITING, (_listed(sessions),))}
    return found | {session for (session,) in db.execute(_ALONGSIDE, (_listed(sessions | found),))}


def proved(db: Ledger) -> set[int]:
    """The keys of the sums whose requests count in their place."""
    return {key for (key,) in db.execute(_PROVED)}


def unmetered(db: Ledger, sessions: set[int], remainders: list[Turn]) -> list[Turn]:
    """What still counts of them. The sums that these sessions have stored are settled too."""
    sums = []
    for turn in remainders:
        names = turn.thread.agent, turn.thread.session, turn.thread.subagent
        sums += [_sum(turn, *place) for place in db.execute(_THREAD, names)]
    changed = (_listed(sessions),)
    for statement in _UNSPLIT:
        db.execute(statement, changed)
    for row, session, thread, key, at, agent, name, model, requests, *counts in db.execute(
        _STORED, changed
    ):
        turn = Turn(f"rest {key}", at, Thread(agent, name), model, Usage(*counts))
        sums.append(
            _sum(replace(turn, source="remainder", requests=requests), session, thread, row)
        )
    if not sums:
        return remainders
    sums.sort(key=lambda each: each.turn.at)
    span = sums[0].turn.at - _LONGEST_RUN_MS, sums[-1].turn.at + _TICK_MS
    live, metered = sorted(map(_Request._make, db.execute(_LIVE, span))), set()
    threads: dict[int, list[_Request]] = defaultdict(list)
    for request in live:
        threads[request.thread].append(request)

    def take(whole: _Sum, parts: list[_Request], for_now: bool) -> None:
        for part in parts:
            for requests in (live, threads[part.thread]):
                del requests[bisect_left(requests, part)]
        ids = _listed({part.id for part in parts})
        db.execute(_TAKE, (whole.session, whole.thread, ids, for_now))
        db.execute("UPDATE observations SET counted = 0 WHERE id = ?", (whole.row,))
        metered.add(whole.turn.key)

    for each in sums:
        if parts := _joined(each, threads[each.thread]) or _parts(each, live):
            take(each, parts, for_now=False)
    rests = []
    for each in sums if live else ():
        if each.turn.key not in metered and (parts := _seen_of(db, each, live)):
            take(each, parts, for_now=True)
            rests.append(_rest(each.turn, parts))
    return [turn for turn in remainders if turn.key not in metered] + rests


def _sum(turn: Turn, session: int, thread: int, row: int | None = None) -> _Sum:
    return _Sum(turn, turn.usage.prompt, turn.usage.output, session, thread, row)


def _seen_of(db: Ledger, whole: _Sum, live: list[_Request]) -> list[_Request]:
    """If more was sent than fits, another client was at work. Then only the thread's own count."""
    turn, grown = whole.turn, whole.row is None
    since, project = db.execute(_SCOPE, (whole.thread, turn.at, whole.session)).fetchone()
    if since is None:
        return []
    first, last = (bisect_left(live, at, key=_AT) for at in (since, turn.at + grown * _TICK_MS))
    possible = [
        each
        for each in live[first:last]
        if each.alone
        and (each.thread == whole.thread or (each.unnamed and project and each.project == project))
        and _undated(each.model_name) == _undated(turn.model)
    ]
    for parts in (possible, [each for each in possible if not each.unnamed]):
        if (
            (grown or len(parts) < turn.requests)
            and sum(part.prompt for part in parts) < whole.prompt
            and sum(part.output for part in parts) <= whole.output
        ):
            return parts
    return []


@cache
def _undated(model: str) -> str:
    """An agent logs the name that it asked for, and the proxy the release that answered."""
    return _RELEASE.sub("", plain_name(model)[0]).replace(".", "-")


def _rest(whole: Turn, parts: list[_Request]) -> Turn:
    """A sum may count cached tokens as input, so only its prompt and output subtract exactly."""
    usage = whole.usage
    prompt = usage.prompt - sum(part.prompt for part in parts)
    output = usage.output - sum(part.output for part in parts)
    read = min(prompt, max(0, usage.cache_read - sum(part.cache_read for part in parts)))
    write = min(prompt - read, max(0, usage.cache_write - sum(part.cache_write for part in parts)))
    left = Usage(prompt - read - write, write, read, output, 0, min(usage.reasoning, output))
    requests = max(1, whole.requests - len(parts))
    return replace(whole, usage=left, requests=requests, evidence="estimated", purpose="background")


def _joined(whole: _Sum, oldest_first: list[_Request]) -> list[_Request]:
    """A total's growth is worked out anew on every change, after requests have joined its thread.

    They are then the oldest there, whatever has joined since.
    """
    sizes = _sizes(oldest_first, whole)
    return oldest_first[: len(sizes)] if (whole.prompt, whole.output) in sizes else []


def _parts(whole: _Sum, live: list[_Request]) -> list[_Request]:
    """A request of the sum's own second may be in it, or may have begun just after."""
    first, sure, last = (
        bisect_left(live, whole.turn.at + offset, key=_AT)
        for offset in (-_LONGEST_RUN_MS, 0, _TICK_MS)
    )
    for end in range(sure, last + 1):
        before = reversed(live[max(first, end - _MAX_REQUESTS) : end])
        possible = [each for each in before if each.unnamed or each.session == whole.session]
        if parts := _adding_up(possible, whole):
            return parts
    return []


def _adding_up(newest_first: list[_Request], whole: _Sum) -> list[_Request]:
    """A run is all that a model was sent since some moment, unless other clients were at work.

    Then it is the end of the conversation that it resumed, and the whole of those that it began.
    """
    models: dict[int, list[_Request]] = defaultdict(list)
    conversations: dict[tuple[int, int], list[_Request]] = defaultdict(list)
    for request in newest_first:
        models[request.model].append(request)
        conversations[request.thread, request.model].append(request)
    #: Combinations of whole conversations, by what each leaves of the sum.
    begun: dict[_Size, list[list[_Request]]] = {(whole.prompt, whole.output): []}
    fitting = (each for each in conversations.values() if len(_sizes(each, whole)) == len(each))
    for each in islice(fitting, _MAX_COMBINED):
        prompt, output = _sizes(each, whole)[-1]
        for (prompts, outputs), others in list(begun.items()):
            if prompts >= prompt and outputs >= output:
                begun.setdefault((prompts - prompt, outputs - output), [*others, each])
    for resumed in (*conversations.values(), *models.values()):
        for count, size in enumerate(_sizes(resumed, whole), 1):
            if size in begun:
                parts = [*resumed[:count], *chain(*begun[size])]
                if len(set(parts)) == len(parts):
                    return parts
    return []


def _sizes(requests: list[_Request], whole: _Sum) -> list[_Size]:
    """The running total, for as long as it fits."""
    sizes, prompt, output = [], 0, 0
    for request in requests:
        prompt, output = prompt + request.prompt, output + request.output
        if prompt > whole.prompt or output > whole.output:
            break
        sizes.append((prompt, output))
    return sizes


def _listed(ids: set[int]) -> str:
    return msgspec.json.encode(sorted(ids)).decode()
