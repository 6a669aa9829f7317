"""`scrimp experiment`"""

from typing import get_args

import click
from msgspec.structs import asdict

from scrimp.cli import notes, options
from scrimp.cli.history import open_history
from scrimp.cli.output import print_json, print_lines, screen_width, warn
from scrimp.cli.table import Column, table
from scrimp.config.settings import load_settings
from scrimp.core.choices import Profile
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import fine_money, plural
from scrimp.govern import experiments
from scrimp.govern.comparison import CAVEAT, Comparison, change, compare, interval
from scrimp.ledger import trials
from scrimp.ledger.database import open_ledger

_PROFILE = click.Choice(get_args(Profile))
_PEEKING = "It is still running. Stopping as soon as a difference shows finds false ones."


@click.group("experiment")
def command() -> None:
    """Assigns whole conversations at random to two profiles, and compares their bills."""


@command.command(short_help="Begin; the default is safe against lean.")
@click.argument("first", type=_PROFILE, default="safe")
@click.argument("second", type=_PROFILE, default="lean")
def start(first: Profile, second: Profile) -> None:
    """Each new conversation through the proxy gets one of the two profiles, at random."""
    usual = load_settings().profile
    with open_ledger() as db:
        experiment = experiments.start(db, (first, second), usual)
    text = (
        f"Experiment {experiment.id} has begun. Each new conversation through the proxy gets"
        f" {first} or {second} at random, unless it is launched with a --profile other than"
        f" {usual}. `scrimp experiment report` compares them."
    )
    print_lines(notes.wrapped(text, screen_width()))


@command.command(short_help="Compare the profiles so far.")
@click.argument("id", required=False)
@options.as_json
def report(id: str | None, as_json: bool) -> None:
    """Compares cost, requests and repeated calls, in the latest experiment or in this ID."""
    _report(id, as_json)


@command.command(short_help="End it, and compare.")
@options.as_json
def stop(as_json: bool) -> None:
    """Every conversation goes back to your usual profile."""
    with open_ledger() as db:
        experiment = experiments.stop(db)
    _report(experiment.id, as_json)


def _report(id: str | None, as_json: bool) -> None:
    with open_history() as history:
        known = [e for e in experiments.recorded(history.db) if id in (None, e.id)]
        if not known:
            named = f" with the id {id!r}" if id else ""
            raise ScrimpError(f"There is no experiment{named}. Try `scrimp experiment start`.")
        found = compare(known[-1], trials.billed(history.db, known[-1].id, known[-1].started))
    usual, profile = found.experiment.usual, history.settings.profile
    if not found.experiment.stopped and profile != usual:
        warn(f"Your profile is now {profile}, so conversations join only with --profile {usual}.")
    if as_json:
        print_json(asdict(found) | {"cheaper": found.cheaper, "verdict": found.verdict})
    else:
        print_lines(_screen(found, min(screen_width(), 100)))


def _screen(found: Comparison, width: int) -> list[str]:
    experiment, measures = found.experiment, (found.cost_usd, found.requests, found.repeated_calls)
    columns = [Column("", ["Conversations", "Mean cost", "Mean requests", "Mean repeated calls"])]
    for side, profile in enumerate(experiment.profiles):
        cost, *counts = (measure.means[side] for measure in measures)
        cells = [f"{found.conversations[side]:,}", "" if cost is None else fine_money(cost)]
        cells += ["" if mean is None else f"{mean:,.1f}" for mean in counts]
        columns.append(Column(profile, cells, right=True))
    ratios = [None, *(measure.ratio for measure in measures)]
    if any(ratios):
        columns += [
            Column("Change", [change(r.value) if r else "" for r in ratios], right=True),
            Column("95% interval", [interval(r) if r else "" for r in ratios], right=True, rank=1),
        ]
    remarks = [found.verdict, *[_PEEKING] * (found.enough and not experiment.stopped)]
    if found.unpriced:
        remarks.append(f"The cost leaves out {plural(found.unpriced, 'unpriced conversation')}.")
    remarks.append(f"{CAVEAT} On a subscription, dollars are API-equivalent.")
    title = f"Experiment {experiment.id} ({'stopped' if experiment.stopped else 'running'})"
    lines = [line for remark in remarks for line in notes.wrapped(remark, width)]
    return [click.style(title, bold=True), *table(columns, width), "", *lines]
