"""`scrimp savings`"""

import os
from datetime import date
from math import isfinite
from pathlib import Path
from typing import Any

import click

from scrimp.cli import notes, options
from scrimp.cli.history import History, open_history
from scrimp.cli.output import print_json, print_lines, screen_width
from scrimp.cli.table import Column, table
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import money, plural, share, short_count
from scrimp.ledger import savings
from scrimp.ledger.queries import values_of
from scrimp.ledger.savings import Saved
from scrimp.planner.terms import Terms
from scrimp.pricing.rates import Card, Rates, usd
from scrimp.reports.names import project_names
from scrimp.reports.savings import (
    LEVERS,
    LeftOut,
    Savings,
    left_out,
    realised,
    saved_percent,
    savings_record,
)
from scrimp.system.repository import is_inside, projects_in

_MAX_WIDTH = 100
_MAX_PER_M = 1_000_000
_ROWS = 14
_NOTHING = (
    "No request has gone through the proxy yet. Start an agent with `scrimp run claude`,"
    " or see what that would have saved with `scrimp replay`."
)
_NO_MATCH = "No request through the proxy matches. Widen the dates, or drop a filter."


@click.command("savings")
@options.repository
@options.period
@options.scope
@click.option("--model", metavar="NAME", help="Price what has no known price as this model.")
@click.option(
    "--input-per-m",
    type=float,
    metavar="USD",
    help="Or at this many dollars for a million input tokens.",
)
@options.as_json
@options.offline
def command(
    path: Path | None,
    since: date | None,
    until: date | None,
    last: int | None,
    model: str | None,
    input_per_m: float | None,
    as_json: bool,
    **scope: Any,
) -> None:
    """Compares what requests through the proxy cost with what they would have cost without it.

    PATH keeps to the projects in that folder.
    """
    options.check_period(since, until, last)
    if path and scope["project"]:
        raise click.UsageError("Choose either PATH or --project")
    with open_history(**scope) as history:
        given, span = _given(history, model, input_per_m), history.span(since, until, last)
        if path:
            history.only["project"] = _projects_at(history, path)
        found = realised(history.db, history.calendar, span, history.only, given)
        why_empty = _NO_MATCH if savings.total(history.db).requests else _NOTHING
    commands = left_out(span, model or "", given)
    if as_json:
        record = {"runs": commands.runs, "tokens": commands.tokens, "usd": usd(commands.cost)}
        print_json(savings_record(found) | {"commands": record})
        return
    width = min(screen_width(), _MAX_WIDTH)
    lines = _screen(found, width) if found.total.requests else notes.wrapped(why_empty, width)
    print_lines(lines + _commands(commands, width))


def _given(history: History, model: str | None, per_m: float | None) -> Card | None:
    if per_m is not None:
        if not (isfinite(per_m) and 0 <= per_m <= _MAX_PER_M):
            raise click.UsageError(f"--input-per-m must be from 0 to {_MAX_PER_M:,}")
        terms = Terms()
        ratios = 1, terms.output, terms.read, terms.write, terms.long_write
        return Card((Rates(*(round(per_m * 10**6 * ratio) for ratio in ratios)),))
    if model is None:
        return None
    card = history.settings.catalogue().card(model, "", history.calendar.day(history.now))
    if card.rates(0, 0).input is None:
        raise ScrimpError(f"No price is known for {model!r}. Give one with --input-per-m.")
    return card


def _projects_at(history: History, folder: Path) -> list[str]:
    """Those in the folder, or else the nearest that holds it."""
    known = values_of(history.db, "project")
    around = [each for each in known if os.path.isabs(each) and is_inside(folder, each)]
    return projects_in(folder, known) or sorted(around, key=len)[-1:]


def _screen(found: Savings, width: int) -> list[str]:
    total, names = found.total, project_names(found.projects)
    equivalent = ", API-equivalent" * (found.billing == ["subscription"])
    lines = [click.style(f"What the proxy saved (estimated{equivalent})", bold=True)]
    lines += [*_summary(total), ""]
    if used := [name for name in LEVERS if getattr(total, name)]:
        whole = total.cost + total.net
        columns = [
            Column("Lever", [LEVERS[name] for name in used]),
            Column("Saved", [money(getattr(total, name)) for name in used], right=True),
            Column("Of bill", [share(getattr(total, name), whole) for name in used], right=True),
        ]
        lines += [*table(columns, width, colours=_losses([getattr(total, n) for n in used])), ""]
    projects = {names[project]: saved for project, saved in found.projects.items()}
    for title, groups in (("Profile", found.profiles), ("Project", projects), ("Day", found.days)):
        rows = list(groups.items())
        if len(rows) > _ROWS:
            half = _ROWS // 2
            title += " (latest)" if title == "Day" else " (best and worst)"
            rows = rows[-_ROWS:] if groups is found.days else rows[:half] + rows[-half:]
        lines += [*_table(title, rows, width), ""]
    return lines + notes.small_print(_basis(found), width)


def _summary(total: Saved) -> list[str]:
    lines = []
    if total.known_net is not None:
        word, colour = ("Lost", "red") if total.net < 0 else ("Saved", "green")
        figure = click.style(money(abs(total.net)), fg=colour, bold=True)
        lines.append(
            f"{word} {figure} ({abs(saved_percent(total) or 0):.1f}%): {money(total.cost)}"
            f" instead of {money(total.cost + total.net)}"
        )
    left = f", {short_count(total.tokens)} prompt tokens left out" * (total.tokens > 0)
    lines.append(f"{plural(total.requests, 'request')}, {total.changed:,} affected{left}")
    if total.refreshes:
        cost = money(total.refresh_cost if total.known_net is not None else None)
        lines.append(f"Keep-warm refreshes: {total.refreshes:,}, for {cost}, already taken off")
    return lines


def _table(title: str, rows: list[tuple[str, Saved]], width: int) -> list[str]:
    each = [saved for _, saved in rows]
    costs = [money(None if s.known_net is None else s.cost, s.unpriced > 0) for s in each]
    columns = [
        Column(title, [name for name, _ in rows], least=12),
        Column("Requests", [f"{s.requests:,}" for s in each], right=True, rank=2),
        Column("Cost", costs, right=True, rank=1),
        Column("Saved", [money(s.known_net) for s in each], right=True),
        Column("Of bill", [share(s.net, s.cost + s.net) for s in each], right=True),
    ]
    return table(columns, width, colours=_losses([s.net for s in each]))


def _losses(figures: list[int]) -> dict[int, str]:
    return {row: "red" for row, figure in enumerate(figures) if figure < 0}


def _basis(found: Savings) -> str:
    text = "The bill without the proxy was never sent: it is worked out, with the cache."
    if "subscription" in found.billing:
        text += " Subscription dollars are API-equivalent, not a bill."
    if found.total.unpriced:
        text += (
            f" Dollars leave out {plural(found.total.unpriced, 'request')} with no known price;"
            " give one with --model or --input-per-m."
        )
    return text


def _commands(commands: LeftOut, width: int) -> list[str]:
    if not commands.runs:
        return []
    worth = (
        "Price them with --model or --input-per-m."
        if commands.cost is None
        else f"Read once at the rate given, they would cost {money(commands.cost)}."
    )
    text = (
        f"Apart from that, `compress`, `wrap` and hooks left out about {commands.tokens:,} tokens"
        f" in {plural(commands.runs, 'run')}, by the receipts still kept for all projects. {worth}"
    )
    return ["", *notes.wrapped(text, width)]
