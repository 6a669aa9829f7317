"""`scrimp cache`"""

from heapq import nlargest
from typing import Any

import click
from msgspec.structs import asdict

from scrimp.cli import notes, options
from scrimp.cli.history import History
from scrimp.cli.layers_screen import node_cost, share, times
from scrimp.cli.output import print_json, print_lines, screen_width
from scrimp.cli.selecting import MAX_WIDTH, heading, open_selection, selecting
from scrimp.cli.table import Column, table
from scrimp.core.formats import known_money, money, plural, short_count, short_duration
from scrimp.pricing.rates import PICO_PER_USD
from scrimp.reports.cache import Cache, by_cost, cache_view
from scrimp.reports.layers.records import CAUSES
from scrimp.reports.layers.selection import Selection
from scrimp.reports.names import session_names

_LEGEND = (
    "A rebuild pays again for tokens that the request before it had in the cache."
    " Its size and cause are estimated."
)


@click.command("cache")
@selecting
@click.option(
    "-n",
    "--rows",
    type=click.IntRange(1),
    default=20,
    metavar="N",
    help="List the N costliest rebuilds. The default is 20, and --json has them all.",
)
@options.as_json
def command(rows: int, as_json: bool, **scope: Any) -> None:
    """Shows what the prompt cache saved, and why it had to be rebuilt.

    It selects conversations as `scrimp layers` does: the latest one by default.
    """
    with open_selection(**scope) as (history, selection):
        view = cache_view(selection)
        if as_json:
            print_json(asdict(view) | {"demo": history.demo})
        elif selection.conversations:
            print_lines(_screen(view, history, selection, rows))
        else:
            print_lines(history.why_empty())


def _screen(view: Cache, history: History, selection: Selection, rows: int) -> list[str]:
    width = min(screen_width(), MAX_WIDTH)
    lines = [*heading("The prompt cache", history, selection, width), ""]
    lines += [*_summary(view, selection, width), ""]
    if view.rebuilds:
        lines += [*_causes(view, selection, width), ""]
        lines += [*_rebuilds(view, history, selection, rows, width), ""]
        more = f" See them all with --rows {len(view.rebuilds)}." * (len(view.rebuilds) > rows)
        lines += notes.small_print(_LEGEND + more, width)
    return lines + notes.footnotes(selection.total, width)


def _summary(view: Cache, selection: Selection, width: int) -> list[str]:
    spend = selection.total.spend
    prompts = f"of {short_count(spend.tokens - spend.output)} prompt tokens came from the cache"
    rows = [("Hit rate", f"{view.hit_percent or 0:.1f}%", prompts)]
    rebuilds = plural(len(view.rebuilds), "rebuild")
    if view.saved_usd is None:
        rows.append(("Rebuilds", f"{len(view.rebuilds):,}", ""))
    else:
        saved, extra = round(view.saved_usd * PICO_PER_USD), view.extra_cost_usd
        rows.append(("Saved", money(saved), "against no caching, after paying for the writes"))
        lost = f"to {rebuilds}, out of {notes.cost(selection.total)}"
        partial = any(cause.unpriced for cause in view.causes)
        figure = money(None if extra is None else round(extra * PICO_PER_USD), partial)
        rows.append(("Lost", figure, lost if view.rebuilds else "as nothing was rebuilt"))
    widest = max(len(figure) for _, figure, _ in rows)
    return [
        f"{name:<10}{click.style(figure.rjust(widest), bold=True)}"
        + (f" {said}" if said and len(said) + widest + 11 <= width else "")
        for name, figure, said in rows
    ]


def _causes(view: Cache, selection: Selection, width: int) -> list[str]:
    rows = view.causes
    columns = [
        Column("Cause", [row.title for row in rows], least=12, holds="prose"),
        Column("Rebuilds", [f"{row.rebuilds:,}" for row in rows], right=True, rank=1),
        Column("Tokens", [short_count(row.tokens) for row in rows], right=True, rank=2),
    ]
    if selection.total.spend.known_cost is not None:
        costs = [node_cost(row.cents, row.extra_cost_usd, row.unpriced) for row in rows]
        columns.append(Column("Extra cost", costs, right=True))
        shares = [share(row.share_percent, row.unpriced) for row in rows]
        columns.append(Column("Of total", shares, right=True, rank=3))
    return table(columns, width)


def _rebuilds(
    view: Cache, history: History, selection: Selection, most: int, width: int
) -> list[str]:
    costliest = nlargest(most, view.rebuilds, key=by_cost)
    rows = sorted(costliest, key=lambda row: row.at)
    title = "Rebuilt" if len(rows) == len(view.rebuilds) else f"Costliest {most}"
    sessions = session_names([row.session for row in rows])
    causes = [CAUSES[row.cause] for row in rows]
    in_subagent = any(row.subagent_type for row in rows)
    costs = [known_money(row.extra_cost_usd, row.unpriced) for row in rows]
    columns = [
        Column(title, times([row.at for row in rows], history, selection)),
        *[Column("Session", sessions, rank=3)] * (view.conversation_count > 1),
        *[Column("Subagent", [r.subagent_type for r in rows], rank=4, least=8)] * in_subagent,
        Column("Cause", causes, least=23 if width >= 60 else 10, holds="prose"),
        Column("Pause", [short_duration(r.pause_seconds * 1000) for r in rows], True, rank=1),
        Column("Tokens", [short_count(row.tokens) for row in rows], right=True, rank=2),
        Column("Extra cost", costs, right=True),
        Column("Model", [row.model for row in rows], rank=5),
    ]
    return table(columns, width)
