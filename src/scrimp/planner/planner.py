"""The planner: `shorten` and `plan` before a request is sent, and `observe` once it is answered."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from scrimp.core.recent import Recent
from scrimp.core.turn import Cleared, Saving, Usage
from scrimp.planner.baseline import saving_of
from scrimp.planner.clearing import Tiny, holding, is_repeat, next_boundary, settle_keep
from scrimp.planner.cuts import CopyName, Cut, cut_fresh
from scrimp.planner.lifetime import REMEMBERED, continues, has_paid, is_cold, tally, wants_long
from scrimp.planner.markers import MAX_MARKERS, Prefixes, fit, marks_its_end, out_of_reach
from scrimp.planner.records import PREAMBLE, Memory, Plan, Request
from scrimp.planner.superseded import supersede
from scrimp.planner.transcript import Transcript
from scrimp.planner.warming import (
    DAY_S,
    LEARNED_FROM,
    MAX_PER_DAY,
    Warming,
    long_is_cheaper,
    warming,
)
from scrimp.shrink.skeleton import Skeleton, skeleton

THREADS = 2000
_STRIKES = 3.5  # unplanned rebuilds, each fading over about twenty requests, that end clearing


class Upstream(Struct):
    """What has been learned of how one upstream clears."""

    tiny: Tiny = Tiny()
    strikes: float = 0

    @property
    def loses_money(self) -> bool:
        return self.strikes > _STRIKES


class Planner:
    def __init__(self, skeleton: Skeleton = skeleton) -> None:
        self._skeleton = skeleton
        self._threads: Recent[str, Memory] = Recent(THREADS)
        self._preambles: Recent[int, float] = Recent(THREADS)
        self._prefixes = Prefixes()
        self.refreshes = Counter[int]()  # by day since the epoch

    def recall(self, threads: Iterable[tuple[str, Memory]]) -> None:
        """Add threads from before this planner began, the latest first."""
        for name, memory in threads:
            if name not in self._threads:
                self._threads[name] = memory
                self._threads.move_to_end(name, last=False)

    def memory(self, request: Request) -> Memory:
        known = self._threads.get(request.thread) if request.kind != "side" else None
        return known or Memory(request.kind)

    def shorten(
        self, request: Request, transcript: Transcript, upstream: Upstream, copy_name: CopyName
    ) -> tuple[list[Cut], bool]:
        """Cut the transcript's fresh results. Returns the cuts, and whether the boundary moved."""
        if not request.shortens:
            return [], False
        boundary, memory = None, self.memory(request)
        if request.may_clear and transcript.results:
            boundary = next_boundary(
                request, transcript, memory, self._long(request), upstream.tiny
            )
        if boundary:
            transcript.results[-1].boundary = boundary
        cuts = []
        if request.edits:
            cuts += supersede(request, transcript, memory, upstream.tiny, self._skeleton)
        cuts += cut_fresh(transcript, copy_name, upstream.tiny if request.may_clear else None)
        if boundary:
            settle_keep(transcript, upstream.tiny)
        return cuts, boundary is not None

    def plan(
        self,
        request: Request,
        transcript: Transcript | None = None,
        upstream: Upstream | None = None,
        moved: bool = False,
    ) -> Plan:
        """Changes nothing that is remembered, since the request may fail."""
        clearing = None
        if transcript and upstream and request.can_clear:
            clearing = holding(transcript, upstream.tiny)
        zoned = bool(transcript and transcript.results and request.shortens and request.may_clear)
        anchors = [clearing.place, *[clearing.before] * moved] if clearing and zoned else []
        plan = self._markers(request, [a for a in anchors if a != PREAMBLE], zoned, moved)
        plan.cache_key = _wants_key(request)
        return replace(plan, clearing=clearing, moved=moved, **_text_changes(transcript))

    @staticmethod
    def leave(request: Request, plan: Plan | None = None) -> Plan:
        """The plan that adds nothing. The cuts of `plan` stay, since undoing one is an edit too."""
        return Plan(long=request.asks_long, removed=plan.removed if plan else 0)

    def observe(
        self,
        request: Request,
        plan: Plan,
        usage: Usage,
        cleared: Cleared | None = None,
        upstream: Upstream | None = None,
    ) -> Saving | None:
        """Returns how the bill would have differed, if it might have."""
        memory, terms = self.memory(request), request.terms
        cleared = cleared if cleared and plan.clearing else Cleared()
        removed = round(plan.removed * terms.tokens_per_byte) + cleared.tokens
        if not continues(memory, usage.prompt + removed):
            memory.repeated = 0
        elif plan.repeats:
            memory.repeated = usage.prompt + removed - memory.whole
        removed -= memory.repeated
        slipped = not plan.moved and plan.clearing is not None and cleared.calls != memory.cleared
        if upstream and plan.clearing and request.kind != "side":
            upstream.tiny = upstream.tiny.learn(plan.clearing, cleared.calls)
            missed = usage.cache_read < 0.5 * memory.prompt and not (plan.moved or plan.edited)
            warm = memory.last > PREAMBLE and request.at - memory.at < terms.short_s
            ignored = plan.moved and plan.clearing.expects_some and not cleared.calls
            upstream.strikes = 0.95 * upstream.strikes + (ignored or (warm and (slipped or missed)))

        memory.touched |= bool(plan.features() or removed)
        saving = None
        if memory.touched:
            shared_at = self._preambles.get(request.preamble, 0)
            rebuilt = plan.moved or plan.edited or slipped
            saving = saving_of(request, plan, memory, usage, removed, rebuilt, shared_at)
            saving.cleared = cleared.tokens and cleared.tokens - memory.repeated

        # A write on top of a short-lived entry is short-lived, whatever it was asked to be.
        on_short = memory.requests and not memory.long and usage.cache_read > 0.9 * memory.prompt
        memory.long = plan.long and not (on_short and "lifetime" in plan.features())
        tally(
            memory,
            request.at,
            usage.prompt + removed,
            terms,
            bool(on_short and request.self_cached),
        )
        memory.prompt, memory.last, memory.cleared = usage.prompt, request.last, cleared.calls
        if request.prefixes:
            self._prefixes.note(request)
        self._preambles[request.preamble] = request.at
        if request.kind != "side":
            self._threads[request.thread] = memory
        return saving

    def warming(self, request: Request, plan: Plan) -> Warming:
        """For the pause after a request that `observe` has seen."""
        if not request.warms:
            return Warming()
        memory = self.memory(request)
        return warming(request, plan, memory, self._earlier(memory, request))

    def take_refresh(self, at: float) -> bool:
        """Whether the day's cap allows one more, which is then counted."""
        self.refreshes[int(at // DAY_S)] += 1
        return self.refreshes[int(at // DAY_S)] <= MAX_PER_DAY

    def refreshed(self, request: Request, at: float) -> Saving:
        """The cache that `request` left was read again. Without us, nothing had been sent."""
        memory = self.memory(request)
        memory.at, memory.touched = max(memory.at, at), True
        return Saving(request.choices.profile, "keep_warm", Usage())

    def _markers(self, request: Request, anchors: list[int], zoned: bool, moved: bool) -> Plan:
        """When `zoned`, what follows the boundary is short-lived, as clearing will rewrite it."""
        choices, own, memory = request.choices, request.markers, self.memory(request)
        if (
            choices.profile == "observe"
            or not choices.cache_markers
            or (request.subscription and not anchors)
            or (request.kind == "side" and own)
            or len(own) > MAX_MARKERS
        ):
            return self.leave(request)
        long, places = self._long(request), []
        if not marks_its_end(request):
            places = self._prefixes.places(request, request.terms.lifetime_s(long))
        elif not is_cold(memory, request.at, request.terms) and out_of_reach(request, memory.last):
            places = [memory.last]
        places = places[:1] + anchors + places[1:] if "markers" not in request.refused else []
        expired = request.at - memory.at > request.terms.lifetime_s(False)
        through = request.last
        if zoned and (moved or not expired):
            through = anchors[0] if anchors else PREAMBLE
        plan = fit(request, places, through if long else None)
        return replace(plan, long=long or request.asks_long)

    def _long(self, request: Request) -> bool:
        """Whether the lifetime should be longer than the client asked for."""
        if request.kind == "side" or request.subscription or "lifetime" in request.refused:
            return False
        memory = self.memory(request)
        if not is_cold(memory, request.at, request.terms):
            return memory.long
        earlier = self._earlier(memory, request)
        if request.self_cached:
            return has_paid([*earlier[-REMEMBERED:], memory])
        if (
            request.warms
            and len(earlier) > 1
            and not long_is_cheaper(memory, earlier, request.terms)
        ):
            return False
        return wants_long(memory, earlier[-REMEMBERED:], request.at, request.terms)

    def _earlier(self, memory: Memory, request: Request) -> list[Memory]:
        threads = [t for t in list(self._threads.values()) if t.clock == request.terms.clock]
        earlier = [other for other in threads if other.kind == memory.kind and other is not memory]
        return earlier[-LEARNED_FROM:]


def _wants_key(request: Request) -> bool:
    allowed = request.choices.profile != "observe" and request.choices.cache_markers
    possible = request.takes_key and "cache_key" not in request.refused
    return allowed and possible and not request.subscription


def _text_changes(transcript: Transcript | None) -> dict[str, Any]:
    if transcript is None:
        return {}
    fresh = transcript.fresh()
    return {
        "removed": transcript.removed(),
        "repeats": sum(is_repeat(transcript, r) for r in fresh),
        "cuts": [(r.call.subject or r.call.tool, r.whole_size, r.size) for r in fresh if r.cut],
    }
