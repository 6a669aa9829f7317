"""Sizes and names of Anthropic content blocks, which Claude Code's logs hold too."""

import msgspec
from msgspec import Raw, Struct

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.subjects import MAX_NAME, MEDIA_SIZE, mcp_server, subject
from scrimp.core.turn import Entry, EntryKind

#: The name and subject of each call that has no result yet, by its id.
Calls = dict[str, tuple[str, str]]

MAX_OPEN_CALLS = 200
_MEDIA = ("image", "document")


class Trigger(Struct, gc=False):
    category: str | None = None


class Block(Struct, gc=False):
    type: str = ""
    id: str | None = None
    name: str | None = None
    tool_use_id: str | None = None
    text: Raw = Raw()
    thinking: Raw = Raw()
    signature: Raw = Raw()
    content: Raw = Raw()
    input: Raw = Raw()
    trigger: Trigger | str | None = None  # why a model handed over to its fallback


Content = str | list[Block | str] | None


class _Part(Struct, gc=False):
    type: str = ""
    source: Raw = Raw()


class _Tool(Struct, gc=False):
    name: str = ""
    defer_loading: bool | None = None


_PARTS = msgspec.json.Decoder(list[_Part])
_TOOL = msgspec.json.Decoder(_Tool)


def add_entries(
    entries: list[Entry], content: Content, calls: Calls, kind: EntryKind, name: str = ""
) -> None:
    """Describe one message, whose plain text is of this `kind` and `name`."""
    if isinstance(content, str):
        entries.append(Entry(kind, len(content), name))
        return
    for block in content or ():
        if isinstance(block, str):
            entries.append(Entry(kind, len(block), name))
        elif (of := block.type) == "text":
            entries.append(Entry(kind, len(block.text), name))
        elif of.endswith("tool_use"):
            call = (block.name or "")[:MAX_NAME], subject(block.input)
            if len(calls) >= MAX_OPEN_CALLS:
                del calls[next(iter(calls))]
            calls[block.id or ""] = call
            entries.append(Entry("call", len(block.input), *call))
        elif of.endswith("tool_result"):
            call = calls.pop(block.tool_use_id or "", ("", ""))
            entries.append(Entry("result", _result_size(block.content), *call))
        elif of.endswith("thinking"):
            # Thinking may be summarised or left out, and then its signature holds it, in base64.
            size = max(len(block.thinking), len(block.signature) * 3 // 4)
            entries.append(Entry("thinking", size))
        elif of in _MEDIA:
            entries.append(Entry(kind, MEDIA_SIZE, name))


def _result_size(content: Raw) -> int:
    size = len(content)
    if size < MEDIA_SIZE or memoryview(content)[0] != ord("["):
        return size
    try:
        parts = decode(_PARTS, content)
    except BAD_DATA:
        return size
    return size + sum(MEDIA_SIZE - len(part.source) for part in parts if part.type in _MEDIA)


def preamble(system: Raw, tools: list[Raw]) -> list[Entry]:
    """The system prompt, and the tool definitions by server. A deferred tool is not sent."""
    sizes: dict[str, int] = {}
    for raw in tools:
        tool = decode(_TOOL, raw)
        if not tool.defer_loading:
            server = mcp_server(tool.name)
            sizes[server] = sizes.get(server, 0) + len(raw)
    return [Entry("system", len(system)), *(Entry("tools", n, name) for name, n in sizes.items())]
