"""Sizes and names of the Responses API's items, which Codex's logs hold too."""

import re
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.subjects import MAX_NAME, MEDIA_SIZE, mcp_server, subject
from scrimp.core.turn import Entry
from scrimp.wire.anthropic_content import MAX_OPEN_CALLS, Calls

SCRIPT_TOOLS = ("exec", "wait")
_MEDIA = ("input_image", "input_file", "input_audio", "image_url", "file")
_HEAD_BYTES = 2 * MAX_NAME
_PATCHED = re.compile(r"\*\*\* (?:Add|Update|Delete) File: (.+?)\\n").search
_INJECTED = re.compile(
    r'"(?:(?P<rules># AGENTS\.md instructions(?: for (?P<folder>.+?)\\n\\n<)?|<user_instructions>)'
    r"|<skill>\\n<name>(?P<skill>[\w.:-]+)<"
    r"|(?P<summary>Another language model started to solve)"
    r"|<(?P<tag>[a-z]+[_ ][a-z_ ]+)>)"
).match


class Part(Struct, gc=False):
    type: str = ""
    text: Raw = Raw()
    encrypted_content: Raw = Raw()


class Labels(Struct, gc=False):
    content_item_kinds: list[str] | None = None


class _ToolUpdate(Struct, gc=False):
    add: list[Raw] | None = None
    replace: list[Raw] | None = None


class Item(Struct, gc=False):
    type: str = ""
    role: str | None = None
    content: list[Part] | str | None = None
    labels: Labels | None = msgspec.field(
        default=None, name="internal_chat_message_metadata_passthrough"
    )
    summary: Raw = Raw()
    encrypted_content: Raw = Raw()
    call_id: str | None = None
    namespace: str | None = None
    name: str | None = None
    arguments: Raw = Raw()
    input: Raw = Raw()
    action: Raw = Raw()
    output: Raw = Raw()
    tools: list[Raw] | _ToolUpdate | None = None

    def tool_sizes(self) -> dict[str, int]:
        tools = self.tools
        return by_server(tools.add or tools.replace if isinstance(tools, _ToolUpdate) else tools)

    def parts(self) -> list[Part]:
        if isinstance(self.content, str):
            return [Part(text=Raw(msgspec.json.encode(self.content)))]
        return self.content or []


class _Tool(Struct, gc=False):
    name: str = ""
    function: _Tool | None = None  # as Chat Completions nests it


_TOOL = msgspec.json.Decoder(_Tool)
_TEXT = msgspec.json.Decoder(str)
_ITEM = msgspec.json.Decoder(Item)
_PARTS = msgspec.json.Decoder(list[Part])


def item_of(raw: Raw) -> Item:
    return decode(_ITEM, raw)


class Items(Struct, omit_defaults=True, gc=False):
    """Describes items in the order that they enter the context."""

    waiting: list[Entry] = []  # what no request has taken yet
    calls: Calls = {}
    nested: list[Entry] = []  # the results of the calls that the running script has made

    def system(self, size: int) -> None:
        """Some versions log the system prompt twice: in the file's header, and as a message."""
        self.waiting = [entry for entry in self.waiting if entry.kind != "system"]
        self.waiting.append(Entry("system", size))

    def add(self, item: Item) -> None:
        kind = item.type
        if kind == "message" or (item.role and not kind):
            self._message(item)
        elif kind == "reasoning":
            size = max(len(item.summary), _hidden_size(item.encrypted_content))
            self.waiting.append(Entry("thinking", size))
        elif kind.endswith("_call"):
            self._call(item)
        elif kind in ("additional_tools", "configuration_update"):
            self.waiting += [Entry("tools", n, name) for name, n in item.tool_sizes().items()]
        elif kind == "tool_search_output":
            self.waiting += [
                Entry("tools", n, name) if name else Entry("result", n, "tool_search")
                for name, n in item.tool_sizes().items()
            ]
        elif kind.endswith("_output"):
            self._result(item)
        elif kind == "agent_message":
            size = sum(map(part_size, item.parts()))
            self.waiting.append(Entry("result", size, "spawn_agent"))
        elif kind in ("compaction", "compaction_summary"):
            self.waiting.append(Entry("summary", _hidden_size(item.encrypted_content)))

    def _message(self, item: Item) -> None:
        if item.role == "assistant":
            self.waiting += [Entry("reply", part_size(part)) for part in item.parts()]
        elif item.labels and item.labels.content_item_kinds == ["model.base_instructions"]:
            self.system(sum(map(part_size, item.parts())))
        else:
            self.waiting += [_prompt(part, item.role == "user") for part in item.parts()]

    def _call(self, item: Item) -> None:
        name, about = item.name or item.type.removesuffix("_call"), ""
        if item.namespace and mcp_server(item.namespace):
            name = f"{item.namespace.removesuffix('__')}__{name}"
        arguments = item.arguments or item.input or item.action
        if name == "apply_patch":
            about = found[1] if (found := _PATCHED(_head(arguments))) else ""
        elif item.type == "function_call":
            with suppress(*BAD_DATA):
                about = subject(decode(_TEXT, arguments).encode())
        elif item.type == "local_shell_call":
            about = subject(arguments)
        call = name[:MAX_NAME], about[:MAX_NAME]
        if len(self.calls) >= MAX_OPEN_CALLS:
            del self.calls[next(iter(self.calls))]
        self.calls[item.call_id or ""] = call
        self.waiting.append(Entry("call", len(arguments), *call))

    def _result(self, item: Item) -> None:
        size, call = len(item.output), self.calls.pop(item.call_id or "", ("", ""))
        if size > MEDIA_SIZE and memoryview(item.output)[0] == ord("["):
            with suppress(*BAD_DATA):
                size = sum(map(part_size, decode(_PARTS, item.output)))
        if call[0] not in SCRIPT_TOOLS or not self.nested:
            self.waiting.append(Entry("result", size, *call))
            return
        # A script prints what it likes, so its calls share its output by the sizes of their own.
        weight = sum(entry.size for entry in self.nested)
        for entry in self.nested:
            share = size * entry.size // weight
            size, weight = size - share, weight - entry.size
            self.waiting.append(Entry("result", share, entry.name, entry.detail))
        self.nested = []


def _head(text: Raw) -> str:
    return bytes(memoryview(text)[:_HEAD_BYTES]).decode(errors="replace")


def _hidden_size(base64: Raw) -> int:
    return len(base64) * 3 // 4


def part_size(part: Part) -> int:
    if part.type in _MEDIA:
        return MEDIA_SIZE
    return len(part.text) + _hidden_size(part.encrypted_content)


def _prompt(part: Part, from_user: bool) -> Entry:
    """Codex sends its own text in the user's role too, and marks it by how it starts."""
    size, found = part_size(part), _INJECTED(_head(part.text))
    if not found:
        return Entry("user" if from_user else "notice", size)
    if found["rules"]:
        path = f"{found['folder']}/AGENTS.md" if found["folder"] else "AGENTS.md"
        return Entry("instructions", size, "", path.replace("\\\\", "\\")[:MAX_NAME])
    if found["summary"]:
        return Entry("summary", size)
    if found["skill"] or found["tag"] == "skills_instructions":
        return Entry("skill", size, found["skill"] or "")
    if found["tag"] == "subagent_notification":
        return Entry("result", size, "spawn_agent")
    return Entry("notice", size, found["tag"])


def by_server(tools: Iterable[Raw] | None) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for tool in tools or ():
        with suppress(*BAD_DATA):
            named = decode(_TOOL, tool)
            server = mcp_server((named.function or named).name)[:MAX_NAME]
            sizes[server] = sizes.get(server, 0) + len(tool)
    return sizes
