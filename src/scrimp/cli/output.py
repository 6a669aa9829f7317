"""Prints text, JSON and CSV so that no name from a log can act on a terminal or a spreadsheet."""

import io
import os
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import click
import msgspec

from scrimp.core.formats import printable

#: Controls that JSON allows unescaped: the 8-bit ones, and those that reorder text.
_UNESCAPED = "[\x80-\x9f\u202a-\u202e\u2066-\u2069]"
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def screen_size() -> os.terminal_size:
    import shutil  # It loads three compression libraries, which JSON has no need of.

    return shutil.get_terminal_size()


def screen_width() -> int:
    return screen_size().columns


def screen_height() -> int:
    return screen_size().lines


def warn(message: str) -> None:
    click.echo(f"scrimp: {printable(message)}", err=True)


def print_lines(lines: Iterable[str]) -> None:
    """The lines may be styled, so names in them must already be `printable`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    click.echo("\n".join(lines))


def folded(text: str, first: str = "", later: str = "") -> str:
    """Wrapped between words for a terminal, and left as one line for a program."""
    if not sys.stdout.isatty():
        return first + text
    import textwrap

    lines = textwrap.wrap(
        text, max(20, screen_width() - len(later)), break_long_words=False, break_on_hyphens=False
    )
    return first + f"\n{later}".join(lines)


def print_prose(lines: Iterable[str]) -> None:
    """Plain sentences. One that is too long goes on under its own indent."""
    parts = [(line.lstrip(" "), line[: len(line) - len(line.lstrip(" "))]) for line in lines]
    print_lines(folded(printable(text), indent, f"{indent}  ") for text, indent in parts)


def from_home(text: str) -> str:
    """Writes the home folder as `~`, where a path starts with it."""
    home = re.escape(os.path.expanduser("~") + os.sep)
    return re.sub(rf"(?<!\S){home}", lambda _: f"~{os.sep}", text)


def print_json(value: object) -> None:
    """Indented for a person, and compact for a program."""
    data = msgspec.json.encode(value)
    if sys.stdout.isatty():
        data = msgspec.json.format(data)
    if not data.isascii():
        data = re.sub(_UNESCAPED, lambda found: f"\\u{ord(found[0]):04x}", data.decode()).encode()
    click.echo(data, nl=False)  # It would copy megabytes to add the line's end.
    click.echo(b"")


def print_csv(fields: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    import csv

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(fields)
    writer.writerows(zip(*map(_csv_column, zip(*rows, strict=True)), strict=True))
    click.echo(text.getvalue().encode(), nl=False)


def _csv_column(values: tuple[Any, ...]) -> Iterable[object]:
    """A column holds one type, and perhaps None."""
    example = next((value for value in values if value is not None), None)
    if isinstance(example, str | tuple):
        return map({value: _csv_text(value) for value in set(values)}.get, values)
    if isinstance(example, float):
        return (None if v is None else f"{v:.9f}".rstrip("0").rstrip(".") for v in values)
    if isinstance(example, datetime):
        written: list[str] = msgspec.to_builtins(values)
        return written
    return values


def _csv_text(value: str | tuple[str, ...]) -> str:
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
    text = printable(value if isinstance(value, str) else " ".join(value))
    return ";".join(map(_as_text, text.split(";"))) if ";" in text else _as_text(text)


def _as_text(cell: str) -> str:
    return f"'{cell}" if cell.lstrip(' "').startswith(_FORMULA_STARTS) else cell
