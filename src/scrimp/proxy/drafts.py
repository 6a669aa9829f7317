"""A request of each API, opened for the planner to look at and for its plan to change."""

from collections.abc import Callable, Iterable
from typing import Protocol

from msgspec import Raw
from msgspec.structs import replace
from xxhash import xxh3_64

from scrimp.planner.markers import marks_its_end
from scrimp.planner.records import Marker, Plan, Request
from scrimp.wire.anthropic_markers import MarkedRequest
from scrimp.wire.api import Api, Asked, Headers


class Draft(Protocol):
    asked: Asked

    def is_cached(self) -> bool:
        """Whether the model behind this API follows its maker's cache rules."""

    def outline(self, request: Request) -> Request:
        """Fill in what the body says."""

    def apply(self, plan: Plan) -> bytes: ...


class AnthropicDraft:
    def __init__(self, api: Api, path: str, headers: Headers, body: bytes) -> None:
        self._marked = marked = MarkedRequest(body)
        bare = marked.document.body(messages=[])
        self.asked = replace(api.ask(path, headers, bare), items=list(marked.messages))

    def is_cached(self) -> bool:
        return "claude" in self.asked.model.lower() and not self.asked.previous

    def outline(self, request: Request) -> Request:
        marked, preamble = self._marked, self._marked.preamble()
        request.sizes = [sum(map(len, preamble)), *map(len, marked.messages)]
        request.markers = [Marker(*marker) for marker in marked.markers()]
        request.positions_after = marked.positions_after
        digest = xxh3_64(request.client.encode(errors="replace"))
        request.preamble = _hashes(digest, preamble)[-1] if preamble else digest.intdigest()
        if not marks_its_end(request):
            request.prefixes = [request.preamble, *_hashes(digest, marked.messages)]
        return request

    def apply(self, plan: Plan) -> bytes:
        marked = self._marked
        for _ in range(plan.dropped):
            marked.drop_first()
        if plan.long_through is not None:
            marked.lengthen(plan.long_through)
        plan.added = [marker for marker in plan.added if marked.mark(marker.place, marker.long)]
        return marked.body()


def _hashes(digest: xxh3_64, pieces: Iterable[Raw]) -> list[int]:
    hashes = []
    for piece in pieces:
        digest.update(memoryview(piece))
        hashes.append(digest.intdigest())
    return hashes


DRAFTS: dict[str, Callable[[Api, str, Headers, bytes], Draft]] = {"anthropic": AnthropicDraft}
