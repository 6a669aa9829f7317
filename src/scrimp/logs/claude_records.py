"""The records of a Claude Code transcript, reduced to the fields that scrimp reads."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from scrimp.core.jsonish import decode
from scrimp.core.turn import Usage
from scrimp.wire.anthropic_content import result_size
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
    # In the order in which they are written, which msgspec decodes fastest.
    is_sidechain: bool | None = None
    agent_id: str | None = None
    type: str = ""
    message: Message | None = None
    request_id: str | None = None
    timestamp: str = ""
    cwd: str | None = None
    session_id: str | None = None
    request_session_id: str | None = None  # set on a fork's copies
    forked_from: object = None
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

#: The id of a call, and the size of its result.
ToolResult = tuple[bytes, int]

_LONG_LINE = 2000
_CLOSING = len("}]}")
_RESULT_HEAD = re.compile(
    rb'\{[^{]*+\{"role":"user","content":\[\{(?:"tool_use_id":"([\w-]++)","type":"tool_result"'
    rb'|"type":"tool_result","tool_use_id":"([\w-]++)"),"content":'
).match


def parse_lines(block: bytes, end: int) -> list[Record | ToolResult]:
    """Decoding a block and then reading it is a quarter faster than alternating.

    Lines that hold one tool's result are most of a transcript, and are measured without decoding.
    They hold it twice, the second time under a key that follows the message; quotes inside strings
    are escaped, so text cannot pass for that key.
    """
    records: list[Record | ToolResult] = []
    view, find, decode_line, start = memoryview(block), block.find, _RECORD.decode, 0
    while start < end:
        stop = find(b"\n", start)
        if (
            stop - start > _LONG_LINE
            and (head := _RESULT_HEAD(block, start, stop))
            and (copy := find(b',"toolUseResult":', content := head.end(), stop)) > 0
        ):
            records.append((head[1] or head[2], result_size(block, content, copy - _CLOSING)))
        else:
            records.append(decode_line(view[start:stop]))
        start = stop + 1
    return records


def parse(line: bytes) -> Record:
    try:
        return decode(_RECORD, line)
    except msgspec.ValidationError:
        # Other kinds of record come and go, and may use the same field names for other things.
        if decode(_KIND, line).type in _BILLING_KINDS:
            raise
        return Record()
