"""Tells apart what Claude Code writes into the user's messages, on the wire and in its logs.

Text is read as the JSON it arrives in, so a line break is a backslash and an `n`.
"""

import re

import msgspec
from msgspec import Raw

from scrimp.core.subjects import MAX_NAME, mcp_server
from scrimp.core.turn import BY_ID, Entry, EntryKind
from scrimp.wire.anthropic_content import NO_CALL, Block, Calls, Content, add_entries, result_size

_OPEN, _CLOSE = b"<system-reminder>", b"</system-reminder>"
_PLAIN = rb'(?:[^"\\]|\\\\){1,%d}?' % MAX_NAME  # within one line

# Most messages need only `_OPENING`, so the other patterns are compiled on first use.
# Each section starts a line, and runs until the next one.
_SECTIONS = (
    rb'(?:"|\\n)(?:'
    rb"Contents of (?P<instructions>%s\.md)(?: \([^\\]*?\))?:\\n"
    rb"|(?P<skills>)The following skills are available for use"
    rb"|### Skill: (?P<skill>[\w.:-]{1,200})\\nPath: "
    rb"|(?P<mcp_instructions>)# MCP Server Instructions\\n"
    rb"|(?P<deferred_tools_delta>)The following deferred tools are now available"
    rb"|(?P<agent_listing_delta>)Available agent types for the Agent tool"
    rb"|(?P<environment>)(?:# Environment\\nYou have been invoked|You are powered by the model)"
    rb"|(?P<session_context>)As you answer the user's questions, you can use the following"
    rb"|(?P<date>)Today's date is "
    rb'|Called the Read tool with the following input: \{\\"file_path\\":\\"(?P<file>%s)\\"'
    rb"|(?P<file_text>)Result of calling the Read tool"
    rb"|(?P<user>)The user sent a new message while you were working"
    rb"|(?:\[SYSTEM NOTIFICATION[^<]{0,2000})?<task-notification>\\n<task-id>(?P<task>[\w-]{1,80})<"
    rb"|<system-reminder>(?P<reminder>))" % (_PLAIN, _PLAIN)
)
_OPENING = re.compile(
    rb'"(?:(?P<summary>This session is being continued from a previous conversation)'
    rb"|Base directory for this skill: [^\n]{0,1000}?(?P<skill>[\w.:-]{1,200})\\n"
    rb"|<command-message>[^<]{0,999}</command-message>\\n\s*<command-name>/?(?P<command>[\w.:-]+)<"
    rb"|<(?P<local>command-name|local-command-\w+|bash-std\w+|ide_\w+)>"
    rb"|(?P<injected><task-notification>|\[SYSTEM NOTIFICATION))"
).match
# A heading in a server's own text is a capitalised phrase, and a server's name is not.
_SERVERS = rb"(?:resources:\\n\\n## |\\n\\n## (?=[a-z]\S*?\\n|claude\.ai ))([\w .:-]+)"
_MCP_TOOLS = rb"\\n(mcp__[\w-]+)"
_REFERENCES = rb'"tool_name": ?"([\w.:-]{1,200})"'
_ASKS_FOR_SUMMARY = (
    rb'":"(?:CRITICAL: Respond with TEXT ONLY[^"]{0,2000})?'
    rb"Your task is to create a detailed summary of"
)
_LOOKBACK = 50


def asks_for_summary(messages: list[Raw]) -> bool:
    """Whether a request is a compaction."""
    return any(re.search(_ASKS_FOR_SUMMARY, memoryview(message)) for message in messages[-1:])


def add_prompt(entries: list[Entry], content: Content, calls: Calls, kind: EntryKind) -> None:
    """Describe a message that the model did not write. Text that nothing marks is of `kind`."""
    for block in content if isinstance(content, list) else [content] if content else ():
        if isinstance(block, str):
            _add_text(entries, msgspec.json.encode(block), kind)
        elif block.type == "tool_result":
            _add_result(entries, block, calls)
        elif block.type == "text":
            _add_text(entries, bytes(block.text), kind)
        else:
            add_entries(entries, [block], calls, kind)


def add_injected(entries: list[Entry], text: bytes, name: str = "reminder") -> None:
    """Describe text that is all the client's. `name` is for whatever is not recognised."""
    found = list(re.finditer(_SECTIONS, text))
    starts = [section.start() for section in found]
    if not found or starts[0] > len(_OPEN):
        entries.append(Entry("notice", starts[0] if found else len(text), name))
    for section, end in zip(found, [*starts[1:], len(text)], strict=False):
        what = section.lastgroup or ""
        value, body = _text(section[what]), text[section.start() : end]
        if what != "reminder":
            entries += _section(what, value, body, entries[-_LOOKBACK:])
        elif len(body) > 2 * len(_OPEN):
            entries.append(Entry("notice", len(body), name))


def _section(what: str, value: str, body: bytes, before: list[Entry]) -> list[Entry]:
    size = len(body)
    if what == "instructions":
        return [Entry("instructions", size, "", value)]
    if what in ("skills", "skill"):
        return [Entry("skill", size, value)]
    if what == "user":
        return [Entry("user", size)]
    if what in ("file", "file_text"):
        path = value.replace("\\\\", "\\")  # JSON inside JSON
        named = [entry.detail for entry in before if entry.name == "Read"]
        return [Entry("result", size, "Read", path or (named[-1] if named else ""))]
    if what == "task":
        by_agent = b"<summary>Agent " in body
        call = ("Agent", BY_ID + value) if by_agent else ("Bash", "background tasks")
        return [Entry("result", size, *call)]
    if what == "mcp_instructions":
        return _shared(what, size, _instructions_by_server(body))
    if what == "deferred_tools_delta":
        return _shared(
            what, size, [(mcp_server(_text(n)), len(n) + 2) for n in re.findall(_MCP_TOOLS, body)]
        )
    return [Entry("notice", size, what)]


def _instructions_by_server(body: bytes) -> list[tuple[str, int]]:
    """Each is named as it is in its tools' names."""
    found = list(re.finditer(_SERVERS, body))
    ends = [*(server.start() for server in found[1:]), len(body)]
    names = [re.sub(r"[^\w-]", "_", _text(server[1])) for server in found]
    return [(n, end - s.start()) for n, s, end in zip(names, found, ends, strict=False)]


def _shared(name: str, size: int, shares: list[tuple[str, int]]) -> list[Entry]:
    """A notice, of which some belongs to MCP servers."""
    sizes = {"": size}
    for server, share in shares:
        sizes[server] = sizes.get(server, 0) + share
        sizes[""] -= share
    return [Entry("notice", share, name, server) for server, share in sizes.items()]


def _add_result(entries: list[Entry], block: Block, calls: Calls) -> None:
    tool, about = calls.pop(block.tool_use_id or "", NO_CALL)
    json = bytes(block.content)
    end = len(json)
    if json.find(_CLOSE, -100) > 0:  # For some models, reminders are appended to the result.
        end = _reminders_start(json)
    entries.append(Entry("result", result_size(json, 0, end), tool, about))
    if end < len(json):
        add_injected(entries, json[end:])
    if json.find(b'"tool_reference"', 0, 300) > 0:
        entries += [Entry("loaded", 0, _text(name)) for name in re.findall(_REFERENCES, json)]


def _reminders_start(json: bytes) -> int:
    """Of the unbroken run of reminders at the end."""
    end = len(json)
    while (close := json.rfind(_CLOSE, max(0, end - 100), end)) > 0:
        if (start := json.rfind(_OPEN + b"\\n", 0, close)) < 2:
            break
        end = start - 1 if json[start - 1 : start] == b'"' else start - 2
    return end


def _add_text(entries: list[Entry], text: bytes, kind: EntryKind) -> None:
    while text.startswith(_OPEN, 1) and (end := text.find(_CLOSE) + len(_CLOSE)) > len(_CLOSE):
        add_injected(entries, text[:end])
        text = b'"' + re.sub(rb"^(?:\\n|\s)+", b"", text[end:])
    if len(text) <= len('""'):
        return
    found = _OPENING(text)
    what = found and found.lastgroup
    if what == "summary":
        entries.append(Entry("summary", len(text)))
    elif what == "local":
        entries.append(Entry("notice", len(text), "local_command"))
    elif found and what == "command":
        entries.append(Entry("result", len(text), "Skill", _text(found["command"])))
    elif what != "injected" and (
        skill := _open_skill(entries) or (found and _text(found["skill"]))
    ):
        entries.append(Entry("skill", len(text), skill))
    elif what or kind == "notice" or text == b'"Tool loaded."':
        add_injected(entries, text)
    else:
        end = _reminders_start(text)
        entries.append(Entry(kind, end))
        if end < len(text):
            add_injected(entries, text[end:])


def _open_skill(entries: list[Entry]) -> str:
    """The first skill that was launched since the model last spoke, and whose text has not come."""
    launched: list[str] = []
    for entry in entries[-_LOOKBACK:]:
        if entry.kind in ("call", "reply"):
            launched = []
        elif entry.name == "Skill" and entry.kind == "result":
            launched.append(entry.detail)
        elif entry.kind == "skill" and entry.name in launched:
            launched.remove(entry.name)
    return launched[0] if launched else ""


def _text(json: bytes) -> str:
    return json.decode(errors="replace").replace("\\\\", "\\")[:MAX_NAME]
