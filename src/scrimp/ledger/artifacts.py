"""The hashes of what this user's scrimp wrote into repositories."""

import os
from pathlib import Path

from scrimp.ledger.database import open_ledger, transaction

#: Versions of each file, so that a reader can trust one that has just been replaced.
_KEPT = 50


def remember(path: Path, hash: str) -> None:
    name = os.fsencode(path)
    with open_ledger() as db, transaction(db):
        db.execute("INSERT OR REPLACE INTO artifacts (hash, path) VALUES (?, ?)", (hash, name))
        db.execute(
            "DELETE FROM artifacts WHERE id IN (SELECT id FROM artifacts WHERE path = ?"
            " ORDER BY id DESC LIMIT -1 OFFSET ?)",
            (name, _KEPT),
        )


def is_known(hash: str) -> bool:
    with open_ledger() as db:
        return bool(db.execute("SELECT 1 FROM artifacts WHERE hash = ?", (hash,)).fetchone())


def claim_offer(hash: str) -> bool:
    """True the first time only."""
    with open_ledger(wait_s=0.5) as db:
        query = "UPDATE artifacts SET offered = 1 WHERE hash = ? AND NOT offered"
        return db.execute(query, (hash,)).rowcount > 0
