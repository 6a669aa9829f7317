"""`scrimp task`"""

from pathlib import Path

import click

from scrimp.cli import options
from scrimp.cli.output import print_json, print_lines, print_prose, warn
from scrimp.core.formats import plural, printable
from scrimp.handoff import store, tasks
from scrimp.handoff.present import read_present
from scrimp.handoff.records import TaskState
from scrimp.system.repository import find_root


@click.group("task")
def command() -> None:
    """Keep the task, so that it outlives a conversation."""


@command.command()
@click.argument("title", nargs=-1, required=True)
@click.option("--acceptance", multiple=True, metavar="A;B", help="What must be true when done.")
@click.option("--required", multiple=True, metavar="FILE;FILE", help="Files that it depends on.")
def start(title: tuple[str, ...], acceptance: tuple[str, ...], required: tuple[str, ...]) -> None:
    """Start a task. The one before is kept in .scrimp/task.json."""
    files = [Path(name.strip()) for names in required for name in names.split(";") if name.strip()]
    set_aside = tasks.start(find_root(Path()), " ".join(title), acceptance, files, "cli")
    note = f" Set aside, unfinished: {printable(set_aside)}" if set_aside else ""
    print_lines([f"Started.{note}"])


@command.command()
@options.repository
@options.as_json
def show(path: Path | None, as_json: bool) -> None:
    """Show the task, its decisions and its next actions."""
    state = store.read(find_root(path or Path()), TaskState)
    trusted = state is None or store.is_trusted(state)
    task = (state or TaskState()).task
    if not trusted:
        warn("This was edited, or came with the repository. `scrimp task trust` accepts it.")
    if as_json:
        print_json({"task": task, "trusted": trusted})
    else:
        print_prose(tasks.described(task))


@command.command()
@options.repository
def done(path: Path | None) -> None:
    """Mark the task as done, and say what is still open."""
    present = read_present(find_root(path or Path()))
    task = tasks.finish(present.root, "cli")
    lines = [f"Done: {task.title}"]
    if left := task.open_actions():
        lines.append(f"It had {plural(len(left), 'next action')} open.")
    unproven = [run for run in present.runs if present.verdict(run) != "passed"]
    lines += [f"{run.command}: {present.explained(run)}" for run in unproven]
    print_prose(lines)


@command.command()
@options.repository
def trust(path: Path | None) -> None:
    """Accept a task file that was edited, or came from elsewhere."""
    tasks.trust(find_root(path or Path()))
    print_lines(["Trusted. Its words will now reach agents."])
