"""Names what a tool call is about, without keeping its arguments."""

import re

import msgspec
from msgspec import Raw, Struct

from scrimp.core.jsonish import BAD_DATA, decode

#: An image or a document costs about as much as this much text, whatever its size in base64.
MEDIA_SIZE = 4000
MAX_NAME = 300

# What comes before the program: a change of folder, variables, or a program that only runs it.
_PREFIX = r"""cd\s+(?:"[^"]*"|'[^']*'|\S+?)\s*(?:&&|;)\s*|\w++=(?:"[^"]*"|'[^']*'|[^\s"'])*+\s+
    |[\s(]+|(?:sudo|time|env|npx|timeout\s+\w+|(?:uv|poetry)\s+run|python3?\s+-m)\s+"""
_PROGRAM = re.compile(
    rf"(?:{_PREFIX})*+(?:[\w.~-]*+/)*+"
    r"([A-Za-z][\w.+-]{0,23}+)(?![\w=.+-])(?:\s+([a-z][a-z-]{1,15})(?!\S))?",
    re.X | re.A,
).match
_HAS_SUBCOMMANDS = frozenset(
    ("git", "gh", "go", "cargo", "npm", "pnpm", "yarn", "bun", "docker", "kubectl", "pip", "uv")
)


class _Arguments(Struct, gc=False):
    file_path: str = ""
    notebook_path: str = ""
    absolute_path: str = ""
    filePath: str = ""
    command: str | list[str] = ""
    cmd: str = ""
    subagent_type: str = ""
    agent_type: str = ""
    agent_name: str = ""
    skill: str = ""


_ARGUMENTS = msgspec.json.Decoder(_Arguments)


def command_family(command: str | list[str]) -> str:
    """`cd api && FOO=1 git diff --stat` is `git diff`."""
    if not isinstance(command, str):
        shell = len(command) == 3 and command[1] in ("-c", "-lc")
        command = command[2] if shell else " ".join(command)
    if not (found := _PROGRAM(command, 0, 2000)):
        return ""
    program, word = found.groups()
    return f"{program} {word}" if word and program in _HAS_SUBCOMMANDS else program


def subject(arguments: bytes | Raw) -> str:
    """The file, command family, subagent type or skill that a call's JSON arguments name."""
    try:
        a = decode(_ARGUMENTS, arguments)
    except BAD_DATA:
        return ""
    if command := a.command or a.cmd:
        return command_family(command)
    path = a.file_path or a.notebook_path or a.absolute_path or a.filePath
    return (path or a.subagent_type or a.agent_type or a.agent_name or a.skill)[:MAX_NAME]


def mcp_server(tool: str) -> str:
    """The server of a tool named `mcp__server__tool`, or nothing for a built-in tool."""
    return tool.split("__")[1] if tool.startswith("mcp__") else ""


def plain_name(server: str) -> str:
    """A client may spell a server one way in its tools' names, and another in its log of calls."""
    return re.sub(r"\W", "_", server)
