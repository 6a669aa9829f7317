"""Analyses conversations, and keeps each result in the ledger until its conversation changes."""

from collections.abc import Iterable
from contextlib import suppress
from heapq import nlargest
from pathlib import Path

import msgspec
from msgspec import Struct

from scrimp import __version__
from scrimp.core.errors import ScrimpError
from scrimp.core.turn import Usage
from scrimp.ledger.database import Ledger, open_ledger, transaction
from scrimp.ledger.queries import ALL_TIME, Span
from scrimp.ledger.steps import Chain, Step, Steps
from scrimp.reports.layers.attribution import Attribution
from scrimp.reports.layers.context import Context
from scrimp.reports.layers.levers import levers
from scrimp.reports.layers.records import Analysis, Part, Run
from scrimp.reports.layers.subagents import types_of

COSTLIEST_CALLS = 20

_ANALYSIS = msgspec.msgpack.Decoder(Analysis)


class Conversation(Struct, gc=False):
    agent: str
    session: str
    project: str
    label: str
    first_at: int
    last_at: int
    analysis: Analysis


def analyse(chains: list[Chain], span: Span = ALL_TIME, timeline: bool = False) -> Analysis:
    analysis = Analysis(levers=levers(chains, span))
    types = types_of(chains)
    for chain in chains:
        role = types.get(chain.subagent, "")
        attribution = Attribution(Context(role, types), span, timeline and not chain.subagent)
        for step in chain.steps:
            attribution.add(step)
        attribution.finish()

        steps = [step for step in chain.steps if attribution.charges(step)]
        requests, cost = sum([s.requests for s in steps]), sum([s.cost or 0 for s in steps])
        analysis.requests += requests
        analysis.cost += cost
        analysis.unpriced += sum([step.cost is None for step in steps])
        analysis.cache_saved += sum([_cache_saved(step) for step in steps if step.cost])
        analysis.parts += attribution.context.parts.values()
        analysis.calls += attribution.context.calls
        analysis.rebuilds += attribution.rebuilds
        analysis.timeline += attribution.timeline or ()
        if role and steps:
            calls = sum([call.at >= steps[0].at for call in attribution.context.calls])
            tokens = sum([step.usage.total for step in steps])
            analysis.runs.append(
                Run(chain.subagent, role, steps[0].at, requests, calls, tokens, cost)
            )
    analysis.parts = merged(analysis.parts)
    priced = (call for call in analysis.calls if call.cost >= 1)
    analysis.calls = nlargest(COSTLIEST_CALLS, priced, key=lambda call: call.cost)
    analysis.rebuilds.sort(key=lambda rebuild: rebuild.at)
    return analysis


def _cache_saved(step: Step) -> int:
    usage = step.usage
    plain = Usage(usage.prompt, output=usage.output, web_searches=usage.web_searches)
    uncached = step.rates.cost(plain)
    return 0 if uncached is None else uncached - (step.cost or 0)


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
    return [p for p in sums.values() if p.calls or p.added + p.carried >= 0.5 or abs(p.cost) >= 1]


def conversations(
    db: Ledger, sessions: Iterable[tuple[str, str]], span: Span = ALL_TIME, timeline: bool = False
) -> list[Conversation]:
    """The analysis of each of these sessions, named by agent and name, for what `span` billed."""
    steps, found, fresh = Steps(db), [], []
    for agent, name in sessions:
        row, project, label, first, last, stamp, kept = db.execute(
            """
            SELECT id, project, label, first, last, stamp, (
                SELECT analysis FROM analyses WHERE session = id AND analyses.stamp = seen.stamp)
            FROM (
                SELECT sessions.id, project, label, min(at) AS first, max(at) AS last, json_array(
                    ?3, count(*), sum(counted), total(cost * counted), sum(output),
                    sum(length(entries)), (SELECT group_concat(role) FROM threads
                        WHERE threads.session = sessions.id)) AS stamp
                FROM sessions JOIN observations ON observations.session = sessions.id
                WHERE agent = ?1 AND name = ?2) AS seen
            """,
            (agent, name, __version__),
        ).fetchone()
        if row is None:
            continue
        reusable = span[0] <= first and last < span[1] and not timeline
        if reusable and kept:
            analysis = _ANALYSIS.decode(kept)
        else:
            analysis = analyse(steps.chains(row), span, timeline)
            fresh += [(row, stamp, msgspec.msgpack.encode(analysis))] if reusable else []
        found.append(Conversation(agent, name, project, label, first, last, analysis))
    if len(found) > 1 and fresh:
        _keep(db, fresh)
    return found


def _keep(db: Ledger, rows: list[tuple[int, str, bytes]]) -> None:
    """The caller may be reading a snapshot, so this has its own connection, and never waits."""
    path = Path(db.execute("PRAGMA database_list").fetchone()[2])
    with suppress(ScrimpError), open_ledger(path, wait_s=0.1) as own, transaction(own):
        own.executemany("INSERT OR REPLACE INTO analyses VALUES (?, ?, ?)", rows)
