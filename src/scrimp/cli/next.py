"""`scrimp next`"""

from pathlib import Path

import click

from scrimp.cli.output import print_lines
from scrimp.core.formats import printable
from scrimp.handoff import tasks
from scrimp.system.repository import find_root


@click.group("next")
def command() -> None:
    """Keep the list of next actions."""


@command.command()
@click.argument("text", nargs=-1, required=True)
def add(text: tuple[str, ...]) -> None:
    """Add a next action to the task."""
    click.echo(f"Added next action {tasks.add_action(find_root(Path()), ' '.join(text), 'cli')}.")


@command.command()
@click.argument("which", nargs=-1)
def done(which: tuple[str, ...]) -> None:
    """Close a next action, by number or text. The default is the first."""
    text = tasks.finish_action(find_root(Path()), " ".join(which), "cli")
    print_lines([f"Done: {printable(text)}"])
