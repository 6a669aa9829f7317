"""Decides how long to keep an idle cache alive, from how this user's earlier pauses ended.

A refresh costs one read of the prompt, and is wasted unless the conversation goes on in time. The
end of a thread is a pause that never ended, since nothing says that a request was the last.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from math import inf

from msgspec import Struct

from scrimp.planner.records import Memory, Plan, Request
from scrimp.planner.terms import Terms

MAX_PER_PAUSE = 16
MAX_PER_DAY = 200
DAY_S = 86_400
_EARLY = 0.95  # of the lifetime, which runs from when a request starts
LEARNED_FROM = 60  # threads: pauses of hours are too rare to judge from a few
_CLEARLY = 1.1  # The short lifetime risks more on a long pause, so it must win by this much.
#: Counted beside a person's own pauses, so that there is something to go on at first.
_ASSUMED_S = (600, 1800, 5400, inf)


class Warming(Struct, frozen=True):
    """Refresh this often, counting from the start of the request, until the next one."""

    every_s: float = 0
    most: int = 0
    lasts_s: float = 0  # later than this, there is nothing left to refresh


def warming(request: Request, plan: Plan, memory: Memory, earlier: Sequence[Memory]) -> Warming:
    """For the pause after an answered request. `earlier` holds other threads of its kind."""
    terms, long = request.terms, memory.long
    markers = [*request.markers, *plan.added]
    if not markers or memory.prompt < terms.min_tokens:
        return Warming()
    lasting = request.tokens_through(max(markers).place)
    if long:  # Under `lean`, what follows the boundary may be short-lived.
        through = -2 if plan.long_through is None else plan.long_through
        lasting = request.tokens_through(max([through, *(m.place for m in markers if m.long)]))
    rest = min(1, (request.tokens_through(request.last) - lasting) / memory.prompt)
    most = _best_count(_pauses(memory, earlier), long, terms, rest)
    return Warming(_every_s(long, terms), most, terms.lifetime_s(long))


def long_is_cheaper(memory: Memory, earlier: Sequence[Memory], terms: Terms) -> bool:
    """Which lifetime would have cost these threads less, each with the refreshes that suit it."""
    pauses = _pauses(memory, earlier)

    def cost(long: bool) -> float:
        most, write, total = _best_count(pauses, long, terms), terms.write_rate(long), 0.0
        for thread in (*earlier, memory):
            total += thread.whole * (write + most * terms.read)
            for seconds, tokens in thread.idles:
                used, outlasted = _outcome(seconds, most, long, terms)
                total += tokens * (used * terms.read + (terms.read if outlasted else write))
        return total

    return cost(True) < _CLEARLY * cost(False)


def _pauses(memory: Memory, earlier: Sequence[Memory]) -> list[float]:
    ended = [pause for thread in earlier for pause in (*(s for s, _ in thread.idles), inf)]
    assumed = _ASSUMED_S if memory.kind == "interactive" else (inf, inf)
    return [*ended, *(seconds for seconds, _ in memory.idles), *assumed]


def _every_s(long: bool, terms: Terms) -> float:
    return _EARLY * (terms.long_s if long else terms.short_s)


def _outcome(seconds: float, most: int, long: bool, terms: Terms) -> tuple[int, bool]:
    """How many refreshes a pause takes, and whether the cache outlasts it."""
    every = _every_s(long, terms)
    used = int(min(most, seconds / every))
    return used, seconds <= used * every + terms.lifetime_s(long)


def _best_count(pauses: list[float], long: bool, terms: Terms, rest: float = 0) -> int:
    """`rest` is the share of the prompt that expires anyway, and that each refresh pays for."""
    refresh = (1 - rest) * terms.read + rest * terms.write
    miss = (1 - rest) * (terms.write_rate(long) - terms.read)
    every, lasts = _every_s(long, terms), terms.lifetime_s(long)
    ordered, gain, best = sorted(pauses), 0.0, (0.0, 0)
    for count in range(1, MAX_PER_PAUSE + 1):
        waiting = len(ordered) - bisect_left(ordered, count * every)
        before, after = (bisect_right(ordered, n * every + lasts) for n in (count - 1, count))
        gain += (after - before) * miss - waiting * refresh
        if gain > best[0]:
            best = gain, count
    return best[1]
