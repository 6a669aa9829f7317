"""The provider's documented cache and clearing rules, for one thread. It has no I/O and no clock.

A prefix is named by the place at which it ends, so whoever changes a message must say so.
"""

from collections.abc import Sequence
from itertools import accumulate

from scrimp.core.turn import Usage
from scrimp.planner.clearing import Tiny
from scrimp.planner.markers import LOOKBACK
from scrimp.planner.records import PREAMBLE, Clearing, Marker, Plan
from scrimp.planner.terms import Terms
from scrimp.planner.transcript import Result

#: Results up to this many bytes are taken not to count, and the proxy to have learned it.
TINY = Tiny(skipped=40, counted=41)
PLACEHOLDER_TOKENS = 10


class Cache:
    def __init__(self) -> None:
        self._entries: dict[int, tuple[float, bool]] = {}  # when each was last used, and if long

    def changed(self, place: int = PREAMBLE) -> None:
        self._entries = {end: entry for end, entry in self._entries.items() if end < place}

    def bill(
        self,
        tokens: Sequence[float],
        positions: Sequence[int],
        markers: Sequence[Marker],
        at: float,
        terms: Terms,
        shared: int = 0,
    ) -> Usage:
        """`tokens` and `positions` go by place, the preamble first.

        `shared` tokens are in the cache for reasons outside this thread.
        """
        through = list(accumulate(tokens))
        markers = [m for m in markers if through[m.place + 1] >= terms.min_tokens]
        hits = [end for m in markers if (end := self._find(m.place, positions, at, terms))]
        hit, on_long = max(hits, default=(PREAMBLE - 1, True))
        read = cached = round(through[hit + 1]) if hits else 0
        if markers:
            read = cached = max(read, min(shared, round(through[markers[-1].place + 1])))
        long = 0
        for marker in markers:
            if marker.place > hit:
                # What is written on top of a short-lived entry goes when that does.
                self._entries[marker.place] = at, marker.long and on_long
                written = max(0, round(through[marker.place + 1]) - cached)
                cached, long = cached + written, long + written * marker.long
        return Usage(round(through[-1]) - cached, cached - read, read, cache_write_long=long)

    def _find(
        self, place: int, positions: Sequence[int], at: float, terms: Terms
    ) -> tuple[int, bool] | None:
        """The nearest live entry within a marker's reach, whose lifetime starts again."""
        behind = 0
        while place >= PREAMBLE and behind < LOOKBACK:
            entry = self._entries.get(place)
            if entry and at - entry[0] <= terms.lifetime_s(entry[1]):
                self._entries[place] = at, entry[1]
                return place, entry[1]
            behind += positions[place + 1]
            place -= 1
        return None


def markers_sent(own: Sequence[Marker], plan: Plan) -> list[Marker]:
    through = PREAMBLE - 1 if plan.long_through is None else plan.long_through
    kept = [Marker(m.place, m.long or m.place <= through) for m in own[plan.dropped :]]
    return sorted([*kept, *plan.added])


def cleared_results(results: Sequence[Result], clearing: Clearing | None) -> list[Result]:
    if clearing is None:
        return []
    spared = set(clearing.spared)
    counted = [r for r in results if r.size > TINY.skipped and r.call.tool not in spared]
    return counted[: max(0, len(counted) - clearing.keep)]
