"""Layers as a team has them: one sum for each, with no file, command or server named."""

from collections.abc import Sequence
from typing import Any

from scrimp.ledger.database import Ledger
from scrimp.reports.layers.analysis import conversations, merged
from scrimp.reports.layers.records import Layer, Part


def nameless_layers(
    db: Ledger, sessions: Sequence[tuple[str, str]], workers: int
) -> dict[tuple[str, str], list[tuple[Any, ...]]]:
    return {
        (each.agent, each.session): [
            (part.layer, part.calls, part.added, part.carried, part.cost)
            for part in merged(map(_nameless, each.analysis.parts))
        ]
        for each in conversations(db, sessions, workers=workers)
    }


def _nameless(part: Part) -> Part:
    layer: Layer = "subagents" if part.role else part.layer
    calls = 0 if part.role else part.calls
    return Part(layer, calls=calls, added=part.added, carried=part.carried, cost=part.cost)
