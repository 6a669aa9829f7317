"""Reads tokensniff's `history.ndjson`.

A row has a total, the cache reads and a cost, but does not say how the other tokens divide between
input and output. They are divided so that scrimp's rates give the row's cost, where any division
does. The total and the cache reads stay exact.
"""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.subjects import MAX_NAME
from scrimp.core.turn import Count, Thread, Turn, Usage
from scrimp.pricing.catalogue import Catalogue
from scrimp.pricing.rates import PICO_PER_USD, Card, Rates

MAX_LINE_BYTES = 10_000

_Name = Annotated[str, Meta(max_length=MAX_NAME)]
_LIKE_A_ROW = re.compile(rb'^(?:\xef\xbb\xbf)?[ \t]*\{(?=[^{}\n]*"ts" ?:)[^{}\n]*"tk" ?:', re.M)


class _Row(Struct, gc=False):
    ts: Annotated[int, Meta(ge=10**12, le=10**13)]
    tk: Count
    m: _Name
    s: _Name = ""
    t: int = 0
    c: Annotated[float, Meta(ge=0, le=10**6)] | None = None  # 0 when it knew no price
    cr: Count = 0
    th: Count = 0


_ROW = msgspec.json.Decoder(_Row, strict=False)


def is_history(head: bytes) -> bool:
    return bool(_LIKE_A_ROW.search(head))


def read_history(path: Path, catalogue: Catalogue, problems: list[str]) -> Iterator[Turn]:
    @cache
    def card(model: str, day: date) -> Card:
        return catalogue.card(model, "", day)

    for row in _rows(path, problems):
        day = datetime.fromtimestamp(row.ts / 1000, UTC).date()
        yield Turn(
            f"tokensniff {row.s} {row.ts} {row.t}",
            row.ts,
            Thread("claude", row.s or "tokensniff"),
            row.m,
            _usage(row, card(row.m, day).rates(row.tk, row.ts)),
            anonymous=True,
            source="import",
            evidence="estimated",
        )


def _rows(path: Path, problems: list[str]) -> Iterator[_Row]:
    with path.open("rb") as file:
        number = 1
        while line := file.readline(MAX_LINE_BYTES):
            try:
                if line.strip() and (row := decode(_ROW, line)).tk:
                    if row.cr > row.tk:
                        raise ValueError("more cache reads than tokens")
                    yield row
            except BAD_DATA as error:
                problems.append(f"line {number}: {error}")
            number += line.endswith(b"\n")


def _usage(row: _Row, rates: Rates) -> Usage:
    rest, output = row.tk - row.cr, row.th
    least = rates.cost(Usage(rest, cache_read=row.cr))
    most = rates.cost(Usage(output=rest, cache_read=row.cr))
    if row.c and least is not None and most is not None and most > least:
        output = round(rest * (row.c * PICO_PER_USD - least) / (most - least))
    output = min(max(output, 0), rest)
    return Usage(rest - output, cache_read=row.cr, output=output, reasoning=min(row.th, output))
