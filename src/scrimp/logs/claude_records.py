"""The records of a Claude Code transcript, reduced to the fields that scrimp reads."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from scrimp.core.jsonish import decode
from scrimp.core.turn import Usage
from scrimp.logs.lines import LONG_LINE, Block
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
    content: Raw = Raw()  # older versions keep only these two, and nothing `rendered`
    prompt: Raw = Raw()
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
    entrypoint: str | None = None
    cwd: str | None = None
    session_id: str | None = None
    request_session_id: str | None = None  # set on a fork's copies
    forked_from: object = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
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
ToolResult = tuple[str, int]

_NEAR = 400
_COPY = b',"toolUseResult":'
_RESULT_HEAD = re.compile(
    rb'\{[^{]*+\{"role":"user","content":\[\{(?:"tool_use_id":"([^"]++)","type":"tool_result"'
    rb'|"type":"tool_result","tool_use_id":"([^"]++)"),"content":'
).match


def parse_lines(block: Block) -> list[Record | ToolResult | bytes]:
    return block.decoded(_RECORD.decode, _long_result)


def _long_result(line: bytes | bytearray, first: int, last: int) -> ToolResult | None:
    """Lines that hold a tool's result are most of a transcript, and are measured without decoding.

    They hold it twice, the second time under a key that comes after the message: soon if the
    result is a mere receipt, and else seldom much before the middle. Quotes inside strings are
    escaped, so text cannot pass for that key.
    """
    if (head := _RESULT_HEAD(line, first, last)) is None or not line.endswith(
        (b"}\n", b"}\r\n", b"}"), first, last
    ):
        return None
    start = head.end()
    if (copy := line.find(_COPY, start, start + _NEAR)) < 0 or copy >= last:
        middle = (start + last) // 2 - _NEAR
        if (copy := line.find(_COPY, middle, last)) < 0:
            copy = line.find(_COPY, start, last)
    if copy < 0 or (end := line.rfind(b"}]}", start, copy)) < 0:
        return None
    if line[end - 1] not in b'"]':
        end = line.rfind(b',"is_error":', start, end)
    return ((head[1] or head[2]).decode(), result_size(line, start, end)) if end > 0 else None


def parse(line: bytes) -> Record | ToolResult:
    """Decodes all of the line, which may be cut short."""
    try:
        record = decode(_RECORD, line)
    except msgspec.ValidationError:
        # Other kinds of record come and go, and may use the same field names for other things.
        if decode(_KIND, line).type in _BILLING_KINDS:
            raise
        return Record()
    return (len(line) > LONG_LINE and _long_result(line, 0, len(line))) or record
