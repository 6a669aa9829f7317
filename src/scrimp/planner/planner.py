"""The planner: `plan` before a request is sent, and `observe` once it has been answered."""

from collections.abc import Iterable

from scrimp.core.recent import Recent
from scrimp.core.turn import Lever, Saving, Usage
from scrimp.planner.baseline import baseline
from scrimp.planner.lifetime import REMEMBERED, is_cold, tally, wants_long
from scrimp.planner.markers import MAX_MARKERS, Prefixes, marks_its_end, out_of_reach
from scrimp.planner.records import PREAMBLE, Marker, Memory, Plan, Request

THREADS = 2000


class Planner:
    def __init__(self) -> None:
        self._threads: Recent[str, Memory] = Recent(THREADS)
        self._preambles: Recent[int, float] = Recent(THREADS)
        self._prefixes = Prefixes()

    def recall(self, threads: Iterable[tuple[str, Memory]]) -> None:
        """Add threads from before this planner began, the latest first."""
        for name, memory in threads:
            if name not in self._threads:
                self._threads[name] = memory
                self._threads.move_to_end(name, last=False)

    def memory(self, request: Request) -> Memory:
        known = self._threads.get(request.thread) if request.kind != "side" else None
        return known or Memory(request.kind)

    def plan(self, request: Request) -> Plan:
        """Changes nothing that is remembered, since the request may fail."""
        choices, own = request.choices, request.markers
        if (
            choices.profile == "observe"
            or not choices.cache_markers
            or request.subscription
            or (request.kind == "side" and own)
            or len(own) > MAX_MARKERS
        ):
            return self.leave(request)
        memory = self.memory(request)
        long = "lifetime" not in request.refused and self._long(request, memory)
        places: list[int] = []
        if "markers" in request.refused:
            pass
        elif not marks_its_end(request):
            places = self._prefixes.places(request, request.terms.lifetime_s(long))
        elif not is_cold(memory, request.at, request.terms) and out_of_reach(request, memory.last):
            places = [memory.last]
        return _fit(request, places, long)

    @staticmethod
    def leave(request: Request) -> Plan:
        """The plan that adds nothing."""
        return Plan(long=bool(request.markers) and request.markers[-1].long)

    def observe(self, request: Request, plan: Plan, usage: Usage) -> Saving | None:
        """Returns how the bill would have differed, if it might have."""
        memory = self.memory(request)
        memory.touched |= bool(plan.features())
        saving = None
        if memory.touched:
            shared_at = self._preambles.get(request.preamble, 0)
            unchanged = baseline(request, memory, usage, 0, False, shared_at)
            lever: Lever = "lifetime" if marks_its_end(request) and not plan.added else "markers"
            saving = Saving(request.choices.profile, lever, unchanged)

        # A write on top of a short-lived entry is short-lived, whatever it was asked to be.
        on_short = memory.requests and not memory.long and usage.cache_read > 0.9 * memory.prompt
        memory.long = plan.long and not (on_short and plan.features())
        tally(memory, request.at, usage.prompt, request.terms)
        memory.prompt, memory.last = usage.prompt, request.last
        if request.prefixes:
            self._prefixes.note(request)
        self._preambles[request.preamble] = request.at
        if request.kind != "side":
            self._threads[request.thread] = memory
        return saving

    def _long(self, request: Request, memory: Memory) -> bool:
        if request.kind == "side":
            return False
        if not is_cold(memory, request.at, request.terms):
            return memory.long
        earlier = [m for m in self._threads.values() if m.kind == memory.kind and m is not memory]
        return wants_long(memory, earlier[-REMEMBERED:], request.at, request.terms)


def _fit(request: Request, places: list[int], long: bool) -> Plan:
    """At most four markers, no long one after a short one, and none of the client's shortened."""
    own = request.markers
    places = [place for place in places if all(marker.place != place for marker in own)]
    # With no room, the first of two markers on the preamble is the least loss.
    spare = max(0, sum(marker.place == PREAMBLE for marker in own) - 1)
    dropped = int(bool(places and spare) and len(own) == MAX_MARKERS)
    places = places[: MAX_MARKERS - len(own) + dropped]
    if not places and not long:
        return Planner.leave(request)
    through = request.last if long else max((m.place for m in own if m.long), default=PREAMBLE - 1)
    added = sorted(Marker(place, place <= through) for place in places)
    lengthen = long and not all(marker.long for marker in own)
    ends_long = max([*own, *added], default=Marker(0)).long or (long and bool(own))
    return Plan(added, through if lengthen else None, dropped, ends_long)
