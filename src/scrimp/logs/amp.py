"""Reads the threads that Amp keeps on this machine.

A reply holds its counts, and the thread's ledger its time. A fork copies only the replies.
"""

from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Raw, Struct, field

from scrimp.core.jsonish import decode
from scrimp.core.turn import Count, Findings, Thread, Usage
from scrimp.logs.counts import Moment, request, summed
from scrimp.logs.documents import BadMessages, DocumentReader
from scrimp.logs.reader import milliseconds


class _Usage(Struct, rename="camel", gc=False):
    model: str = ""
    input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    output_tokens: Count | None = None

    def counts(self) -> Usage:
        """For other models than Claude, Amp calls all uncached input a cache write."""
        fresh, write, read, output = (n or 0 for n in msgspec.structs.astuple(self)[1:])
        if "claude" in self.model:
            return Usage(fresh, write, read, output)
        return Usage(fresh + write, 0, read, output)


class _Meta(Struct, rename="camel", gc=False):
    sent_at: Moment | None = None


class _Message(Struct, rename="camel", gc=False):
    message_id: int | str | None = None
    meta: _Meta = field(default_factory=_Meta)
    usage: _Usage | None = None


class _Tokens(Struct, gc=False):
    input: Count = 0
    output: Count = 0


class _Event(Struct, rename="camel", gc=False):
    timestamp: str
    id: str = ""
    model: str = ""
    operation_type: str = "inference"
    to_message_id: int | str | None = None
    subagent_thread: str | None = field(default=None, name="subagentThreadID")
    tokens: _Tokens = field(default_factory=_Tokens)


class _Ledger(Struct):
    events: list[Raw] = []


class _Tree(Struct):
    uri: str = ""


class _Initial(Struct):
    trees: list[_Tree] = []


class _Environment(Struct):
    initial: _Initial = field(default_factory=_Initial)


class _Thread(Struct, rename="camel"):
    id: str
    created: Moment
    main: str | None = field(default=None, name="mainThreadID")
    fork_point_index: int = -1
    env: _Environment = field(default_factory=_Environment)
    messages: list[Raw] = []
    usage_ledger: _Ledger = field(default_factory=_Ledger)

    def project(self) -> str:
        trees = self.env.initial.trees
        path = unquote(urlsplit(trees[0].uri).path) if trees else ""
        return path[1:] if path[2:3] == ":" else path  # Windows has `/c:/`.


_THREAD = msgspec.json.Decoder(_Thread)
_EVENT = msgspec.json.Decoder(_Event)
_MESSAGE = msgspec.json.Decoder(_Message)


class Reader(DocumentReader):
    def read(self, record: bytes, found: Findings) -> None:
        log = decode(_THREAD, record)
        thread = Thread("amp", log.main or log.id, log.project(), log.id if log.main else "")
        bad, times, prompted = BadMessages(), {}, 0
        for raw in log.usage_ledger.events:
            with bad:
                event = decode(_EVENT, raw)
                at = milliseconds(event.timestamp)
                usage = Usage(event.tokens.input, output=event.tokens.output)
                if event.operation_type == "inference":
                    times[event.to_message_id] = at
                elif usage.total and not event.subagent_thread:
                    found.turns.append(summed(f"{event.id} {at}", at, thread, event.model, usage))
        for index, raw in enumerate(log.messages):
            with bad:
                message = decode(_MESSAGE, raw)
                prompted = message.meta.sent_at or prompted
                if message.usage and (usage := message.usage.counts()).total:
                    at = times.get(message.message_id) or prompted or log.created
                    name = f"{prompted or log.id} {index} {usage.prompt}"  # An edit reuses indexes.
                    turn = request(name, at, thread, message.usage.model, usage)
                    turn.copied = index <= log.fork_point_index
                    found.turns.append(turn)
        bad.report()
