"""`scrimp statusline`, for its help. `__main__` runs it without loading click."""

import click

from scrimp.cli import options


@click.command("statusline")
@options.as_json
def command(as_json: bool) -> None:
    """Prints the status of the conversation that Claude Code names on standard input.

    With no input, it shows the latest conversation. To use it, add this to Claude Code's
    settings.json:

    \b
      "statusLine": {"type": "command", "command": "scrimp statusline"}
    """
    from scrimp.agent.statusline import run

    run(as_json)
