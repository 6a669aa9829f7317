"""Sizes and names of what a Codex rollout adds to the context."""

import re
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.subjects import MAX_NAME, MEDIA_SIZE, command_family, mcp_server, subject
from scrimp.core.turn import Entry
from scrimp.logs.codex_records import Completed, Part, Payload
from scrimp.wire.anthropic_content import MAX_OPEN_CALLS, Calls

_MAX_WAITING = 2000
_REPLY_KINDS = ("thinking", "reply", "call")
_SCRIPT_TOOLS = ("exec", "wait")
_HEAD_BYTES = 2 * MAX_NAME
_PATCHED = re.compile(r"\*\*\* (?:Add|Update|Delete) File: (.+?)\\n").search
_INJECTED = re.compile(
    r'"(?:(?P<rules># AGENTS\.md instructions(?: for (?P<folder>.+?)\\n\\n<)?|<user_instructions>)'
    r"|<skill>\\n<name>(?P<skill>[\w.:-]+)<"
    r"|(?P<summary>Another language model started to solve)"
    r"|<(?P<tag>[a-z]+[_ ][a-z_ ]+)>)"
).match


class _Tool(Struct, gc=False):
    name: str = ""


_TOOL = msgspec.json.Decoder(_Tool)
_TEXT = msgspec.json.Decoder(str)
_ITEM = msgspec.json.Decoder(Payload)
_PARTS = msgspec.json.Decoder(list[Part])


class Context(Struct, omit_defaults=True):
    waiting: list[Entry] = []  # what no request has taken yet
    calls: Calls = {}
    nested: list[Entry] = []  # the results of the calls that the running script has made
    replies_follow_counts: bool = False  # as they do in early versions

    def has_reply(self) -> bool:
        return any(entry.kind in _REPLY_KINDS for entry in reversed(self.waiting))

    def take(self) -> list[Entry]:
        """A request may be logged after its tools have run. Their results belong to the next."""
        end = len(self.waiting)
        while end and self.waiting[end - 1].kind == "result":
            end -= 1
        if self.replies_follow_counts or not end or self.waiting[end - 1].kind not in _REPLY_KINDS:
            end = len(self.waiting)
        entries, self.waiting = self.waiting[:end], self.waiting[end:]
        return entries

    def trim(self) -> None:
        del self.waiting[:-_MAX_WAITING], self.nested[:-_MAX_WAITING]

    def system(self, size: int) -> None:
        """Some versions log the system prompt twice: in the file's header, and as a message."""
        self.waiting = [entry for entry in self.waiting if entry.kind != "system"]
        self.waiting.append(Entry("system", size))

    def add(self, item: Payload) -> None:
        kind = item.type
        if kind == "message":
            self._message(item)
        elif kind == "reasoning":
            size = max(len(item.summary), _hidden_size(item.encrypted_content))
            self.waiting.append(Entry("thinking", size))
        elif kind.endswith("_call"):
            self._call(item)
        elif kind == "additional_tools":
            self.waiting += [Entry("tools", n, name) for name, n in _by_server(item).items()]
        elif kind == "tool_search_output":
            self.waiting += [
                Entry("tools", n, name) if name else Entry("result", n, "tool_search")
                for name, n in _by_server(item).items()
            ]
        elif kind.endswith("_output"):
            self._result(item)
        elif kind == "agent_message":
            size = sum(map(_size, item.content or ()))
            self.waiting.append(Entry("result", size, "spawn_agent"))
        elif kind in ("compaction", "compaction_summary"):
            self.waiting.append(Entry("summary", _hidden_size(item.encrypted_content)))

    def compacted(self, record: Payload) -> None:
        self.waiting = [Entry("reset")]
        for item in record.replacement_history or ():
            with suppress(*BAD_DATA):
                self.add(decode(_ITEM, item))
        if all(entry.kind != "summary" for entry in self.waiting):
            self.waiting.append(Entry("summary", len(record.message)))

    def completed(self, item: Completed) -> None:
        if item.id in self.calls or all(n not in _SCRIPT_TOOLS for n, _ in self.calls.values()):
            return
        if item.type == "CommandExecution":
            made = item.aggregated_output, "exec_command", command_family(item.command)
        elif item.type == "McpToolCall":
            made = item.result, f"mcp__{item.server}__{item.tool}", ""
        elif item.type == "FileChange":
            made = item.stdout, "apply_patch", next(iter(item.changes), "")
        else:
            return
        self.nested.append(Entry("result", len(made[0]) + 1, *(s[:MAX_NAME] for s in made[1:])))

    def _message(self, item: Payload) -> None:
        if item.role == "assistant":
            self.waiting += [Entry("reply", _size(part)) for part in item.content or ()]
        elif item.labels and item.labels.content_item_kinds == ["model.base_instructions"]:
            self.system(sum(map(_size, item.content or ())))
        else:
            self.waiting += [_prompt(part, item.role == "user") for part in item.content or ()]

    def _call(self, item: Payload) -> None:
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

    def _result(self, item: Payload) -> None:
        size, call = len(item.output), self.calls.pop(item.call_id or "", ("", ""))
        if size > MEDIA_SIZE and memoryview(item.output)[0] == ord("["):
            with suppress(*BAD_DATA):
                size = sum(map(_size, decode(_PARTS, item.output)))
        if call[0] not in _SCRIPT_TOOLS or not self.nested:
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


def _size(part: Part) -> int:
    if part.type in ("input_image", "input_file"):
        return MEDIA_SIZE
    return len(part.text) + _hidden_size(part.encrypted_content)


def _prompt(part: Part, from_user: bool) -> Entry:
    """Codex sends its own text in the user's role too, and marks it by how it starts."""
    size, found = _size(part), _INJECTED(_head(part.text))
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


def _by_server(item: Payload) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for tool in item.tools or ():
        with suppress(*BAD_DATA):
            server = mcp_server(decode(_TOOL, tool).name)[:MAX_NAME]
            sizes[server] = sizes.get(server, 0) + len(tool)
    return sizes
