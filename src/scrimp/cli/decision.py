"""`scrimp decision`"""

from pathlib import Path

import click

from scrimp.handoff import tasks
from scrimp.system.repository import find_root


@click.group("decision")
def command() -> None:
    """Record a decision, so that it is not made twice."""


@command.command()
@click.argument("text", nargs=-1, required=True)
def add(text: tuple[str, ...]) -> None:
    """Add a decision to the task."""
    click.echo(f"Added decision {tasks.decide(find_root(Path()), ' '.join(text), 'cli')}.")
