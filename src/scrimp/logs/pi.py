"""Reads pi's sessions. A fork copies its parent's entries, with their ids and times."""

from contextlib import suppress

import msgspec
from msgspec import Raw, Struct, field

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.subjects import MEDIA_SIZE
from scrimp.core.turn import Count, Entry, EntryKind, Findings, Thread, Turn, Usage
from scrimp.logs.context import Context
from scrimp.logs.counts import request, summed
from scrimp.logs.reader import LogReader, milliseconds


class _Usage(Struct, rename="camel", gc=False):
    input: Count | None = None
    cache_write: Count | None = None
    cache_read: Count | None = None
    output: Count | None = None
    cache_write_long: Count | None = field(default=None, name="cacheWrite1h")
    reasoning: Count | None = None

    def counts(self) -> Usage:
        return Usage(*(count or 0 for count in msgspec.structs.astuple(self)))


class _Block(Struct, gc=False):
    type: str = ""
    id: str = ""
    name: str = ""
    text: Raw = Raw()
    thinking: Raw = Raw()
    arguments: Raw = Raw()

    def size(self) -> int:
        return MEDIA_SIZE if self.type == "image" else len(self.text)


class _Message(Struct, rename="camel", gc=False):
    role: str = ""
    content: Raw = Raw()
    model: str = ""
    usage: _Usage | None = None
    response_id: str | None = None
    response_model: str | None = None  # where a router or a fallback chose another
    tool_call_id: str = ""


class _Line(Struct, rename="camel", gc=False):
    type: str = ""
    id: str = ""
    timestamp: str = ""
    cwd: str = ""
    model: str = ""
    model_id: str = ""
    summary: Raw = Raw()
    usage: _Usage | None = None
    message: _Message = field(default_factory=_Message)


_LINE = msgspec.json.Decoder(_Line)
_BLOCKS = msgspec.json.Decoder(list[_Block])


class Reader(LogReader):
    thread: Thread = Thread("pi", "")
    started: int = 0
    model: str = ""
    context: Context = field(default_factory=Context)

    def read(self, record: bytes, found: Findings) -> None:
        line = decode(_LINE, record)
        message = line.message
        self.model = message.response_model or message.model or line.model_id or self.model
        if line.type == "session":
            self.thread, self.started = (
                Thread("pi", line.id, line.cwd),
                milliseconds(line.timestamp),
            )
        elif message.role == "assistant":
            self.context.held = self._turn(line)
            self.context.replied([self._entry(b, "reply") for b in _blocks(message)], found)
        elif turn := self._turn(line):  # a summary, a cache refresh, or a tool's own model calls
            turn.purpose = "compaction" if line.type == "compaction" else "background"
            found.turns.append(turn)
        if message.role == "user":
            self.context.waiting += [self._entry(block, "user") for block in _blocks(message)]
        elif message.role == "toolResult":
            self.context.result(message.tool_call_id, sum(b.size() for b in _blocks(message)))
        elif line.type == "compaction":
            self.context.compacted(len(line.summary))

    def pause(self, found: Findings) -> None:
        self.context.pause(found)

    def _turn(self, line: _Line) -> Turn | None:
        logged = line.usage or line.message.usage
        if not logged or not (usage := logged.counts()).total:
            return None
        at, model = milliseconds(line.timestamp), line.model or self.model
        # Not the entry's id, which the oldest files gain only when pi next opens them.
        name = f"{at} {usage.prompt} {usage.output}"
        if line.message.role == "toolResult":
            turn = summed(name, at, self.thread, model, usage)
        else:
            turn = request(name, at, self.thread, model, usage, line.message.response_id)
        turn.copied = at < self.started
        return turn

    def _entry(self, block: _Block, kind: EntryKind) -> Entry:
        if block.type == "toolCall":
            return self.context.call(block.id, block.name, block.arguments)
        return (
            Entry("thinking", len(block.thinking)) if block.thinking else Entry(kind, block.size())
        )


def _blocks(message: _Message) -> list[_Block]:
    with suppress(*BAD_DATA):
        return decode(_BLOCKS, message.content)
    return [_Block(text=message.content)]
