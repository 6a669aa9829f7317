"""Looks up rates in a process of its own, for commands that cannot wait for the catalogue."""

import time
from contextlib import suppress
from pathlib import Path

from scrimp.config.settings import load_settings
from scrimp.ledger.cards import reprice
from scrimp.ledger.database import open_ledger
from scrimp.system.faults import note_fault
from scrimp.system.folders import data_folder

#: Longer than a pricer waits for a locked ledger. One that failed is tried again after this.
RETRY_S = 120


def claim_path() -> Path:
    return data_folder() / "pricing.claim"


def price_in_background() -> None:
    """Whoever makes the claim starts the process, which removes the claim when it succeeds."""
    claim = claim_path()
    with suppress(FileNotFoundError):
        if abs(time.time() - claim.stat().st_mtime) > RETRY_S:
            claim.unlink()
    with suppress(FileExistsError):
        claim.touch(0o600, exist_ok=False)
        from scrimp.system.processes import own_command, start_detached

        start_detached(own_command(module="scrimp.agent.pricer"))


def main() -> None:
    try:
        with open_ledger() as db:
            reprice(db, load_settings().catalogue())
        claim_path().unlink(missing_ok=True)
    except Exception as error:
        note_fault("pricing in the background", error)


if __name__ == "__main__":
    main()
