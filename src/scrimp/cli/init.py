"""`scrimp init`."""

import json
from pathlib import Path
from typing import Any

import click

from scrimp.agent.installed import status_line
from scrimp.cli import options
from scrimp.cli.output import print_json, print_lines
from scrimp.config.reference import template
from scrimp.config.settings import Settings, load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.system.company import host_port, reachable
from scrimp.system.files import private_folder, private_opener
from scrimp.system.folders import config_file


@click.command("init")
@options.as_json
def command(as_json: bool) -> None:
    """Write a settings file, and print what to add to each agent.

    It changes no file that exists, and none of the agents'.
    """
    path = config_file()
    created = _create(path)
    settings = load_settings()
    agents = _agent_settings(settings)
    if as_json:
        return print_json({"path": str(path), "created": created, "agents": agents})
    claude, codex, gemini = agents["claude"], agents["codex"], agents["gemini"]
    token = ", with your token in place of TOKEN" if settings.token else ""
    lines = [
        f"Wrote {path}." if created else f"{path} exists, and was left as it is.",
        "",
        "`scrimp hooks install --agent claude --global` adds Claude Code's status line",
        "and hooks. For the status line alone, add to ~/.claude/settings.json:",
        *_block(_members({"statusLine": claude["statusLine"]})),
        "Then start an agent with `scrimp run claude`, or with `codex` or `gemini`.",
        "",
        f"Only if you keep `scrimp serve` running instead, add these too{token}.",
        "",
        "Claude Code, in ~/.claude/settings.json:",
        *_block(_members({"env": claude["env"]})),
        "Codex, at the top of ~/.codex/config.toml:",
        *_block([f'{name} = "{value}"' for name, value in codex.items()]),
        "Gemini CLI with an API key, never a Google login, in your shell's environment:",
        *_block([f"{name}={value}" for name, value in gemini.items()]),
    ]
    return print_lines(map(printable, lines[:-1]))


def _create(path: Path) -> bool:
    try:
        private_folder(path.parent)
        if path.exists():
            return False
        with open(path, "x", encoding="utf-8", opener=private_opener) as file:
            file.write(template())
    except OSError as error:
        raise ScrimpError(f"Cannot write {path}: {error.strerror}.") from None
    return True


def _agent_settings(settings: Settings) -> dict[str, dict[str, Any]]:
    url = f"http://{host_port(reachable(settings.host), settings.port or 'PORT')}"
    url += "/k/TOKEN" if settings.token else ""
    return {
        "claude": {
            "statusLine": status_line(),
            "env": {
                "ANTHROPIC_BASE_URL": f"{url}/anthropic",
                "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",
                "ENABLE_TOOL_SEARCH": "true",
            },
        },
        "codex": {"openai_base_url": f"{url}/openai"},
        "gemini": {"GOOGLE_GEMINI_BASE_URL": f"{url}/gemini"},
    }


def _members(values: dict[str, Any]) -> list[str]:
    """Without the braces, to go inside an object that the user has."""
    return [line[2:] for line in json.dumps(values, indent=2).splitlines()[1:-1]]


def _block(lines: list[str]) -> list[str]:
    return ["", *(f"    {line}" for line in lines), ""]
