"""A table that fits the terminal."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Literal

import click
from msgspec import Struct

from scrimp.core.formats import printable

GAP = "  "


class Column(Struct):
    title: str  # may have two lines
    cells: Iterable[str]  # not read if even the title has no room
    right: bool = False
    rank: int = 0  # when room is short the highest ranks are left out, but never 0
    least: int | None = None  # the width that it may be cut down to; None is never cut
    holds: Literal["names", "lists", "prose"] = "names"  # which lose their middle, items or end


class _Measured:
    def __init__(self, column: Column) -> None:
        self.column, self.cells = column, list(column.cells)
        text = "".join(self.cells)
        self.plain = text.isascii() and text.isprintable()
        if not self.plain:
            self.cells = list(map(printable, self.cells))
        widest = max(map(len if self.plain else text_width, self.cells), default=0)
        self.widest = self.width = max(widest, _title_width(column))
        self.least = min(self.width, max(column.least or self.width, _title_width(column)))

    def fitted(self) -> Iterable[str]:
        right = self.column.right
        if self.plain and self.width == self.widest:
            return map(str.rjust if right else str.ljust, self.cells, repeat(self.width))
        fitted = {cell: fit(self._shortened(cell), self.width, right) for cell in set(self.cells)}
        return map(fitted.__getitem__, self.cells)

    def _shortened(self, cell: str) -> str:
        holds = self.column.holds
        if holds == "names" or text_width(cell) <= self.width:
            return cell
        if holds == "lists":
            return _first_items(cell, self.width)
        return f"{_head(cell, self.width - 1)}…"


def table(
    columns: Sequence[Column],
    width: int,
    total: bool = False,
    colours: Mapping[int, str] | None = None,
) -> list[str]:
    """The lines of a table. With `total` its last row is set apart; `colours` go by row."""
    shown = _layout(columns, width)
    height = max(each.column.title.count("\n") for each in shown) + 1
    titles = [("\n" * height + each.column.title).split("\n")[-height:] for each in shown]
    heading = [
        GAP.join(fit(text, c.width, c.column.right) for text, c in zip(line, shown, strict=True))
        for line in zip(*titles, strict=True)
    ]
    rule = click.style("─" * len(heading[0]), dim=True)
    body = [GAP.join(row).rstrip() for row in zip(*(c.fitted() for c in shown), strict=True)]
    for row, colour in (colours or {}).items():
        body[row] = click.style(body[row], fg=colour)
    if total:
        body[-1:] = [rule, click.style(body[-1], bold=True)]
    return [*(click.style(line.rstrip(), bold=True) for line in heading), rule, *body]


def text_width(text: str) -> int:
    """In terminal cells."""
    if text.isascii():
        return len(text)
    spacing = [each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf")]
    return len(spacing) + sum(unicodedata.east_asian_width(each) in "WF" for each in spacing)


def styled_width(line: str) -> int:
    return text_width(click.unstyle(line))


def fit(text: str, width: int, right: bool = False) -> str:
    """Pad, or cut out the middle, since names tend to differ at their ends."""
    if text_width(text) > width:
        head, tail = _head(text, width // 2), text[len(text) - (width - 1) // 2 :]
        while text_width(head) + 1 + text_width(tail) > width:
            tail = tail[1:]
        return f"{head}…{tail}{' ' * (width - text_width(head) - 1 - text_width(tail))}"
    padding = " " * (width - text_width(text))
    return padding + text if right else text + padding


def clipped(text: str, width: int) -> str:
    """Drops the last items of a list until it fits."""
    while text_width(text) > width and ", " in text:
        text = text.rpartition(", ")[0]
    return fit(text, width).rstrip()


def _head(text: str, width: int) -> str:
    head = text[:width]
    while text_width(head) > width:
        head = head[:-1]
    return head


def _first_items(text: str, width: int) -> str:
    """As many as fit, and how many more there are."""
    items, kept = text.split(", "), text.count(", ")
    while kept and text_width(text) > width:
        text, kept = f"{', '.join(items[:kept])} +{len(items) - kept}", kept - 1
    return text


def _title_width(column: Column) -> int:
    return max(map(len, column.title.split("\n")))


def _layout(columns: Sequence[Column], width: int) -> list[_Measured]:
    kept: dict[int, _Measured] = {}
    room = width + len(GAP)
    for rank in sorted({column.rank for column in columns}):
        wanted = {place: column for place, column in enumerate(columns) if column.rank == rank}
        if rank and sum(_title_width(column) + len(GAP) for column in wanted.values()) > room:
            continue
        measured = {place: _Measured(column) for place, column in wanted.items()}
        needed = sum(each.least + len(GAP) for each in measured.values())
        if not rank or needed <= room:
            kept |= measured
            room -= needed
    # What room is left goes to the columns that were cut, the most important first.
    for each in kept.values():
        each.width = min(each.widest, each.least + max(room, 0))
        room -= each.width - each.least
    return [kept[place] for place in sorted(kept)]
