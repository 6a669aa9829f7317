"""The Gemini API."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from scrimp.core.jsonish import decode
from scrimp.core.subjects import mcp_server
from scrimp.core.turn import Entry, EntryKind, Payer, Purpose, Quota
from scrimp.wire.anthropic_content import Calls
from scrimp.wire.api import MAX_REPLY_TEXT, Asked, Headers, Meter
from scrimp.wire.gemini_parts import Call, Part
from scrimp.wire.gemini_usage import UsageMetadata

_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    502: "UNAVAILABLE",
}
_FOLDER = re.compile(rb'Workspace Directories:\*\*\\n +- ((?:[^"\\]|\\[^n])+)')
_ASKS_FOR_SUMMARY = re.compile(rb"<state_snapshot>").search


class _Request(Struct, gc=False):
    contents: list[Raw]
    tools: list[Raw] | None = None
    systemInstruction: Raw = Raw()
    system_instruction: Raw = Raw()


class _Tool(Struct, rename="camel", gc=False):
    function_declarations: list[Raw] | None = None


class _Content(Struct, gc=False):
    role: str | None = None
    parts: list[Part] | Part | None = None

    def listed(self) -> list[Part]:
        return [self.parts] if isinstance(self.parts, Part) else self.parts or []


class _Grounding(Struct, rename="camel", gc=False):
    web_search_queries: list[str] | None = None


class _Candidate(Struct, rename="camel", gc=False):
    content: _Content | None = None
    finish_reason: str | None = None
    grounding_metadata: _Grounding | None = None


class _Feedback(Struct, rename="camel", gc=False):
    block_reason: str | None = None


class _Error(Struct, gc=False):
    status: str | None = None
    message: str | None = None


class _Chunk(Struct, rename="camel", gc=False):
    candidates: list[_Candidate] | None = None
    usage_metadata: UsageMetadata | None = None
    prompt_feedback: _Feedback | None = None
    model_version: str | None = None
    error: _Error | str | None = None


_REQUEST = msgspec.json.Decoder(_Request)
_TOOL = msgspec.json.Decoder(_Tool)
_DECLARATION = msgspec.json.Decoder(Call)
_CONTENT = msgspec.json.Decoder(_Content)
_CHUNK = msgspec.json.Decoder(_Chunk)
_TEXT = msgspec.json.Decoder(str)


def _add_reply(entries: list[Entry], parts: list[Part], calls: Calls) -> None:
    for part in parts:
        if call := part.function_call:
            calls[call.id or call.name] = about = call.describe()
            entries.append(Entry("call", len(call.args), *about))
        elif part.text or part.inline_data:
            kind: EntryKind = "thinking" if part.thought else "reply"
            size = part.size() - len('""')
            if entries and entries[-1].kind == kind:  # A stream sends one text as many parts.
                size += entries.pop().size
            entries.append(Entry(kind, size))


class GeminiMeter(Meter):
    def __init__(self, calls: Calls) -> None:
        super().__init__(calls)
        self._queries: set[str] = set()

    def event(self, data: bytes) -> None:
        chunk = decode(_CHUNK, data)
        self.model = (chunk.model_version or self.model).removeprefix("models/")
        if error := chunk.error:
            self.error = error if isinstance(error, str) else f"{error.status}: {error.message}"
        if (reported := chunk.usage_metadata) and (usage := reported.counts()).total:
            self.usage, self.tier = usage, reported.tier() or self.tier
        if chunk.prompt_feedback:
            self.stop_reason = chunk.prompt_feedback.block_reason or self.stop_reason
        for candidate in chunk.candidates or ():
            parts = candidate.content.listed() if candidate.content else []
            _add_reply(self.entries, parts, self.calls)
            if len(self.text) < MAX_REPLY_TEXT:
                shown = "".join(part.text for part in parts if not part.thought)
                self.text = (self.text + shown)[:MAX_REPLY_TEXT]
            if grounding := candidate.grounding_metadata:
                self._queries.update(filter(None, grounding.web_search_queries or ()))
            self.stop_reason = candidate.finish_reason or self.stop_reason
        self.started = bool(self.entries)
        self.counted_output = self.complete = bool(self.stop_reason)

    def close(self) -> None:
        if self.usage and self._queries:
            # Before Gemini 3, a prompt was billed one search however many it made.
            searches = 1 if self.model.startswith("gemini-2") else len(self._queries)
            self.usage = replace(self.usage, web_searches=searches)


class Gemini:
    name = "gemini"

    def ask(self, path: str, headers: Headers, body: bytes) -> Asked:
        request = decode(_REQUEST, body)
        model, _, method = unquote(path).rpartition("/")[2].rpartition(":")
        system = request.systemInstruction or request.system_instruction
        purpose: Purpose = ""
        # Gemini CLI streams its conversations, and none of the calls that it makes beside them.
        if headers.get("user-agent", "").startswith("GeminiCLI") and method == "generateContent":
            purpose = "compaction" if _ASKS_FOR_SUMMARY(memoryview(system)) else "background"
        return Asked(model, request.contents, system, request.tools or (), purpose=purpose)

    def opening(self, asked: Asked) -> bytes:
        parts = decode(_CONTENT, asked.items[0]).listed() if asked.items else []
        return "".join(part.text for part in parts).encode()

    def preamble(self, asked: Asked) -> list[Entry]:
        sizes: dict[str, int] = {}
        for tool in asked.tools:
            for raw in decode(_TOOL, tool).function_declarations or [tool]:
                server = mcp_server(decode(_DECLARATION, raw).describe()[0])
                sizes[server] = sizes.get(server, 0) + len(raw)
        tools = [Entry("tools", size, server) for server, size in sizes.items()]
        return [Entry("system", len(asked.system)), *tools]

    def describe(self, items: Sequence[Raw], calls: Calls, after_reply: bool) -> list[Entry]:
        entries: list[Entry] = []
        for raw in items:
            content = decode(_CONTENT, raw)
            after_reply &= content.role == "model"
            if content.role == "model":
                _add_reply([] if after_reply else entries, content.listed(), calls)
            else:
                entries += [part.as_prompt(calls) for part in content.listed()]
                if any(part.function_response for part in content.listed()):
                    calls.clear()  # One message answers all the calls of a reply.
        return entries

    def project(self, asked: Asked) -> str:
        found = _FOLDER.search(memoryview(asked.items[0])) if asked.items else None
        return decode(_TEXT, b'"%s"' % found[1]) if found else ""

    def meter(self, calls: Calls) -> Meter:
        return GeminiMeter(calls)

    def quotas(self, headers: Headers, agent: str, payer: Payer, at: int) -> list[Quota]:
        return []

    def error(self, status: int, message: str) -> bytes:
        name = _STATUSES.get(status, "INVALID_ARGUMENT")
        return msgspec.json.encode({"error": {"code": status, "message": message, "status": name}})
