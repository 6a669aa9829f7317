"""`scrimp route`"""

from datetime import UTC, datetime
from typing import get_args

import click

from scrimp.cli import options
from scrimp.cli.output import folded, print_json, print_lines, screen_width
from scrimp.cli.table import Column, table
from scrimp.config.settings import load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import fine_money, printable, short_count, well_formed
from scrimp.core.tokens import estimate_text
from scrimp.core.turn import Usage
from scrimp.providers import routing
from scrimp.providers.definitions import find_model, read_definition, read_models

LISTED = 20
_TOKENS = click.IntRange(0, 10**8)


@click.command("route")
@click.argument("task", nargs=-1, required=True)
@click.option("--models", metavar="JSON|FILE", help="Your own catalogue, instead of the presets.")
@options.definition
@click.option("--model", "names", metavar="NAME", multiple=True, help="Only these. Repeat it.")
@click.option("--risk", type=click.Choice(get_args(routing.Risk)), help="Instead of a guess.")
@click.option("--needs", metavar="CAPABILITY", multiple=True, help="Such as vision. Repeat it.")
@click.option("--context", type=_TOKENS, default=0, metavar="TOKENS", help="Sent with the task.")
@click.option("--output", type=_TOKENS, default=1000, metavar="TOKENS", help="Expected back.")
@options.as_json
def command(
    task: tuple[str, ...],
    models: str | None,
    definition: str | None,
    names: tuple[str, ...],
    risk: routing.Risk | None,
    needs: tuple[str, ...],
    context: int,
    output: int,
    as_json: bool,
) -> None:
    """Chooses a model for TASK by capability, risk, context size and price, and says why.

    It calls nothing. The risk is guessed from the task's English words.
    """
    text = " ".join(task)
    size = Usage(context + estimate_text(text, ""), output=output)
    catalogue = read_models(models) if models is not None else []
    catalogue += read_definition(definition).catalogue() if definition is not None else []
    if models is None and definition is None:
        today = datetime.now(UTC).date()
        catalogue = routing.bundled_models(load_settings().catalogue(), today, size.input)
    catalogue = list(
        {m.name: m for m in [find_model(catalogue, n) for n in names] or catalogue}.values()
    )
    wanted = routing.needs_of(text, risk, [well_formed(each) for each in needs], size)
    candidates = routing.ranked(catalogue, wanted, sized=context > 0)
    chosen = next((each for each in candidates if not each.unfit), None)
    wanted.reasons = routing.explanation(candidates, wanted)
    if as_json:
        print_json({"choice": chosen, "needs": wanted, "candidates": candidates})
    else:
        title = f"{chosen.provider}/{chosen.model}" if chosen else "No model"
        reasons = [folded(printable(reason), "  ", "  ") for reason in wanted.reasons]
        print_lines([click.style(title, bold=True), *reasons, "", *_table(candidates[:LISTED])])
    if not chosen:
        raise ScrimpError("No model is fit for this task. Add one with --models, or ask for less.")


def _table(rows: list[routing.Candidate]) -> list[str]:
    columns = [
        Column("Model", [f"{row.provider}/{row.model}" for row in rows], least=20),
        Column("Tier", [row.tier or "" for row in rows]),
        Column("Window", [short_count(r.window) if r.window else "unknown" for r in rows], True),
        Column("Estimate", [fine_money(row.cost_usd) for row in rows], right=True),
        Column("Ruled out", [row.unfit or "" for row in rows], least=16, holds="prose"),
    ]
    return table(columns, screen_width())
