"""Replays sessions in the order in which they began, so that the planner learns as it goes."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache

from msgspec import Struct

from scrimp.core.choices import Choices
from scrimp.core.sums import added
from scrimp.core.times import DAY_MS
from scrimp.ledger import replays
from scrimp.ledger.cards import stored_card
from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import Filter, Span
from scrimp.ledger.replays import Outcome, Session
from scrimp.planner.lifetime import REMEMBERED
from scrimp.planner.planner import Planner
from scrimp.planner.records import Kind, Memory, Request
from scrimp.pricing.rates import Card
from scrimp.reports.replay.kept import Bills, LeanPlays
from scrimp.reports.replay.player import Player
from scrimp.reports.replay.sample import Extent, Sample, scale_up
from scrimp.reports.replay.threads import Played, billing_of, threads_of
from scrimp.system.children import follow_parent, starter

POOL_FROM_REQUESTS = 500
_SESSIONS_AHEAD = 32


class Replayed(Struct, gc=False):
    session: Session
    billing: str
    outcome: Outcome


class _Started(Struct, gc=False):
    replayed: Replayed
    outcomes: dict[str, Outcome]  # by subagent
    lean: Callable[[], Bills] | None


def replay(
    db: Ledger,
    span: Span,
    only: Filter,
    lean: Extent = "sample",
    workers: int = 1,
    progress: Callable[[int, int], None] | None = None,
) -> list[Replayed]:
    sessions = replays.sessions(db, span, only)
    total, done = sum([session.requests for session in sessions]), 0
    pool: Executor = (
        ProcessPoolExecutor(workers, starter(), follow_parent)
        if workers > 1 and total >= POOL_FROM_REQUESTS
        else ThreadPoolExecutor(1)
    )
    found, sample, plays = [], Sample(db, sessions, lean), LeanPlays(pool)
    try:
        for started in _ahead(_start_each(db, sessions, span, sample, plays)):
            found.append(_finish(started))
            if progress:
                progress(done := done + started.replayed.session.requests, total)
    finally:
        plays.save()
        pool.shutdown(cancel_futures=True)
    for billing in {each.billing for each in found}:
        scale_up([each.outcome for each in found if each.billing == billing])
    return found


def _ahead(started: Iterator[_Started]) -> Iterator[_Started]:
    waiting: deque[_Started] = deque()
    for each in started:
        waiting.append(each)
        if len(waiting) > _SESSIONS_AHEAD:
            yield waiting.popleft()
    yield from waiting


def _start_each(
    db: Ledger, sessions: list[Session], span: Span, sample: Sample, plays: LeanPlays
) -> Iterator[_Started]:
    """Text is the slow part, so `lean` is played elsewhere, knowing what `safe` knew by then."""
    card = cache(lambda model, day: stored_card(db, model, day) or Card())
    safe, warm = Planner(), Planner()
    habits: defaultdict[Kind, deque[tuple[str, Memory]]] = defaultdict(
        lambda: deque(maxlen=REMEMBERED)
    )
    for session in sessions:
        turns = replays.recorded(db, session.id)
        threads, rest = threads_of(session, turns, span, lambda m, at: card(m, at // DAY_MS))
        lean, billing, paths = None, billing_of(turns), sample.logs(session)
        if threads and paths and sample.takes_next(billing):
            kinds = sorted({thread.kind for thread in threads})
            lean = plays.start(threads, [habit for kind in kinds for habit in habits[kind]], paths)
        outcomes = {thread.subagent: _play(thread, safe, warm) for thread in threads}
        if paths and not lean:
            rest.scaled = sum([outcome.observe for outcome in outcomes.values()])
        for thread in threads:
            memory = safe.memory(Request(thread.name, thread.kind, 0, thread.asks[0].terms))
            habits[thread.kind].appendleft((thread.name, memory))
        yield _Started(Replayed(session, billing, rest), outcomes, lean)


def _play(thread: Played, safe: Planner, warm: Planner) -> Outcome:
    plain = Player(thread, None, Choices("observe")).play()
    outcome = Outcome(observe=plain.cost, modelled=plain.cost, predicted=plain.predicted)
    outcome.reported = sum([ask.reported or 0 for ask in thread.asks if ask.charged])
    saved = plain.cost - Player(thread, safe, Choices("safe")).play().cost
    outcome.lifetime, outcome.markers = (saved, 0) if thread.marks_end else (0, saved)
    warmed = Player(thread, warm, Choices("safe", keep_warm=True)).play()
    outcome.keep_warm = plain.cost - warmed.cost - saved
    outcome.refreshes, outcome.refresh_cost = warmed.refreshes, warmed.refresh_cost
    if thread.agent == "claude" and not thread.subagent and not thread.subscription:
        outcome.setting = plain.cost - Player(thread, None, Choices(), long=True).play().cost
    return outcome


def _finish(started: _Started) -> Replayed:
    for subagent, lean in (started.lean() if started.lean else {}).items():
        outcome = started.outcomes[subagent]
        outcome.with_text = outcome.observe
        outcome.repeats, outcome.repeat_cost = lean.repeats, lean.repeat_cost
        by_text = outcome.observe - outcome.safe - lean.cost + lean.repeat_cost
        outcome.cuts = lean.cuts if lean.cleared else by_text
        outcome.clearing = by_text - outcome.cuts
    replayed = started.replayed
    replayed.outcome = added(Outcome, [replayed.outcome, *started.outcomes.values()])
    return replayed
