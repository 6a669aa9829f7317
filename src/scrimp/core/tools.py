"""What kind of work each agent's tools do."""

import re
from functools import cache

import msgspec

from scrimp import data

_READERS = ("Read", "NotebookRead", "read", "read_file", "read_many_files", "view")
_SEARCHES = (
    *("Grep", "Glob", "LS", "grep", "glob", "list", "ls", "find", "grep_search", "grep_files"),
    *("search_file_content", "search_files", "list_directory", "list_dir", "list_files"),
)
_READING_WORDS = ("read", "file", "view", "content", "source")  # in the name of an MCP tool
_PLAIN_PRINTERS = ("cat", "sed", "nl", "head", "tail", "awk", "bat", "less", "Get-Content")
_PRINTERS = (*_PLAIN_PRINTERS, "git diff", "git show")
# One that a pipe feeds prints no file, nor does one that writes or edits.
_ANY_PRINTER = (
    r"""(?:[;&(\n]|\\n|\|\||\b(?:do|then|else|xargs|exec) |-l?c \\?["']|(?:command|cmd)"?: ?")"""
    rf" *+(?:/[\w/]*/)?(?:({'|'.join(_PLAIN_PRINTERS)}|scrimp)\b(?! (?:-i|<<|>))"
    r"|git(?: -[Cc] \S++| --[\w-]++(?:=\S++)?)*+ (diff|show)\b)"
)


@cache
def _families() -> dict[str, str]:
    tools = msgspec.json.decode(data.read("tools.json"), type=dict[str, list[str]])
    return {tool: family for family, names in tools.items() for tool in names}


def is_repeatable(tool: str) -> bool:
    """Whether calling it again changes nothing, and returns the same if the files are the same."""
    return tool in _READERS or tool in _SEARCHES


def is_search(tool: str) -> bool:
    return tool in _SEARCHES


def reads_files(tool: str, subject: str) -> bool:
    """Whether its result is a file's own lines, which the model may quote in an edit."""
    if tool_family(tool) == "mcp":
        return any(word in tool.split("__", 2)[-1].lower() for word in _READING_WORDS)
    return tool in _READERS or (tool_family(tool) == "shell" and subject in _PRINTERS)


def printer_in(arguments: str) -> str:
    """What prints a file or a receipt in any part of a call's command line: `ls; cat FILE`."""
    found = re.search(_ANY_PRINTER, arguments)
    return (found[1] or f"git {found[2]}") if found else ""


def tool_family(tool: str) -> str:
    """`files`, `shell`, `web`, `subagents`, `skills`, `mcp`, or nothing."""
    return "mcp" if tool.startswith("mcp__") else _families().get(tool, "")
