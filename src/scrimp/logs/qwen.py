"""Reads Qwen Code's chats.

A telemetry record is written for every response, so it covers the subagents, retries and background
calls that have no message. The usage on a message repeats it, and counts only if there is none.
"""

import msgspec
from msgspec import Raw, Struct, field
from msgspec.structs import replace

from scrimp.core.jsonish import decode
from scrimp.core.turn import Count, Entry, Findings, Thread, Turn, Usage
from scrimp.logs.context import Context
from scrimp.logs.counts import request
from scrimp.logs.gemini_records import parts
from scrimp.logs.reader import LogReader, milliseconds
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
    model: str = ""
    message: _Message = field(default_factory=_Message)
    usage_metadata: _Metadata | None = None
    system_payload: Raw = Raw()
    forked_from: Raw = Raw()


_LINE = msgspec.json.Decoder(_Line)
_PAYLOAD = msgspec.json.Decoder(_Payload)


class Reader(LogReader):
    project: str = ""
    has_telemetry: bool = False
    context: Context = field(default_factory=Context)

    def read(self, record: bytes, found: Findings) -> None:
        line = decode(_LINE, record)
        self.project = self.project or line.cwd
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
        if event.subagent():
            found.turns.append(self._turn(line, event, usage))
        else:
            self.context.hold(self._turn(line, event, usage), found)

    def _turn(self, line: _Line, event: _Event, usage: Usage) -> Turn:
        at = milliseconds(line.timestamp)
        thread = Thread(
            "qwen", line.session_id, self.project, event.subagent(), event.subagent_name
        )
        name = line.uuid or f"{line.session_id} {at}"
        turn = request(name, at, thread, event.model, usage, event.response_id)
        turn.copied = bool(line.forked_from)
        return turn

    def _reply(self, part: Part) -> Entry:
        if call := part.function_call:
            return self.context.call(call.id, call.name, call.args)
        return Entry("thinking" if part.thought else "reply", part.size())
