"""The agents' settings files, what scrimp wants in them, and whether it is there."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from scrimp.agent.hooks.dialects import DIALECTS, MATCHERS
from scrimp.agent.json_text import JsonText
from scrimp.core.errors import ScrimpError
from scrimp.core.jsonish import BAD_DATA, problem_of
from scrimp.system.files import exists
from scrimp.system.repository import find_root

Scope = Literal["user", "project"]

MAX_FILE_BYTES = 2_000_000
STATUS_LINE = "statusLine"

_OURS = re.compile(r"scrimp(\.exe)?['\"]? hook ")


class HookStatus(Struct):
    agent: str  # as `--agent` takes it
    scope: Literal["user", "project", "plugin"]
    path: str
    installed: bool
    problem: str = ""  # with its remedy


def scrimp_command(*words: str) -> str:
    """For a shell in the agent's environment, where no virtual environment need be active."""
    found = shutil.which("scrimp")
    lasts = found and not os.path.exists(os.path.join(os.path.dirname(found), "..", "pyvenv.cfg"))
    program = ["scrimp"] if lasts else [Path(sys.executable).as_posix(), "-P", "-m", "scrimp"]
    return shlex.join([*program, *words])


def hook_command(agent: str, scope: Scope) -> str:
    """Gemini CLI takes a program that is missing for a refusal. On Windows it has no `sh`."""
    lenient = agent == "gemini" and sys.platform != "win32"
    return scrimp_command("hook", agent, "--from", scope) + " || true" * lenient


def hook_groups(agent: str, command: str) -> dict[str, dict[str, Any]]:
    """By event, the entry to add to its list."""
    hook = {"type": "command", "command": command, "timeout": DIALECTS[agent].timeout}
    return {
        event: ({"matcher": MATCHERS[event]} if event in MATCHERS else {}) | {"hooks": [hook]}
        for event in DIALECTS[agent].events
    }


def status_line() -> dict[str, str]:
    return {"type": "command", "command": scrimp_command("statusline")}


def settings_path(agent: str, scope: Scope) -> Path:
    dialect = DIALECTS[agent]
    if scope == "project":
        return find_root(Path.cwd()) / f".{dialect.source}" / dialect.project_file
    if moved := os.environ.get(dialect.home_variable):
        return Path(moved).expanduser().absolute() / dialect.user_file
    return Path.home() / f".{dialect.source}" / Path(dialect.user_file).name


def read_text(path: Path) -> str | None:
    """None if there is no such file."""
    try:
        if not exists(path):
            return None
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise refusal(path, "must be an ordinary file of at most 2 MB")
        return path.read_bytes().decode()
    except OSError as error:
        raise refusal(path, f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise refusal(path, "is not UTF-8. Save it as UTF-8") from None


def is_blank(text: str | None) -> bool:
    return not (text or "").strip("\ufeff \t\r\n")


def parse(agent: str, path: Path, text: str | None) -> JsonText:
    try:
        settings = JsonText(
            text if text and not is_blank(text) else "{}\n", DIALECTS[agent].comments
        )
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise refusal(path, f"is not valid JSON at {where}. Correct it") from None
    except BAD_DATA as error:
        raise refusal(path, f"is not valid JSON: {problem_of(error)}") from None
    if not isinstance(settings.get(()), dict):
        raise refusal(path, "must hold a JSON object. Correct it")
    return settings


def refusal(path: Path, problem: str) -> ScrimpError:
    return ScrimpError(f"{path} {problem}. It was left as it is.")


def commands(settings: JsonText, event: str) -> dict[tuple[int, int], str]:
    """By the index of the entry in the event's list, and of the hook in that entry."""
    found = {}
    for n, _ in enumerate(_list(settings.get(("hooks", event)))):
        for m, _ in enumerate(_list(settings.get(("hooks", event, n, "hooks")))):
            if isinstance(command := settings.get(("hooks", event, n, "hooks", m, "command")), str):
                found[n, m] = command
    return found


def our_commands(settings: JsonText, event: str) -> list[str]:
    return list(filter(_OURS.search, commands(settings, event).values()))


def hook_status() -> list[HookStatus]:
    """Of each agent's own settings and this project's, then of each enabled plugin."""
    scopes: dict[tuple[str, Path], Scope] = {}
    for agent in DIALECTS:
        scopes[agent, settings_path(agent, "user")] = "user"
        scopes.setdefault((agent, settings_path(agent, "project")), "project")
    found = [_status(agent, scope, path) for (agent, path), scope in scopes.items()]
    for path, settings in claude_settings().items():
        plugins = settings.get(("enabledPlugins",))
        if isinstance(plugins, dict) and any(
            on and name.startswith("scrimp@") for name, on in plugins.items()
        ):
            problem = "" if shutil.which("scrimp") else "The plugin needs `scrimp` on the PATH."
            found.append(HookStatus("claude-code", "plugin", str(path), True, problem))
    return found


def claude_settings() -> dict[Path, JsonText]:
    """Those of Claude Code's files that apply here and can be read."""
    local, found = settings_path("claude-code", "project"), {}
    for path in (settings_path("claude-code", "user"), local.with_name("settings.json"), local):
        try:
            found[path] = parse("claude-code", path, read_text(path))
        except ScrimpError:
            continue
    return found


def _status(agent: str, scope: Scope, path: Path) -> HookStatus:
    try:
        settings = parse(agent, path, read_text(path))
    except ScrimpError as error:
        return HookStatus(agent, scope, str(path), False, str(error))
    ours = {event: our_commands(settings, event) for event in DIALECTS[agent].events}
    if not any(ours.values()):
        return HookStatus(agent, scope, str(path), False)
    again = f"Run `scrimp hooks install --agent {agent}{' --global' * (scope == 'user')}`."
    programs = {_program(command) for found in ours.values() for command in found}
    problem = ""
    if gone := [program for program in programs if program and not shutil.which(program)]:
        problem = f"Its hooks run {gone[0]}, which cannot be found. {again}"
    elif missing := [event for event, found in ours.items() if not found]:
        problem = f"There is no hook for {', '.join(missing)}. {again}"
    elif settings.get(("disableAllHooks",)) or settings.get(("hooksConfig", "enabled")) is False:
        problem = f"Hooks are turned off in {path}. Turn them on there."
    return HookStatus(agent, scope, str(path), True, problem)


def _program(command: str) -> str:
    """Empty for a command that the user has wrapped in something of their own."""
    found = re.match(r"(?:'([^']+)'|([\w/:.+-]+))(?: -P -m scrimp)? hook ", command)
    return found[1] or found[2] if found else ""


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
