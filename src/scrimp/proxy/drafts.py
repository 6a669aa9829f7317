"""A request of each API, opened for the planner to look at and for its plan to change."""

import re
from collections.abc import Callable, Iterable
from typing import Protocol

import msgspec
from msgspec import Raw
from msgspec.structs import replace
from xxhash import xxh3_64, xxh3_64_hexdigest

from scrimp.planner.markers import marks_its_end
from scrimp.planner.records import Marker, Plan, Request
from scrimp.wire.anthropic_items import AnthropicItems
from scrimp.wire.anthropic_markers import MarkedRequest
from scrimp.wire.api import Api, Asked, Headers
from scrimp.wire.document import Document, Fields, as_list, raw, starts_with
from scrimp.wire.gemini_results import GeminiResults
from scrimp.wire.items import Items
from scrimp.wire.openai_results import ChatResults, ResponsesResults

_LISTS: dict[str, tuple[str, Items]] = {
    "chat": ("messages", ChatResults()),
    "responses": ("input", ResponsesResults()),
    "gemini": ("contents", GeminiResults()),
}
_OPENAIS_OWN = re.compile(r"gpt-\d|o\d|chatgpt-|codex-").match
_TWELVE_HOURS = 43_200


class Draft(Protocol):
    asked: Asked
    reader: Items
    fields: Fields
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
        self.fields, self.messages = marked.document.fields, marked.messages
        bare = marked.document.body(messages=[])
        self.asked = replace(api.ask(path, headers, bare), items=list(marked.messages))

    def is_cached(self) -> bool:
        return "claude" in self.asked.model.lower() and not self.asked.previous

    def outline(self, request: Request) -> None:
        marked, preamble = self._marked, self._marked.preamble()
        request.sizes = [sum(map(len, preamble)), *map(len, marked.messages)]
        request.markers = [Marker(*marker) for marker in marked.markers()]
        request.self_cached = "claude" not in self.asked.model.lower()
        request.positions_after = marked.positions_after
        managed = bytes(marked.document.fields.get("context_management", b""))
        compacts = bytes(self.fields.get("compaction", b"null")) != b"null"  # It allows no edits.
        own = compacts or re.search(rb"clear_tool_uses|compact", managed)
        request.clears = self.is_cached() and not own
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


class SelfCachedDraft:
    """OpenAI's and Gemini's. What `asked` and `messages` gain at the front is never sent."""

    def __init__(self, api: Api, path: str, headers: Headers, body: bytes) -> None:
        self._api, self._document = api.name, Document(body)
        self._list, self.reader = _LISTS[api.name]
        self.fields = self._document.fields
        self.asked = api.ask(path, headers, self._document.source)
        self._given = list(self.asked.items)
        self.messages = list(self._given)
        self._key = ""

    def is_cached(self) -> bool:
        return self._api != "gemini" and bool(_OPENAIS_OWN(self.asked.model))

    def outline(self, request: Request) -> None:
        asked, terms = self.asked, request.terms
        request.sizes = [len(asked.system) + sum(map(len, asked.tools)), *map(len, self.messages)]
        request.self_cached = True
        request.refused |= {"markers"}
        if not self.is_cached():
            return
        # The provider routes by this and the prompt's opening, so one key splits no shared cache.
        self._key = "scrimp-" + xxh3_64_hexdigest(request.client.encode(errors="replace"))
        cacheable = bool(asked.previous) or request.tokens_through(request.last) >= terms.min_tokens
        request.takes_key = cacheable and not self._sets("prompt_cache_key", "user")
        if self._api == "responses" and terms.long_s == _TWELVE_HOURS and cacheable:
            long = b'"12h"' in bytes(self.fields.get("prompt_cache_options", b""))
            request.markers = [Marker(request.last, long)]  # The provider sets this one.
        if not request.markers or self._sets("prompt_cache_options", "prompt_cache_retention"):
            request.refused |= {"lifetime"}

    def apply(self, plan: Plan) -> dict[str, str]:
        if plan.cache_key:
            self.fields["prompt_cache_key"] = raw(self._key)
        if plan.long_through is not None:
            self.fields["prompt_cache_options"] = raw({"ttl": "12h"})
        return {}

    def body(self) -> bytes:
        new, listed = self.messages[-len(self._given) :], self.fields[self._list]
        if all(ours is theirs for ours, theirs in zip(new, self._given, strict=True)):
            return self._document.body()
        system = as_list(listed)[: -len(new)] if starts_with(listed, b"[") else []
        return self._document.body(**{self._list: system + new})

    def _sets(self, *names: str) -> bool:
        return any(bytes(self.fields.get(name, b"null")) != b"null" for name in names)


def _hashes(digest: xxh3_64, pieces: Iterable[Raw]) -> list[int]:
    hashes = []
    for piece in pieces:
        digest.update(memoryview(piece))
        hashes.append(digest.intdigest())
    return hashes


DRAFTS: dict[str, Callable[[Api, str, Headers, bytes], Draft]] = {
    "anthropic": AnthropicDraft,
    **dict.fromkeys(_LISTS, SelfCachedDraft),
}
