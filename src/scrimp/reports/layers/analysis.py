"""Analyses conversations, and keeps each result in the ledger until its conversation changes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from heapq import nlargest
from itertools import batched
from operator import attrgetter

import msgspec
from msgspec import Struct

from scrimp import __version__
from scrimp.ledger.database import Ledger, keep_aside
from scrimp.ledger.queries import ALL_TIME, Span
from scrimp.ledger.steps import Chain, Step, Stored, chains_of, stored
from scrimp.reports.layers.attribution import Attribution
from scrimp.reports.layers.context import Accounts, Context, Result
from scrimp.reports.layers.levers import levers
from scrimp.reports.layers.records import Analysis, Part, Run
from scrimp.reports.layers.subagents import types_of

COSTLIEST_CALLS = 20
POOL_FROM_REQUESTS = 10_000
_BATCH = 8
_KEPT_AT_ONCE = 500
_SESSION = """
    SELECT id, project, label, first, last, count, stamp, (
        SELECT analysis FROM analyses WHERE session = id AND analyses.stamp = seen.stamp)
    FROM (
        SELECT sessions.id, project, label, count(*) AS count,
            coalesce(min(at) FILTER (WHERE counted), min(at)) AS first,
            coalesce(max(at) FILTER (WHERE counted), max(at)) AS last,
            json_array(?3, count(*), total(at), sum(counted), total(cost * counted), sum(output),
                sum(length(entries)), (SELECT group_concat(role) FROM threads
                    WHERE threads.session = sessions.id)) AS stamp
        FROM sessions JOIN observations ON observations.session = sessions.id
        WHERE agent = ?1 AND name = ?2) AS seen
"""
_KEEP = "INSERT OR REPLACE INTO analyses VALUES (?, ?, ?)"

_COST = attrgetter("cost")
_ANALYSIS = msgspec.msgpack.Decoder(Analysis)


class Conversation(Struct, gc=False):
    agent: str
    session: str
    project: str
    label: str
    first_at: int  # of its own requests, and not those that a fork copied
    last_at: int
    analysis: Analysis


def analyse(chains: list[Chain], span: Span = ALL_TIME, timeline: bool = False) -> Analysis:
    analysis = Analysis(levers=levers(chains, span))
    types, accounts = types_of(chains), dict[str, Accounts]()
    results: list[tuple[Context, Result]] = []
    for chain in chains:
        role = types.get(chain.subagent, "")
        if role not in accounts:
            accounts[role] = Accounts(role, types)
        context = Context(accounts[role])
        attribution = Attribution(context, span, timeline and not chain.subagent)
        for step in chain.steps:
            attribution.add(step)
        context.clear()

        steps = attribution.charged
        requests, cost = sum([s.requests for s in steps]), sum([s.cost or 0 for s in steps])
        analysis.requests += requests
        analysis.cost += cost
        analysis.unpriced += (unpriced := sum([step.cost is None for step in steps]))
        analysis.cache_saved += _cache_saved(steps)
        results += [(context, r) for r in sorted(context.results, key=_COST)[-COSTLIEST_CALLS:]]
        analysis.rebuilds += attribution.rebuilds
        analysis.timeline += attribution.timeline or ()
        if role and steps:
            calls = sum([result.at >= steps[0].at for result in context.results])
            tokens = sum([step.usage.total for step in steps])
            analysis.runs.append(
                Run(chain.subagent, role, steps[0].at, requests, calls, tokens, cost, unpriced > 0)
            )
    analysis.parts = _worth_naming(part for each in accounts.values() for part in each.parts())
    costliest = nlargest(COSTLIEST_CALLS, results, key=lambda pair: pair[1].cost)
    analysis.calls = [context.call(result) for context, result in costliest if result.cost >= 1]
    analysis.rebuilds.sort(key=lambda rebuild: rebuild.at)
    return analysis


def _cache_saved(steps: list[Step]) -> int:
    """What the cached tokens would have cost at the input rate, less what they did."""
    saved = 0
    for step in steps:
        usage, rates = step.usage, step.rates
        if step.cost and (plain := rates.input) is not None:
            long = usage.cache_write_long
            saved += usage.cache_read * (plain - (rates.cache_read or 0))
            saved += (usage.cache_write - long) * (plain - (rates.cache_write or 0))
            saved += long and long * (plain - (rates.cache_write_long or 0))
    return saved


def merged(parts: Iterable[Part]) -> list[Part]:
    """One part for each place and role, leaving out those that came to nothing."""
    sums: dict[tuple[str, str, str, str], Part] = {}
    for part in parts:
        key = part.layer, part.name, part.detail, part.role
        if (total := sums.get(key)) is None:
            sums[key] = msgspec.structs.replace(part)
        else:
            total.calls += part.calls
            total.added += part.added
            total.carried += part.carried
            total.cost += part.cost
            total.unpriced |= part.unpriced
    return _worth_naming(sums.values())


def _worth_naming(parts: Iterable[Part]) -> list[Part]:
    return [p for p in parts if p.calls or p.added + p.carried >= 0.5 or abs(p.cost) >= 1]


def conversations(
    db: Ledger,
    sessions: Iterable[tuple[str, str]],
    span: Span = ALL_TIME,
    timeline: bool = False,
    workers: int = 1,
) -> list[Conversation]:
    """The analysis of each of these sessions, named by agent and name, for what `span` billed."""
    return list(filter(None, in_turn(db, sessions, span, timeline, workers)))


def in_turn(
    db: Ledger, sessions: Iterable[tuple[str, str]], span: Span, timeline: bool, workers: int
) -> Iterator[Conversation | None]:
    """Each as soon as it is ready, or None if it has no requests. Workers start before any is."""
    found: list[Conversation | None] = []
    due: dict[int, tuple[int, str]] = {}
    size = 0
    for place, (agent, name) in enumerate(sessions):
        row, project, label, first, last, count, stamp, kept = db.execute(
            _SESSION, (agent, name, __version__)
        ).fetchone()
        if row is None:
            found.append(None)
            continue
        reusable = span[0] <= first and last < span[1] and not timeline
        analysis = None
        with suppress(ValueError):  # A damaged one is worked out again.
            analysis = _ANALYSIS.decode(kept) if reusable and kept else None
        found.append(Conversation(agent, name, project, label, first, last, analysis or Analysis()))
        if analysis is None:
            due[place] = row, stamp if reusable else ""
            size += count

    fresh, jobs = [], (stored(db, row) for row, _ in due.values())
    work = partial(_encoded, span, timeline)
    pooled = workers > 1 and len(due) > 1 and size >= POOL_FROM_REQUESTS
    done = _in_parallel(work, jobs, workers) if pooled else map(work, jobs)
    encoded = next(done, b"")
    for place, each in enumerate(found):
        if each and place in due:
            (row, stamp), each.analysis = due[place], _ANALYSIS.decode(encoded)
            fresh += [(row, stamp, encoded)] if stamp else []
            encoded = next(done, b"")
        if len(fresh) == _KEPT_AT_ONCE:  # The work may be abandoned at any moment.
            keep_aside(db, _KEEP, fresh)
            fresh = []
        yield each
    if len(found) > 1 and fresh:
        keep_aside(db, _KEEP, fresh)


def _encoded(span: Span, timeline: bool, session: Stored) -> bytes:
    return msgspec.msgpack.encode(analyse(chains_of(session), span, timeline))


def _in_parallel(
    work: Callable[[Stored], bytes], jobs: Iterator[Stored], workers: int
) -> Iterator[bytes]:
    """The workers are given the rows, and so see the caller's snapshot."""
    from concurrent.futures import Future, ProcessPoolExecutor

    from scrimp.system.children import feed_parent, starter

    started: deque[Future[list[bytes]]] = deque()
    with ProcessPoolExecutor(workers, starter(), feed_parent) as pool:
        for batch in batched(jobs, _BATCH, strict=False):
            started.append(pool.submit(_each, work, batch))
            if len(started) > 2 * workers:
                yield from started.popleft().result()
        for future in started:
            yield from future.result()


def _each(work: Callable[[Stored], bytes], batch: Iterable[Stored]) -> list[bytes]:
    return list(map(work, batch))
