"""What travels to the team ledger. Nothing leaves the machine that is not in a `Parcel`."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace
from xxhash import xxh3_64_intdigest

from scrimp import __version__
from scrimp.core.formats import printable
from scrimp.ledger import queries
from scrimp.ledger.database import Ledger
from scrimp.team.projects import shared_names

BATCH_TURNS = 10_000
TURN_FIELDS = (
    *("key", "at", "input", "cache_write", "cache_read", "output", "cost", "requests", "doubt"),
    *("billing", "evidence", "only_in", "model"),
)
LAYER_FIELDS = ("layer", "calls", "added", "carried", "cost")

Rows = list[tuple[Any, ...]]
#: Gives the layers of each of these sessions, which are named by agent and name.
LayersOf = Callable[[Ledger, list[tuple[str, str]]], Iterator[Rows]]

_SESSIONS = """
    SELECT id, agent, name, project, summary, (
        SELECT json_array(count(*), max(id)) FROM observations WHERE session = sessions.id)
    FROM sessions LEFT JOIN session_rollup ON session = id ORDER BY first_quarter, id"""
# `doubt` ranks accounts of one request as the local ledger does: the least of it counts.
# `only_in` marks one that another machine may know under another key.
_TURNS = """
    SELECT key, at, input, cache_write, cache_read, output, cost, requests,
        4 * (evidence = 'estimated') + 2 * copied + (subagent != ''), billing, evidence,
        CASE WHEN (source = 'proxy' OR source = 'log' AND anonymous) AND requests AND NOT EXISTS (
            SELECT 1 FROM observations AS o WHERE o.key = turns.key AND o.source != turns.source
        ) THEN source ELSE '' END, models.name
    FROM turns JOIN threads ON threads.id = thread
        JOIN models ON models.id = model JOIN payers ON payers.id = payer
    WHERE turns.session = ?"""


class Parcel(Struct, gc=False):
    """All of one conversation, which replaces what was sent of it. With no turns, it withdraws."""

    id: int
    stamp: int
    agent: str
    project: str
    machine: int
    turns: Rows = []
    layers: Rows = []

    def total(self, *fields: str) -> int:
        places = [TURN_FIELDS.index(field) for field in fields]
        return sum([turn[place] or 0 for turn in self.turns for place in places])

    def shown(self) -> dict[str, object]:
        return asdict(self) | {
            "id": str(self.id),
            "stamp": str(self.stamp),
            "machine": str(self.machine),
            "turns": [dict(zip(TURN_FIELDS, row, strict=True)) for row in self.turns],
            "layers": [dict(zip(LAYER_FIELDS, row, strict=True)) for row in self.layers],
        }


class _Due(NamedTuple):
    row: int
    session: tuple[str, str]
    parcel: Parcel


def batches(
    db: Ledger, agents: Sequence[str] | None, sent: Mapping[int, int], layers_of: LayersOf
) -> Iterator[list[Parcel]]:
    """The conversations whose stamps are not those `sent`, oldest first. Call in a snapshot."""
    due = list(_due(db, agents, sent))
    layers = layers_of(db, [each.session for each in due])
    plain, batch, size = cache(printable), list[Parcel](), 0
    for (row, _, parcel), own in zip(due, layers, strict=True):
        turns = [(*turn[:-1], plain(turn[-1])) for turn in db.execute(_TURNS, (row,))]
        batch.append(replace(parcel, turns=turns, layers=own))
        if (size := size + len(turns)) >= BATCH_TURNS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _due(db: Ledger, agents: Sequence[str] | None, sent: Mapping[int, int]) -> Iterator[_Due]:
    machine, names = _machine(db), shared_names(queries.values_of(db, "project"))
    for row, agent, name, folder, summary, seen in db.execute(_SESSIONS).fetchall():
        identity, project = _hash(machine, agent, name), printable(names[folder])
        stamp = _hash(__version__, project, summary, seen)
        wanted = agents is None or agent in agents
        if wanted and sent.get(identity) != stamp and (summary or identity in sent):
            parcel = Parcel(identity, stamp, printable(agent), project, _hash(machine))
            yield _Due(row, (agent, name), parcel)


def _machine(db: Ledger) -> tuple[str, str]:
    """A copy of a ledger counts as another machine, so that the two never undo each other."""
    (machine,) = db.execute("SELECT value FROM meta WHERE name = 'machine'").fetchone()
    return machine, str(os.stat(db.execute("PRAGMA database_list").fetchone()[2]).st_ino)


def _hash(*values: object) -> int:
    return xxh3_64_intdigest(msgspec.json.encode(values)) - 2**63
