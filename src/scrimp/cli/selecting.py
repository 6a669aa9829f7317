"""How `layers` and `cache` are told which conversations to show, and how they say which."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import click

from scrimp.cli import completing, notes, options
from scrimp.cli.history import History, open_scratch
from scrimp.cli.table import fit
from scrimp.cli.team_history import check_team, open_either
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import plural, printable
from scrimp.reports.layers.selection import (
    Selection,
    find_conversation,
    latest_conversation,
    select,
)
from scrimp.reports.names import project_names, session_name
from scrimp.system.cores import usable_cores
from scrimp.system.files import exists

MAX_WIDTH = 110


#: The argument and the options that `open_selection` takes.
selecting = options.together(
    click.argument(
        "target", required=False, metavar="[SESSION|FILE]", shell_complete=completing.sessions
    ),
    options.period,
    options.scope,
    options.demo,
    options.offline,
)


@contextmanager
def open_selection(
    target: str | None,
    since: date | None,
    until: date | None,
    last: int | None,
    **scope: Any,
) -> Iterator[tuple[History, Selection]]:
    options.check_period(since, until, last)
    scope = {"team": False, "person": None, "group": None} | scope
    check_team(scope["team"], scope["person"], scope["group"], target)
    file = _file(target) if target else None
    if file and any(scope.get(name) for name in ("sources", "project", "account", "demo")):
        raise click.UsageError("A file takes no --source, --project, --account or --demo")
    opened = _open_file(file, scope["timezone"]) if file else open_either(**scope, task_files=True)
    with opened as history:
        db, only = history.db, history.only
        filtered = any(scope[name] for name in scope.keys() - {"timezone", "demo"})
        if target and not file:
            only = find_conversation(db, only, target)
        elif not (file or since or until or last or filtered):
            only = latest_conversation(db, only, Path(os.path.abspath(os.curdir)))
        span = history.span(since, until, last)
        yield history, select(db, span, only, workers=usable_cores())


def heading(title: str, history: History, selection: Selection, width: int) -> list[str]:
    """The title, and which conversations are meant."""
    found, spend = selection.conversations, selection.total.spend
    first, last = history.calendar.moment(spend.first_at), history.calendar.moment(spend.last_at)
    start, end = f"{first:%Y-%m-%d}", f"{last:%Y-%m-%d}"
    projects = project_names({each.project for each in found})
    named = {projects[each.project] for each in found}
    where = next(iter(named)) if len(named) == 1 else plural(len(named), "project")
    days = start + f" to {end}" * (end != start)
    if selection.pooled:
        facts = ["team ledger", plural(selection.pooled, "conversation"), days]
    elif len(found) == 1:
        began, ended = f"{start} {first:%H:%M}", f"{end} {last:%H:%M}"
        when = began + f" to {ended.removeprefix(f'{start} ')}" * (ended != began)
        facts = [f"{found[0].agent} {session_name(found[0].session)}".lstrip(), where, when]
        title += f": {found[0].label}" if found[0].label else ""
    else:
        facts = [plural(len(found), "conversation"), where, days]
    which = notes.small_print(printable(" · ".join(facts)), width)
    return notes.heading(fit(printable(title), width).rstrip(), history.demo) + which


def _file(target: str) -> Path | None:
    path = Path(os.path.expanduser(target))
    if os.path.isfile(path):
        return path
    if os.sep in target or ".json" in target:
        problem = "is not a file" if exists(path) else "does not exist"
        raise ScrimpError(f"{target!r} {problem}. Give a transcript's path, or a session's id.")
    return None


@contextmanager
def _open_file(path: Path, timezone: str | None) -> Iterator[History]:
    """It may be someone else's, so it stays out of the user's ledger."""
    from scrimp.logs.transcripts import index_transcript

    with open_scratch(timezone) as history:
        history.only["session"] = index_transcript(history.db, history.settings, path)
        yield history
