"""Finds the proxy's requests that a log holds only as a sum, and lets them count in its place.

Such an agent names neither itself nor its conversation to the proxy. So the only proof is that some
of those requests add up to exactly the sum's prompt and output.
"""

from bisect import bisect_left
from collections import defaultdict
from itertools import chain, islice
from typing import NamedTuple

import msgspec

from scrimp.core.times import DAY_MS
from scrimp.core.turn import UNNAMED, Turn
from scrimp.ledger.database import Ledger
from scrimp.ledger.matching import LOGGED_LATE_MS

_SUMMING = "agent IN ('copilot', 'goose')"
_TICK_MS = 1000  # Goose's clock counts seconds.
_LONGEST_RUN_MS = 30 * DAY_MS
_MAX_REQUESTS = 5000  # in one sum
_MAX_COMBINED = 10  # conversations, of which every combination is tried

_WAITING = f"""
    SELECT DISTINCT session FROM observations INDEXED BY observations_by_time
    CROSS JOIN sessions ON sessions.id = session
    WHERE source = 'remainder' AND counted AND {_SUMMING} AND at >= (
        SELECT min((SELECT max(at) FROM observations WHERE session = sessions.id))
        FROM sessions WHERE id IN (SELECT value FROM json_each(?)) AND agent = ''
    ) - {LOGGED_LATE_MS}
"""
_STORED = f"""
    SELECT at, input + cache_write + cache_read, output, session, thread, turns.id
    FROM sessions CROSS JOIN turns ON session = sessions.id
    WHERE sessions.id IN (SELECT value FROM json_each(?)) AND {_SUMMING} AND source = 'remainder'
"""
_THREAD = f"""
    SELECT session, threads.id FROM sessions JOIN threads ON session = sessions.id
    WHERE {_SUMMING} AND agent = ? AND name = ? AND subagent = ?
"""
_LIVE = f"""
    SELECT at, input + cache_write + cache_read, output, o.id, model, session, thread,
        agent = '' AND name LIKE '{UNNAMED}%' AS unnamed
    FROM observations AS o INDEXED BY observations_live JOIN sessions ON sessions.id = session
    WHERE source = 'proxy' AND at BETWEEN ? AND ? AND requests AND evidence != 'estimated'
        AND ({_SUMMING} OR unnamed)
"""

_Size = tuple[int, int]  # tokens of prompt and of output


class _Sum(NamedTuple):
    at: int
    prompt: int
    output: int
    session: int
    thread: int
    origin: int | Turn  # its row, if it is stored


class _Request(NamedTuple):
    at: int
    prompt: int
    output: int
    id: int
    model: int
    session: int
    thread: int
    unnamed: bool


def waiting(db: Ledger, sessions: set[int]) -> set[int]:
    """The sessions whose sums were read before the proxy wrote its requests to these."""
    return {session for (session,) in db.execute(_WAITING, (_listed(sessions),))}


def unmetered(db: Ledger, sessions: set[int], remainders: list[Turn]) -> list[Turn]:
    """Those that still count. The sums that these sessions have stored are settled too."""
    sums = [_Sum(*row) for row in db.execute(_STORED, (_listed(sessions),))]
    for turn in remainders:
        names = turn.thread.agent, turn.thread.session, turn.thread.subagent
        for place in db.execute(_THREAD, names):
            sums.append(_Sum._make((turn.at, turn.usage.prompt, turn.usage.output, *place, turn)))
    if not sums:
        return remainders
    sums.sort(key=lambda each: each.at)
    span = sums[0].at - _LONGEST_RUN_MS, sums[-1].at + _TICK_MS
    live, metered = sorted(map(_Request._make, db.execute(_LIVE, span))), set()
    threads: dict[int, list[_Request]] = defaultdict(list)
    for request in live:
        threads[request.thread].append(request)
    for each in sums:
        if not (parts := _joined(each, threads[each.thread]) or _parts(each, live)):
            continue
        for part in parts:
            for requests in (live, threads[part.thread]):
                del requests[bisect_left(requests, part)]
        db.execute(
            "UPDATE observations SET session = ?1, thread = ?2"
            " WHERE id IN (SELECT value FROM json_each(?3)) AND thread != ?2",
            (each.session, each.thread, _listed({part.id for part in parts})),
        )
        if isinstance(each.origin, Turn):
            metered.add(each.origin.key)
        else:
            db.execute("UPDATE observations SET counted = 0 WHERE id = ?", (each.origin,))
    return [turn for turn in remainders if turn.key not in metered]


def _joined(whole: _Sum, oldest_first: list[_Request]) -> list[_Request]:
    """A total's growth is worked out anew on every change, after requests have joined its thread.

    They are then the oldest there, whatever has joined since.
    """
    sizes = _sizes(oldest_first, whole)
    return oldest_first[: len(sizes)] if (whole.prompt, whole.output) in sizes else []


def _parts(whole: _Sum, live: list[_Request]) -> list[_Request]:
    """A request of the sum's own second may be in it, or may have begun just after."""
    first, sure, last = (
        bisect_left(live, whole.at + offset, key=lambda request: request.at)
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
