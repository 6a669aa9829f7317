"""A request of each API, opened for the planner to look at and for its plan to change."""

import re
from collections.abc import Callable, Iterable
from typing import Protocol

import msgspec
from msgspec import Raw
from msgspec.structs import replace
from xxhash import xxh3_64

from scrimp.planner.markers import marks_its_end
from scrimp.planner.records import Marker, Plan, Request
from scrimp.wire.anthropic_items import AnthropicItems
from scrimp.wire.anthropic_markers import MarkedRequest
from scrimp.wire.api import Api, Asked, Headers
from scrimp.wire.document import raw
from scrimp.wire.items import Items


class Draft(Protocol):
    asked: Asked
    reader: Items
    messages: list[Raw]  # cuts are put in by replacing these

    def is_cached(self) -> bool:
        """Whether the model behind this API follows its maker's cache rules."""

    def outline(self, request: Request) -> None:
        """Fill in what the body now says."""

    def apply(self, plan: Plan) -> dict[str, str]:
        """Returns the request headers that must change with the body."""

    def body(self) -> bytes: ...


class AnthropicDraft:
    reader: Items = AnthropicItems()

    def __init__(self, api: Api, path: str, headers: Headers, body: bytes) -> None:
        self._marked = marked = MarkedRequest(body)
        self._betas = headers.get("anthropic-beta", "")
        self.messages = marked.messages
        bare = marked.document.body(messages=[])
        self.asked = replace(api.ask(path, headers, bare), items=list(marked.messages))

    def is_cached(self) -> bool:
        return "claude" in self.asked.model.lower() and not self.asked.previous

    def outline(self, request: Request) -> None:
        marked, preamble = self._marked, self._marked.preamble()
        request.sizes = [sum(map(len, preamble)), *map(len, marked.messages)]
        request.markers = [Marker(*marker) for marker in marked.markers()]
        request.positions_after = marked.positions_after
        managed = bytes(marked.document.fields.get("context_management", b""))
        request.clears = self.is_cached() and not re.search(rb"clear_tool_uses|compact", managed)
        digest = xxh3_64(request.client.encode(errors="replace"))
        request.preamble = _hashes(digest, preamble)[-1] if preamble else digest.intdigest()
        if not marks_its_end(request):
            request.prefixes = [request.preamble, *_hashes(digest, marked.messages)]

    def apply(self, plan: Plan) -> dict[str, str]:
        marked = self._marked
        for _ in range(plan.dropped):
            marked.drop_first()
        if plan.long_through is not None:
            marked.lengthen(plan.long_through)
        plan.added = [marker for marker in plan.added if marked.mark(marker.place, marker.long)]
        if not plan.clearing:
            return {}
        edit = {
            "type": "clear_tool_uses_20250919",
            "trigger": {"type": "tool_uses", "value": 1},
            "keep": {"type": "tool_uses", "value": plan.clearing.keep},
            "exclude_tools": plan.clearing.spared,
        }
        fields = marked.document.fields
        managed = msgspec.json.decode(fields.get("context_management", b"null")) or {}
        fields["context_management"] = raw(managed | {"edits": [*managed.get("edits", ()), edit]})
        if "context-management-" in self._betas:
            return {}
        return {"anthropic-beta": f"{self._betas},context-management-2025-06-27".lstrip(",")}

    def body(self) -> bytes:
        return self._marked.body()


def _hashes(digest: xxh3_64, pieces: Iterable[Raw]) -> list[int]:
    hashes = []
    for piece in pieces:
        digest.update(memoryview(piece))
        hashes.append(digest.intdigest())
    return hashes


DRAFTS: dict[str, Callable[[Api, str, Headers, bytes], Draft]] = {"anthropic": AnthropicDraft}
