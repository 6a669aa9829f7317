"""`scrimp layers`"""

from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict

from scrimp.cli import options
from scrimp.cli.layers_screen import Screen
from scrimp.cli.output import print_json, print_lines
from scrimp.cli.selecting import open_selection, selecting
from scrimp.reports.layers.records import TITLES
from scrimp.reports.layers.view import ROWS, layers_view

_ROWS_SHOWN, _CHILDREN_SHOWN = 5, 3


@click.command("layers")
@selecting
@options.team
@click.option(
    "-l",
    "--layer",
    type=click.Choice(list(TITLES), case_sensitive=False),
    metavar="NAME",
    help=f"One layer in full: {', '.join(TITLES)}.",
)
@click.option(
    "-n", "--rows", type=click.IntRange(1), metavar="N", help="Show N rows in every list."
)
@options.as_json
@options.html
def command(
    layer: str | None, rows: int | None, as_json: bool, html: Path | None, **scope: Any
) -> None:
    """Shows where the money went. Whatever enters the context is paid for when it is written,
    and again on every later request.

    It shows the latest conversation, in this project if there is one. SESSION is the start of an
    id, and FILE is a transcript anywhere. With --last, a date, a project or a source, it sums
    all that match.
    """
    if html and (layer or rows or as_json):
        raise click.UsageError("--html saves every layer, and takes no --layer, --rows or --json")
    with open_selection(**scope) as (history, selection):
        if html:
            from scrimp.cli.dashboard import scope_of
            from scrimp.web.export import export_layers

            span = history.span(scope["since"], scope["until"], scope["last"])
            export_layers(scope_of(history, span), selection, html)
            click.echo(html.resolve().as_uri())
            return
        if rows or layer or as_json:
            view = layers_view(selection, rows or (None if layer else ROWS))
        else:
            view = layers_view(selection, _ROWS_SHOWN, _CHILDREN_SHOWN)
        if layer:
            view.layers = [node for node in view.layers if node.name == layer]
        if as_json:
            print_json(asdict(view) | {"demo": history.demo})
        elif not selection.conversations:
            print_lines(history.why_empty())
        else:
            screen = Screen(view, history, selection)
            print_lines(screen.one_layer(layer) if layer else screen.whole(expand_all=bool(rows)))
