"""The records of a Claude Code transcript, reduced to the fields that scrimp reads."""

from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.turn import Usage
from scrimp.wire.anthropic_usage import ApiUsage, Message

_Sum = Annotated[int, Meta(ge=0, le=10**10)]


class ModelTotal(Struct, rename="camel", gc=False):
    input_tokens: _Sum = 0
    cache_creation_input_tokens: _Sum = 0
    cache_read_input_tokens: _Sum = 0
    output_tokens: _Sum = 0
    long_writes: _Sum = msgspec.field(default=0, name="cacheCreationEphemeral1hInputTokens")
    thinking_tokens: _Sum = 0
    web_search_requests: _Sum = 0

    def counts(self) -> Usage:
        return Usage(*msgspec.structs.astuple(self))


class Sent(Struct, gc=False):
    model: str = ""


class Came(Struct, rename="camel", gc=False):
    request_id: str | None = None
    usage: ApiUsage | None = None


class Instructions(Struct, gc=False):
    path: str = ""
    content: Raw = Raw()


class Attachment(Struct, gc=False):
    type: str = ""
    files: Raw = Raw()
    source: Raw = Raw()
    sent: Sent | None = None  # a `model_call` is two records: what was sent, and what came back
    came: Came | None = None


class Shape(Struct, gc=False):
    system: Raw = Raw()
    tools: list[Raw] = []


class Record(Struct, rename="camel", gc=False):
    type: str = ""
    message: Message | None = None
    timestamp: str = ""
    session_id: str | None = None
    cwd: str | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    request_id: str | None = None
    request_session_id: str | None = None  # set on a fork's copies
    forked_from: Raw = Raw()
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    source_call: str | None = msgspec.field(default=None, name="sourceToolUseID")
    subtype: str | None = None
    attachment: Attachment | None = None
    rendered: Raw = Raw()
    shape: Shape | None = None
    provider: str | None = None
    credential: str | None = None
    start_time: Annotated[int, Meta(ge=0, le=2**53)] = 0
    model_usage: dict[str, ModelTotal] | None = None


class _Kind(Struct, gc=False):
    type: str = ""


_RECORD = msgspec.json.Decoder(Record)
_KIND = msgspec.json.Decoder(_Kind)
_BILLING_KINDS = ("assistant", "cost-state")


def parse(line: bytes) -> Record:
    # Half of a transcript's bytes are each tool result's second copy, which follows the message.
    # Quotes inside strings are escaped, so this is a key; and if the line parses when it is closed
    # there, a top-level one.
    if len(line) > 3000 and line[-1] == 10 and (cut := line.find(b',"toolUseResult":')) > 0:
        try:
            record = _RECORD.decode(line[:cut] + b"}")
            if record.message and record.type == "user":
                return record
        except BAD_DATA:
            pass
    try:
        return decode(_RECORD, line)
    except msgspec.ValidationError:
        # Other kinds of record come and go, and may use the same field names for other things.
        if decode(_KIND, line).type in _BILLING_KINDS:
            raise
        return Record()
