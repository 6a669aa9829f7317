"""The records of a Gemini CLI chat, reduced to the fields that scrimp reads."""

from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.turn import Count, Usage
from scrimp.wire.gemini_parts import Call, Part


class Tokens(Struct, gc=False):
    input: Count | None = None
    output: Count | None = None
    cached: Count | None = None
    thoughts: Count | None = None
    tool: Count | None = None
    total: Count | None = None

    def counts(self) -> Usage:
        """Thoughts and tool prompts are extra. The cache is inside the input if the sums allow."""
        prompt, output, cached, thoughts, tool, total = (
            count or 0 for count in msgspec.structs.astuple(self)
        )
        outside = cached > prompt or total == prompt + cached + tool + output + thoughts
        fresh = prompt if outside else prompt - cached
        return Usage(fresh + tool, 0, cached, output + thoughts, 0, thoughts)


class Record(Struct, rename="camel", gc=False):
    """A header, a message, an edit, or the whole of an older chat."""

    session_id: str | None = None
    kind: Raw = Raw()
    messages: list[Raw] | None = None
    changes: Record | None = msgspec.field(default=None, name="$set")
    id: str | int | None = None
    type: str = ""
    timestamp: str = ""
    model: str | None = None
    tokens: Tokens | None = None
    content: Raw = Raw()
    thoughts: Raw = Raw()
    tool_calls: Raw = Raw()


_RECORD = msgspec.json.Decoder(Record)
_ANY = msgspec.json.Decoder(dict[str, object])
_PARTS = msgspec.json.Decoder(str | Part | list[Part | str] | None)
_CALLS = msgspec.json.Decoder(list[Call])


def parse(record: bytes | Raw) -> Record:
    try:
        return decode(_RECORD, record)
    except msgspec.ValidationError:
        fields = decode(_ANY, record)
        if fields.get("type") == "gemini" or "messages" in fields:
            raise
        return Record()


def parts(content: Raw) -> list[Part]:
    """Content of an unknown shape has no parts, and its message is still billed."""
    with suppress(*BAD_DATA):
        if content and (found := decode(_PARTS, content)):
            listed = found if isinstance(found, list) else [found]
            return [Part(part) if isinstance(part, str) else part for part in listed]
    return []


def calls(listed: Raw) -> list[Call]:
    with suppress(*BAD_DATA):
        return decode(_CALLS, listed) if listed else []
    return []
