"""`scrimp benchmark`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO

import click
from msgspec import Struct

from scrimp.cli import options
from scrimp.cli.output import print_json, print_lines, screen_width
from scrimp.cli.table import Column, table
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import percent, printable
from scrimp.shrink.output import Mode

_MODES: tuple[Mode, ...] = ("safe", "default")


class Row(Struct):
    mode: str
    bytes: int = 0
    tokens: int = 0
    cut_pct: float | None = None
    family: str = ""
    transforms: list[str] = []


@click.command("benchmark")
@click.option("--file", type=click.File("rb"), required=True, help="Saved output, or - for stdin.")
@click.option("--model", default="claude", help="Whose tokens to estimate.", show_default=True)
@click.option(
    "--identity",
    nargs=4,
    metavar="PROVIDER MODEL TOKENIZER SCOPE",
    help="Estimate with the factor that `calibrate` stored for this, instead of --model.",
)
@options.as_json
@options.repository
def command(
    file: BinaryIO, model: str, identity: tuple[str, ...] | None, as_json: bool, path: Path | None
) -> None:
    """Show how much `compress` would cut from a file.

    PATH is the repository whose calibration --identity uses.
    """
    from scrimp.core.tokens import estimate_text

    if identity:
        model, estimate = identity[1], _calibrated(path or Path(), identity)
    else:
        estimate = partial(estimate_text, model=model)
    rows = _measure(file, estimate)
    if as_json:
        return print_json({"evidence": "estimated", "model": model, "rows": rows})
    columns = [
        Column("Mode", [row.mode for row in rows]),
        Column("Bytes", [f"{row.bytes:,}" for row in rows], right=True),
        Column("Tokens", [f"{row.tokens:,}" for row in rows], right=True),
        Column("Cut", [f"{r.cut_pct}%" if r.cut_pct is not None else "" for r in rows], right=True),
        Column("Transforms", [", ".join(row.transforms) for row in rows], least=12, holds="lists"),
    ]
    note = "Tokens are estimated. Fewer tokens is not the same as a smaller bill."
    return print_lines([*table(columns, screen_width()), "", note])


def _calibrated(path: Path, names: tuple[str, ...]) -> Callable[[str], int]:
    from scrimp.config.calibration import Identity, calibrated_estimator, calibration_factor
    from scrimp.system.repository import find_root

    root, identity = find_root(path), Identity(*names)
    if calibration_factor(root, identity) is None:
        name = printable(" / ".join(names))
        raise ScrimpError(f"{name} has no factor in this repository. Run `scrimp calibrate`.")
    return calibrated_estimator(root, identity)


def _measure(file: BinaryIO, estimate: Callable[[str], int]) -> list[Row]:
    from scrimp.agent.filtering import CHUNK, Channel, footer
    from scrimp.config.settings import load_settings
    from scrimp.shrink.redaction import Redactor
    from scrimp.system.receipts import new_id

    def add(row: Row, text: bytes) -> None:
        row.bytes += len(text)
        row.tokens += estimate(text.decode(errors="replace"))

    redactor = Redactor(load_settings().redact)
    original = Row("original")
    modes = [(Row(mode), Channel(redactor, mode)) for mode in _MODES]
    while chunk := file.read(CHUNK):
        add(original, chunk)
        for row, channel in modes:
            add(row, channel.feed(chunk)[1])
    for row, channel in modes:
        add(row, channel.close()[1] + footer(new_id()) * channel.wants_footer)
        row.cut_pct = percent(original.tokens - row.tokens, original.tokens)
        row.family, row.transforms = channel.shortener.family, channel.transforms
    return [original, *(row for row, _ in modes)]
