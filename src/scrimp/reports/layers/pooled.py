"""Layers as a team has them: one sum for each, with no file, command or server named."""

from collections.abc import Iterator, Sequence
from typing import Any

from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import ALL_TIME
from scrimp.reports.layers.analysis import in_turn, merged
from scrimp.reports.layers.records import Layer, Part


def nameless_layers(
    db: Ledger, sessions: Sequence[tuple[str, str]], workers: int
) -> Iterator[list[tuple[Any, ...]]]:
    for each in in_turn(db, sessions, ALL_TIME, False, workers):
        parts = merged(map(_nameless, each.analysis.parts)) if each else []
        yield [(part.layer, part.calls, part.added, part.carried, part.cost) for part in parts]


def _nameless(part: Part) -> Part:
    layer: Layer = "subagents" if part.role else part.layer
    calls = 0 if part.role else part.calls
    return Part(layer, calls=calls, added=part.added, carried=part.carried, cost=part.cost)
