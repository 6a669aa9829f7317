"""`scrimp tune`"""

import os
import sys

import click
from msgspec.structs import asdict

from scrimp.cli import notes, options
from scrimp.cli.history import open_history
from scrimp.cli.output import print_json, print_lines, screen_width, warn
from scrimp.cli.progress import showing_progress
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import plural, printable
from scrimp.govern import experiments, tuning
from scrimp.govern.comparison import compare
from scrimp.govern.tuning import Change, Proposal, shown
from scrimp.ledger import trials
from scrimp.ledger.database import open_ledger
from scrimp.reports.advice import DAYS
from scrimp.reports.replay.run import replay
from scrimp.reports.replay.view import replay_view
from scrimp.system.cores import usable_cores

_NOTHING = f"Nothing to propose from finished experiments or a replay of the last {DAYS} days."
_WHEN = "It holds from the next `scrimp run` or `scrimp serve`."


@click.group("tune", invoke_without_command=True)
@options.as_json
@click.pass_context
def command(ctx: click.Context, as_json: bool) -> None:
    """Proposes settings from a replay and from experiments. It changes nothing by itself."""
    if ctx.invoked_subcommand:
        return
    found = _proposals()
    if as_json:
        print_json({"proposals": [asdict(each) | {"name": each.name} for each in found]})
        return
    blocks = [[*_described(p), f"  To approve: scrimp tune apply {p.name}", ""] for p in found]
    print_lines([line for block in blocks for line in block][:-1] or [_NOTHING])


@command.command(short_help="Approve one proposal.")
@click.argument("name", metavar="SETTING=VALUE")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def apply(name: str, yes: bool) -> None:
    """Writes one proposal into the settings file, and into the journal."""
    proposal = next((each for each in _proposals() if each.name == name.strip().lower()), None)
    if proposal is None:
        raise ScrimpError(f"{name!r} is not proposed. `scrimp tune` lists what is.")
    if not (yes or sys.stdin.isatty()):
        raise ScrimpError("Nothing was changed. Add --yes to approve it without a terminal.")
    print_lines(_described(proposal))
    if not yes:
        click.confirm("Apply it?", abort=True)
    with open_ledger() as db:
        number = tuning.apply(db, proposal)
    print_lines([f"Changed. {_WHEN} To undo: scrimp tune rollback {number}"])
    if os.environ.get(variable := f"SCRIMP_{proposal.setting.upper()}"):
        warn(f"{variable} is set, and overrides the file. Unset it.")


@command.command(short_help="Undo a change.")
@click.argument("number", type=int, required=False)
def rollback(number: int | None) -> None:
    """Undoes the change with this NUMBER, or the latest."""
    with open_ledger() as db:
        print_lines([f"{_line(tuning.roll_back(db, number))}. {_WHEN}"])


@command.command(short_help="List the changes made.")
@options.as_json
def history(as_json: bool) -> None:
    """Lists each approved change and rollback, by its number in the journal."""
    with open_ledger() as db:
        made = tuning.changes(db)
    if as_json:
        print_json({"changes": [{"number": n} | asdict(change) for n, change in made.items()]})
    else:
        lines = [f"{number:>6}  {_line(change)}" for number, change in made.items()]
        print_lines(lines or ["No change has been approved yet."])


def _proposals() -> list[Proposal]:
    with open_history() as h:
        span = h.calendar.last_days(DAYS, h.now)
        lean = tuning.lean_needed(h.settings)
        with showing_progress("Replaying", lambda total: plural(total, "request")) as progress:
            sessions = replay(h.db, span, h.only, lean, usable_cores(), progress)
        stopped = [each for each in experiments.recorded(h.db) if each.stopped]
        finished = [compare(each, trials.billed(h.db, each.id, each.started)) for each in stopped]
    return tuning.proposals(h.settings, replay_view(sessions).total, finished)


def _described(proposal: Proposal) -> list[str]:
    title = f"{proposal.setting}: {shown(proposal.current)} to {shown(proposal.value)}"
    evidence = notes.wrapped(proposal.evidence, min(screen_width(), 100) - 2)
    return [click.style(title, bold=True), *(f"  {line}" for line in evidence)]


def _line(change: Change) -> str:
    undoing = f", undoing change {change.undoes}" if change.undoes else ""
    return printable(f"{change.setting}: {shown(change.before)} to {shown(change.after)}{undoing}")
