"""Packs turns into what the ledger stores of them. It needs no ledger, so any process can do it.

Packed turns are a few blocks of bytes, which are cheap to hold, to send and to free.
"""

from itertools import groupby

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from scrimp.core.times import DAY_MS
from scrimp.core.turn import Evidence, Payer, Source, Thread, Turn, Usage


class Row(Usage, frozen=True):
    """The columns that differ within a run. sqlite3 binds int and str faster than anything else."""

    at: int = 0
    requests: int = 0
    purpose: str = ""
    anonymous: int = 0
    copied: int = 0
    entries: str = ""
    exchange: str = ""


class Run(Struct, gc=False):
    """Turns that follow each other on one day, and are alike in these."""

    thread: Thread
    payer: Payer
    model: str
    tier: str
    source: Source
    evidence: Evidence
    first_at: int
    last_at: int
    keys: list[int]
    packed: bytes

    def rows(self) -> list[Row]:
        return _unpack(self.packed)


_json = msgspec.json.Encoder().encode
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(list[Row]).decode


def runs_of(turns: list[Turn], keys: list[int] | None = None) -> list[Run]:
    """`keys` stand for the turns' own, as another ledger hashed them."""
    keys = keys or [xxh3_64_intdigest(turn.key.encode()) - 2**63 for turn in turns]
    runs, start = [], 0
    for alike, group in groupby(turns, _alike):
        rows = [  # as tuples, which are made faster than a `Row`
            (
                (usage := turn.usage).input, usage.cache_write, usage.cache_read, usage.output,
                usage.cache_write_long, usage.reasoning, usage.web_searches,
                turn.at, turn.requests, turn.purpose, +turn.anonymous, +turn.copied,
                _json(turn.entries).decode(),
                _json(turn.exchange).decode() if turn.exchange else "",
            )
            for turn in group
        ]  # fmt: skip
        end = start + len(rows)
        times = [turn.at for turn in turns[start:end]]
        runs.append(Run(*alike[1:], min(times), max(times), keys[start:end], _pack(rows)))
        start = end
    return runs


def _alike(t: Turn) -> tuple[int, Thread, Payer, str, str, Source, Evidence]:
    return t.at // DAY_MS, t.thread, t.payer, t.model, t.tier, t.source, t.evidence
