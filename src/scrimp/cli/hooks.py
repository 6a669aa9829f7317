"""`scrimp hooks`"""

import json
from difflib import unified_diff
from typing import Any

import click

from scrimp.agent import installed
from scrimp.agent.hooks.dialects import DIALECTS
from scrimp.agent.installing import Change, install
from scrimp.cli import options
from scrimp.cli.output import from_home, print_json, print_lines, screen_width, warn
from scrimp.cli.table import Column, table
from scrimp.core.formats import printable


class _Agents(click.Choice[str]):
    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        """Takes `claude` too, as `run` and `--source` do."""
        return super().convert("claude-code" if value.lower() == "claude" else value, param, ctx)


AGENTS = _Agents(list(DIALECTS), case_sensitive=False)

_everywhere = click.option(
    "--global", "everywhere", is_flag=True, help="For every project, and not only this one."
)
_NEXT = {
    "claude-code": "Start Claude Code again to use them.",
    "codex": "Codex skips them until you trust them in its /hooks screen.",
    "gemini": "Start Gemini CLI again to use them.",
}


@click.group("hooks")
def command() -> None:
    """Hooks bring cost warnings, the guard and a summary of each turn into the agent."""


@command.command("show")
@click.option("--agent", type=AGENTS, help="Print the settings that `install` adds for it.")
@_everywhere
@options.as_json
def show(agent: str | None, everywhere: bool, as_json: bool) -> None:
    """Say where the hooks are installed, or print them. It changes nothing."""
    if agent:
        groups = installed.hook_groups(agent, installed.hook_command(agent, _scope(everywhere)))
        settings: dict[str, Any] = {"hooks": {event: [group] for event, group in groups.items()}}
        if agent == "claude-code":
            settings[installed.STATUS_LINE] = installed.status_line()
        print_json(settings) if as_json else click.echo(json.dumps(settings, indent=2))
    elif as_json:
        print_json({"hooks": installed.hook_status()})
    else:
        found = installed.hook_status()
        columns = [
            Column("Agent", [each.agent for each in found]),
            Column("Scope", [each.scope for each in found]),
            Column("Hooks", ["installed" if each.installed else "no" for each in found]),
            Column("Settings", [from_home(str(each.path)) for each in found]),
        ]
        print_lines(table(columns, screen_width()))
        for each in found:
            if each.problem:
                warn(each.problem)


@command.command("install")
@click.option("--agent", type=AGENTS, required=True, help="The agent whose settings to change.")
@_everywhere
def install_hooks(agent: str, everywhere: bool) -> None:
    """Add the hooks to an agent's settings. `scrimp uninstall` takes them out.

    Your own hooks, status line and formatting are kept.
    """
    change = install(agent, _scope(everywhere))
    if change.after == change.before:
        return print_lines([f"The hooks are already in {printable(change.path)}."])
    lines = [*difference(change), "", f"Added the hooks. {_NEXT[agent]}"]
    if agent == "claude-code" and installed.status_line()["command"] not in (change.after or ""):
        lines.append("The status line that you have was kept.")
    return print_lines([*lines, "`scrimp uninstall` takes them out."])


def difference(change: Change) -> list[str]:
    """Redacted, since a neighbouring line may hold a key."""
    from scrimp.shrink.redaction import Redactor

    redactor, path = Redactor(), change.path
    before, after = (
        redactor.text(text or "").removeprefix("\ufeff").splitlines()
        for text in (change.before, change.after)
    )
    return [
        click.style(printable(line.expandtabs(4)), fg={"+": "green", "-": "red"}.get(line[:1]))
        for line in unified_diff(before, after, path, path, n=1, lineterm="")
    ]


def _scope(everywhere: bool) -> installed.Scope:
    return "user" if everywhere else "project"
