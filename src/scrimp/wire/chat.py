"""OpenAI's Chat Completions API, which most gateways and local models speak too."""

from collections.abc import Sequence

import msgspec
from msgspec import Raw, Struct

from scrimp.core.jsonish import decode
from scrimp.core.subjects import MAX_NAME, subject
from scrimp.core.turn import Count, Entry, EntryKind
from scrimp.wire.anthropic_content import NO_CALL, Calls
from scrimp.wire.api import MAX_REPLY_TEXT, Asked, Headers, Meter
from scrimp.wire.openai import ApiUsage, Details, OpenAi, Problem, split_system, tier_of
from scrimp.wire.responses_items import Part, part_size

_KINDS: dict[str, EntryKind] = {"user": "user", "tool": "result", "function": "result"}


class _Request(Struct, gc=False):
    messages: list[Raw]
    model: str = ""
    tools: list[Raw] | None = None


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: str | None = None
    input: str | None = None  # a custom tool's


class _Call(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    custom: _Function | None = None


class _Message(Struct, gc=False):
    """A whole message, or a piece of a streamed one."""

    role: str | None = None
    content: str | list[Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None

    def size(self) -> int:
        content = self.content or self.refusal or ""
        if isinstance(content, str):
            return len(msgspec.json.encode(content)) - len('""')
        return sum(map(part_size, content))


class _Choice(Struct, gc=False):
    index: int | None = None
    delta: _Message | None = None
    message: _Message | None = None
    finish_reason: str | None = None


class _Usage(
    ApiUsage,
    rename=lambda name: name.replace("input", "prompt").replace("output", "completion"),
    gc=False,
):
    input_tokens: Count | None = None
    input_tokens_details: Details | None = None
    output_tokens: Count | None = None
    output_tokens_details: Details | None = None


class _Chunk(Struct, gc=False):
    model: str | None = None
    service_tier: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Problem | str | None = None


_REQUEST = msgspec.json.Decoder(_Request)
_MESSAGE = msgspec.json.Decoder(_Message)
_CHUNK = msgspec.json.Decoder(_Chunk)


class _OpenCall(Struct, gc=False):
    id: str
    name: str = ""
    arguments: list[str] = []


class _Reply:
    """Puts an assistant's message together from its pieces."""

    def __init__(self) -> None:
        self._shown = self._thought = 0
        self._made: list[_OpenCall] = []
        self._open: dict[tuple[int | None, int | None], _OpenCall] = {}

    def __bool__(self) -> bool:
        return bool(self._shown or self._thought or self._made)

    def add(self, piece: _Message, choice: int | None = None) -> None:
        self._shown += piece.size()
        self._thought += len(piece.reasoning_content or piece.reasoning or "")
        for call in piece.tool_calls or ():
            made = self._open.get((choice, call.index))
            if made is None or (call.id and call.id != made.id):  # Some hosts number no calls.
                made = self._open[choice, call.index] = _OpenCall(call.id or "")
                self._made.append(made)
            if function := call.function or call.custom:
                made.name = function.name or made.name
                made.arguments.append(function.arguments or function.input or "")

    def entries(self, calls: Calls) -> list[Entry]:
        sized = Entry("thinking", self._thought), Entry("reply", self._shown)
        entries = [entry for entry in sized if entry.size]
        for made in self._made:
            arguments = "".join(made.arguments).encode()
            calls[made.id] = about = made.name[:MAX_NAME], subject(arguments)
            entries.append(Entry("call", len(arguments), *about))
        return entries


class ChatMeter(Meter):
    def __init__(self, calls: Calls) -> None:
        super().__init__(calls)
        self._reply = _Reply()
        self._audio = False

    def event(self, data: bytes) -> None:
        chunk = decode(_CHUNK, data)
        self.model = chunk.model or self.model
        if chunk.service_tier:
            self.tier = tier_of(chunk.service_tier)
        if chunk.error:
            self.error = str(chunk.error)
        if chunk.usage and (usage := chunk.usage.counts()).total:
            self.usage = usage
            details = chunk.usage.input_tokens_details, chunk.usage.output_tokens_details
            self._audio = any(each and each.audio_tokens for each in details)
        for choice in chunk.choices or ():
            if piece := choice.delta or choice.message:
                self._reply.add(piece, choice.index)
                if isinstance(piece.content, str) and len(self.text) < MAX_REPLY_TEXT:
                    self.text = (self.text + piece.content)[:MAX_REPLY_TEXT]
            self.stop_reason = choice.finish_reason or self.stop_reason
            self.complete |= bool(choice.finish_reason or choice.message)
        self.started = bool(self._reply)

    def close(self) -> None:
        self.entries, self.counted_output = self._reply.entries(self.calls), self.complete
        if self._audio:  # It costs many times what its tokens would as text.
            self.tier = f"{self.tier}+audio".lstrip("+")


class Chat(OpenAi):
    name = "chat"

    def ask(self, path: str, headers: Headers, body: bytes) -> Asked:
        request = decode(_REQUEST, body)
        system, items = split_system(request.messages)
        return Asked(request.model, items, system, request.tools or ())

    def describe(self, items: Sequence[Raw], calls: Calls, after_reply: bool) -> list[Entry]:
        entries: list[Entry] = []
        for raw in items:
            message = decode(_MESSAGE, raw)
            after_reply &= message.role == "assistant"
            if message.role == "assistant":
                (reply := _Reply()).add(message)
                described = reply.entries(calls)
                entries += [] if after_reply else described
            else:
                about = calls.pop(message.tool_call_id or "", NO_CALL)
                kind = _KINDS.get(message.role or "", "notice")
                entries.append(Entry(kind, message.size(), *about))
        return entries

    def project(self, asked: Asked) -> str:
        return ""

    def meter(self, calls: Calls) -> Meter:
        return ChatMeter(calls)
