"""`scrimp replay`"""

from datetime import date
from typing import Any

import click

from scrimp.cli import notes, options
from scrimp.cli.history import open_history
from scrimp.cli.output import print_json, print_lines, print_prose, screen_width
from scrimp.cli.progress import showing_progress
from scrimp.cli.table import Column, table
from scrimp.core.formats import money, plural, share
from scrimp.ledger import replays
from scrimp.ledger.database import open_ledger, transaction
from scrimp.ledger.replays import Outcome
from scrimp.reports.names import project_names
from scrimp.reports.replay.run import replay
from scrimp.reports.replay.sample import Extent
from scrimp.reports.replay.view import (
    CAVEAT,
    Replay,
    levers,
    replay_record,
    replay_view,
    suggestions,
)
from scrimp.reports.savings import LEVERS
from scrimp.system.cores import usable_cores

_MAX_WIDTH = 100
_NARROW = 50  # below this, a table's long title takes two lines
_PROJECTS = 12
_PAYERS = {
    "api": "API key",
    "": "Taken as an API key",
    "subscription": "Subscription, API-equivalent",
    "cloud": "Cloud account",
}


@click.command("replay")
@options.period
@options.scope
@click.option(
    "--all", "everything", is_flag=True, help="Play lean on every transcript, however many."
)
@options.as_json
@options.demo
@options.offline
def command(
    since: date | None,
    until: date | None,
    last: int | None,
    everything: bool,
    as_json: bool,
    **scope: Any,
) -> None:
    """Plays your history through the proxy's planner and a model of the cache, offline.

    It is an estimate, and cannot measure whether tasks would still succeed.
    """
    options.check_period(since, until, last)
    with open_history(**scope) as history:
        span = history.span(since, until, last)
        lean: Extent = "all" if everything else "sample"
        with showing_progress("Replaying", lambda total: plural(total, "request")) as progress:
            sessions = replay(history.db, span, history.only, lean, usable_cores(), progress)
        empty = [] if sessions else history.why_empty()
    if not history.demo:
        whole = [
            s for s in sessions if span[0] <= s.session.first_at <= s.session.last_at < span[1]
        ]
        with open_ledger() as db, transaction(db):
            replays.keep(db, [(each.session, each.outcome) for each in whole])
    found = replay_view(sessions)
    if as_json:
        print_json(replay_record(found) | {"demo": history.demo})
    elif empty:
        print_prose(empty)
    else:
        print_lines(_screen(found, history.demo, min(screen_width(), _MAX_WIDTH)))


def _screen(found: Replay, demo: bool, width: int) -> list[str]:
    total = found.total
    lines = notes.heading(f"Replay of {plural(total.requests, 'request')} (estimated)", demo)
    if total.modelled:
        for billing, outcome in found.billing.items():
            lines += ["", *_profiles(_PAYERS[billing], outcome, width)] * bool(outcome.modelled)
        lines += [*_levers(total, width), "", *_projects(found.projects, width), ""]
        lines += _suggestions(total, width)
    return [
        *lines,
        "",
        *(line for text in _basis(found) for line in notes.small_print(text, width)),
    ]


def _profiles(title: str, outcome: Outcome, width: int) -> list[str]:
    rows = {"observe": 0, "safe": outcome.safe, "safe --keep-warm": outcome.warm}
    rows |= {"lean": outcome.lean} if outcome.has_lean else {}
    setting = "1h cache, no proxy" if width < _NARROW else "one-hour setting, no proxy"
    rows |= {setting: outcome.setting} if outcome.setting else {}
    columns = [
        Column(title.replace(", ", ",\n") if width < _NARROW else title, rows),
        Column("Cost", [money(outcome.observe - saved) for saved in rows.values()], right=True),
        Column("Saved", map(money, rows.values()), right=True, rank=1),
        Column("Of bill", [share(saved, outcome.observe) for saved in rows.values()], right=True),
    ]
    return table(columns, width)


def _levers(total: Outcome, width: int) -> list[str]:
    titles = LEVERS | {"repeats": "Repeated calls"}
    refreshes = f"{total.refreshes:,} refreshes for {money(total.refresh_cost)}"
    remarks = {
        "lifetime": "safe",
        "markers": "safe",
        "keep_warm": f"keep-warm, net of {refreshes}",
        "repeats": f"lean, {total.repeats:,} calls for text that it had removed",
    }
    rows = {name: saved for name, saved in levers(total).items() if saved}
    columns = [
        Column("Lever", [titles[name] for name in rows]),
        Column("Saved", map(money, rows.values()), right=True),
        Column("Of bill", [share(saved, total.observe) for saved in rows.values()], right=True),
        Column("Under", [remarks.get(name, "lean") for name in rows], rank=1),
    ]
    return ["", *table(columns, width)] if rows else []


def _projects(projects: dict[str, Outcome], width: int) -> list[str]:
    names, rows = project_names(projects), list(projects.values())[:_PROJECTS]
    title = "Project" if len(projects) <= _PROJECTS else f"Costliest {_PROJECTS} projects"
    title = title.replace(" projects", "\nprojects") if width < _NARROW else title
    lean = [share(o.lean, o.observe) if o.has_lean else "-" for o in rows]
    columns = [
        Column(title, [names[project] for project in projects][:_PROJECTS], least=12),
        Column("Cost", [money(o.observe, o.unpriced > 0) for o in rows], right=True),
        Column("safe", [share(o.safe, o.observe) for o in rows], right=True),
        Column("keep-warm", [share(o.warm, o.observe) for o in rows], right=True, rank=1),
        *[Column("lean", lean, right=True)] * any(o.has_lean for o in rows),
    ]
    return table(columns, width)


def _suggestions(total: Outcome, width: int) -> list[str]:
    lines = []
    for each in suggestions(total):
        lines.append(click.style(each.command, fg="cyan"))
        said = f"would have saved {money(each.saving)}; it {each.reason}"
        lines += notes.labelled("  ", said, width)
    return lines or notes.wrapped("No profile would have saved enough to matter.", width)


def _basis(found: Replay) -> list[str]:
    total, said = found.total, []
    if total.reported:
        error = total.predicted / total.reported - 1
        said.append(
            f"Fit: with nothing changed, the cache model gives {money(total.predicted)} where"
            f" {money(total.reported)} was reported ({error:+z.1%})."
        )
    if total.modelled < total.observe or not total.modelled:
        said.append(
            f"Replayed: {share(total.modelled, total.observe) or 'none'} of the bill. Side calls,"
            " cloud accounts and models other than Claude are counted as they were reported."
        )
    if total.modelled and not total.has_lean:
        said.append("Lean was not played: it needs Claude Code's transcripts.")
    elif total.modelled and total.with_text + total.scaled < total.observe:
        covered = share(total.with_text + total.scaled, total.observe)
        said.append(
            f"Lean needs Claude Code's transcripts, which covered {covered} of the bill;"
            " any other part counts as under safe."
        )
    if total.scaled:
        said.append(
            f"Lean was played on a sample with {share(total.with_text, total.observe)} of the bill,"
            " and scaled up. --all plays everything."
        )
    if total.through_proxy:
        changed = plural(total.through_proxy, "request")
        said.append(f"{changed} that the proxy changed are replayed as the client sent them.")
    if "subscription" in found.billing:
        said.append("A subscription already has the one-hour cache, and is never kept warm.")
    if total.unpriced:
        said.append(f"Dollars leave out {plural(total.unpriced, 'request')} with no known price.")
    return [*said, CAVEAT]
