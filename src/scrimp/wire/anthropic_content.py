"""Sizes and names of Anthropic content blocks, which Claude Code's logs hold too."""

import msgspec
from msgspec import Raw, Struct

from scrimp.core.jsonish import decode
from scrimp.core.subjects import MAX_NAME, MEDIA_SIZE, mcp_server, subject
from scrimp.core.turn import Entry, EntryKind

#: The name and subject of each call that has no result yet, by its id.
Calls = dict[str, tuple[str, str]]

MAX_OPEN_CALLS = 200
NO_CALL = ("", "")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_DATA = b'"data":"'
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


class _Tool(Struct, gc=False):
    name: str = ""
    defer_loading: bool | None = None


_TOOL = msgspec.json.Decoder(_Tool)


def add_entries(entries: list[Entry], content: Content, calls: Calls, kind: EntryKind) -> None:
    """Describe one message, whose plain text is of this `kind`."""
    if not isinstance(content, list):
        if content:
            entries.append(Entry(kind, len(content)))
        return
    for block in content:
        if not isinstance(block, Block):
            entries.append(Entry(kind, len(block)))
        elif (of := block.type) == "text":
            entries.append(Entry(kind, len(block.text)))
        elif of in _CALLS:
            tool, about = (block.name or "")[:MAX_NAME], subject(block.input)
            calls[block.id or ""] = tool, about
            entries.append(Entry("call", len(block.input), tool, about))
            if len(calls) > MAX_OPEN_CALLS:
                del calls[next(iter(calls))]
        elif of == "thinking":
            # Thinking may be summarised or left out, and then its signature holds it, in base64.
            shown, sealed = len(block.thinking), len(block.signature) * 3 // 4
            entries.append(Entry("thinking", shown if shown > sealed else sealed))
        elif of.endswith("tool_result"):
            tool, about = calls.pop(block.tool_use_id or "", NO_CALL)
            size = result_size(bytes(block.content), 0, len(block.content))
            entries.append(Entry("result", size, tool, about))
        elif of in _MEDIA:
            entries.append(Entry(kind, MEDIA_SIZE))


def result_size(json: bytes | bytearray, start: int, end: int) -> int:
    """The size of the tool result in this part of some JSON, with media counted as text."""
    size = end - start
    if size and json[start] in b"[":
        while (key := json.find(_DATA, start, end)) > 0:
            data = key + len(_DATA)
            start = json.index(b'"', data, end)
            size -= max(0, start - data - MEDIA_SIZE)
    return size


def preamble(system: Raw, tools: list[Raw]) -> list[Entry]:
    """The system prompt, and the tool definitions by server, and each deferred one by itself."""
    sizes: dict[str, int] = {}
    entries = [Entry("system", len(system))]
    for raw in tools:
        tool = decode(_TOOL, raw)
        if tool.defer_loading:
            entries.append(Entry("deferred", len(raw), tool.name[:MAX_NAME]))
        else:
            server = mcp_server(tool.name)
            sizes[server] = sizes.get(server, 0) + len(raw)
    return entries + [Entry("tools", size, server) for server, size in sizes.items()]
