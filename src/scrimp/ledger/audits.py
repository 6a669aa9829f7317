"""What `scrimp audit` last found in each repository, so that the advice need not audit again."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from scrimp.ledger.database import Ledger, keep_aside


class Waste(Struct, array_like=True):
    agent: str
    path: str
    modified: int  # the file's time in nanoseconds, when it was audited
    cost: int  # picodollars in a month


class Audited(Struct, array_like=True):
    root: str
    at: int
    waste: list[Waste]


def keep(db: Ledger, audited: Audited) -> None:
    row = f"audit:{audited.root}", msgspec.json.encode(audited).decode()
    keep_aside(db, "INSERT OR REPLACE INTO meta VALUES (?, ?)", [row])


def kept(db: Ledger, since: int) -> Iterator[Audited]:
    for (value,) in db.execute("SELECT value FROM meta WHERE name GLOB 'audit:*'").fetchall():
        if (audited := msgspec.json.decode(value, type=Audited)).at >= since:
            yield audited
