"""The tool calls and results of one message, whichever API it belongs to."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import msgspec
from msgspec import Raw, Struct
from xxhash import xxh3_64_intdigest

from scrimp.core.jsonish import BAD_DATA
from scrimp.core.subjects import MAX_NAME, subject
from scrimp.core.tools import printer_in, reads_files, tool_family

_ARGUMENTS = msgspec.json.Decoder(dict[str, Any])


class Call(Struct, eq=False, gc=False):
    id: str
    tool: str
    subject: str = ""
    arguments: int = 0  # a hash
    texts: Sequence[str] = ()  # the arguments that span lines, such as a file being written
    only: str = ""  # its argument, if it has just one


class Returned(Struct, gc=False):
    id: str  # of its call, and unique within its message
    text: str  # its longest text, which is the one that may be cut
    other_size: int = 0  # of any other texts and media
    error: bool = False


class Item(Struct, gc=False):
    from_model: bool
    calls: Sequence[Call] = ()
    results: Sequence[Returned] = ()


class Items(Protocol):
    def read(self, item: Raw) -> Item: ...

    def rewrite(self, item: Raw, texts: Mapping[str, str]) -> Raw:
        """The item with new text for the results that have these ids, and nothing else changed."""


def read_item(reader: Items, item: Raw) -> Item:
    """One that is of an unknown shape must not cost the others their cuts."""
    try:
        return reader.read(item)
    except BAD_DATA:
        return Item(False)


def call_of(id: str, tool: str, arguments: bytes) -> Call:
    try:
        values = list(_ARGUMENTS.decode(arguments).values())
    except BAD_DATA:
        values = []
    texts = [value for value in values if isinstance(value, str) and "\n" in value]
    given = [value for value in values if value is not None]
    only = given[0][:MAX_NAME] if len(given) == 1 and isinstance(given[0], str) else ""
    about = subject(arguments)
    if tool_family(tool) == "shell" and not reads_files(tool, about):
        about = printer_in(arguments.decode(errors="replace")) or about
    return Call(id, tool, about, xxh3_64_intdigest(arguments), texts, only)
