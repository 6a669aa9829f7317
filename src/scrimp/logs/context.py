"""Follows what enters a conversation, in logs that write each message once and in order."""

from contextlib import suppress

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.subjects import MAX_NAME, subject
from scrimp.core.turn import Entry, Findings, Turn
from scrimp.logs.reader import MAX_WAITING
from scrimp.wire.anthropic_content import MAX_OPEN_CALLS, NO_CALL, Calls


class _Located(Struct, gc=False):
    path: str = ""


_LOCATED = msgspec.json.Decoder(_Located)


class Context(Struct, omit_defaults=True):
    waiting: list[Entry] = []  # since the last request
    calls: Calls = {}
    held: Turn | None = None  # a request whose usage was logged before its reply

    def call(self, call_id: str, tool: str, arguments: Raw) -> Entry:
        about = subject(arguments)
        with suppress(*BAD_DATA):
            about = about or decode(_LOCATED, arguments).path[:MAX_NAME]
        self.calls[call_id] = tool[:MAX_NAME], about
        if len(self.calls) > MAX_OPEN_CALLS:
            del self.calls[next(iter(self.calls))]
        return Entry("call", len(arguments), *self.calls[call_id])

    def result(self, call_id: str, size: int) -> None:
        self.waiting.append(Entry("result", size, *self.calls.pop(call_id, NO_CALL)))

    def compacted(self, summary_size: int) -> None:
        self.waiting = [Entry("reset"), Entry("summary", summary_size)]

    def hold(self, turn: Turn, found: Findings) -> None:
        if self.held:
            found.turns.append(self.held)
        self.held = turn

    def replied(self, entries: list[Entry], found: Findings) -> None:
        """A reply to no request only adds to the context."""
        self.waiting += entries
        if self.held:
            found.turns.append(replace(self.held, entries=self.waiting))
            self.held, self.waiting = None, []

    def pause(self, found: Findings) -> None:
        if self.held:
            found.turns.append(self.held)
        del self.waiting[:-MAX_WAITING]
