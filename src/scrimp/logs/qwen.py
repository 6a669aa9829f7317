"""Reads Qwen Code's chats.

Older versions write a telemetry record for each response into the chat, and the usage on a message
only repeats it. Newer ones write those to a file beside it. There the messages count, and of the
telemetry only the responses that never have a message: subagents' and side calls.
"""

from typing import Self

import msgspec
from msgspec import Raw, Struct, field
from msgspec.structs import replace

from scrimp.core.jsonish import decode
from scrimp.core.turn import Count, Entry, Findings, Purpose, Thread, Turn, Usage
from scrimp.logs.context import Context
from scrimp.logs.counts import request
from scrimp.logs.gemini_records import parts
from scrimp.logs.reader import LogReader, milliseconds, uncompressed_name
from scrimp.wire.gemini_parts import Part
from scrimp.wire.gemini_usage import UsageMetadata


class _Metadata(UsageMetadata):
    total_token_count: Count | None = None

    def counts(self) -> Usage:
        """Thoughts are extra with Google's API, and inside the output with OpenAI's."""
        usage = super().counts()
        if self.total_token_count == usage.total - usage.reasoning:
            output = usage.output - usage.reasoning
            return replace(usage, output=output, reasoning=min(usage.reasoning, output))
        return usage


class _Event(Struct, gc=False):
    name: str = field(default="", name="event.name")
    response_id: str | None = None
    model: str = ""
    prompt_id: str = ""
    subagent_name: str = ""
    timing_excluded: bool = False  # set during a compaction
    input_token_count: Count | None = None
    cached_content_token_count: Count | None = None
    output_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    total_token_count: Count | None = None

    def counts(self) -> Usage:
        return _Metadata(
            prompt_token_count=self.input_token_count,
            cached_content_token_count=self.cached_content_token_count,
            candidates_token_count=self.output_token_count,
            thoughts_token_count=self.thoughts_token_count,
            total_token_count=self.total_token_count,
        ).counts()

    def subagent(self) -> str:
        """Its prompts are named `session#subagent#round`, and the main thread's `session####n`."""
        return self.prompt_id.partition("#")[2].partition("#")[0]

    def purpose(self) -> Purpose:
        if self.timing_excluded or self.prompt_id.startswith("compress-"):
            return "compaction"
        return "background" if self.prompt_id.startswith(("side-query", "generation:")) else ""


class _Payload(Struct, rename="camel", gc=False):
    ui_event: _Event = field(default_factory=_Event)


class _Message(Struct, gc=False):
    parts: Raw = Raw()


class _Line(Struct, rename="camel", gc=False):
    uuid: str = ""
    session_id: str = ""
    timestamp: str = ""
    type: str = ""
    subtype: str = ""
    cwd: str = ""
    version: str = ""
    model: str = ""
    message: _Message = field(default_factory=_Message)
    usage_metadata: _Metadata | None = None
    system_payload: Raw = Raw()
    forked_from: Raw = Raw()


_LINE = msgspec.json.Decoder(_Line)
_PAYLOAD = msgspec.json.Decoder(_Payload)


class Reader(LogReader):
    project: str = ""
    beside_chat: bool = False  # the file holds only telemetry
    version: str = ""
    has_telemetry: bool = False  # this version writes it into the chat
    context: Context = field(default_factory=Context)

    @classmethod
    def start(cls, path: str) -> Self:
        return cls(beside_chat=uncompressed_name(path).endswith(".telemetry.json"))

    def read(self, record: bytes, found: Findings) -> None:
        line = decode(_LINE, record)
        self.project = self.project or line.cwd
        if line.type == "user" and line.version != self.version:
            self.version, self.has_telemetry = line.version, False
        if line.subtype == "ui_telemetry":
            self._telemetry(line, decode(_PAYLOAD, line.system_payload).ui_event, found)
        elif line.subtype == "chat_compression":
            self.context.compacted(len(line.system_payload))
        elif line.type == "assistant":
            usage = (line.usage_metadata or _Metadata()).counts()
            if usage.total and not self.has_telemetry:
                self.context.hold(self._turn(line, _Event(model=line.model), usage), found)
            self.context.replied([self._reply(part) for part in parts(line.message.parts)], found)
        elif line.type in ("user", "tool_result"):
            calls = self.context.calls
            self.context.waiting += [part.as_prompt(calls) for part in parts(line.message.parts)]

    def pause(self, found: Findings) -> None:
        self.context.pause(found)

    def _telemetry(self, line: _Line, event: _Event, found: Findings) -> None:
        if event.name != "qwen-code.api_response" or not (usage := event.counts()).total:
            return
        self.has_telemetry = True
        if event.subagent() or event.purpose():
            found.turns.append(self._turn(line, event, usage))
        elif not self.beside_chat:
            self.context.hold(self._turn(line, event, usage), found)

    def _turn(self, line: _Line, event: _Event, usage: Usage) -> Turn:
        at, subagent = milliseconds(line.timestamp), event.subagent()
        role = subagent and event.subagent_name
        thread = Thread("qwen", line.session_id, self.project, subagent, role)
        name = line.uuid or f"{line.session_id} {at}"
        turn = request(name, at, thread, event.model, usage, event.response_id)
        turn.copied, turn.purpose = bool(line.forked_from), event.purpose()
        return turn

    def _reply(self, part: Part) -> Entry:
        if call := part.function_call:
            return self.context.call(call.id, call.name, call.args)
        return Entry("thinking" if part.thought else "reply", part.size())
