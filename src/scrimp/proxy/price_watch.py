"""With `refresh_prices`, fetches prices when the proxy meets a model that has none."""

import subprocess
import threading
import time

from scrimp.config.settings import Settings
from scrimp.core.times import DAY_MS
from scrimp.core.turn import Findings
from scrimp.ledger.cards import stored_card
from scrimp.ledger.database import Ledger
from scrimp.system.faults import note_fault
from scrimp.system.processes import own_command

QUIET_S = 3600
_WAIT_S = 300


class PriceWatch:
    """A listener of the recorder. Another process does the work, so no request is slowed."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._next = settings, 0.0

    def __call__(self, db: Ledger, batch: Findings) -> None:
        if self._settings.refresh_prices and time.time() >= self._next and _lacks_rates(db, batch):
            self._next = time.time() + QUIET_S
            threading.Thread(target=self._refresh, name="prices", daemon=True).start()

    def _refresh(self) -> None:
        argv = own_command("prices", "update", "--new-only")
        argv += ["--allow-network", *["--allow-private-network"] * self._settings.prices_private]
        try:
            done = subprocess.run(argv, input=b"", capture_output=True, timeout=_WAIT_S)
            if done.returncode:
                note_fault("refreshing prices", done.stderr.decode(errors="replace").strip())
        except (OSError, subprocess.TimeoutExpired) as error:
            note_fault("refreshing prices", error)


def _lacks_rates(db: Ledger, batch: Findings) -> bool:
    for name, tier, day in {(t.model, t.tier, t.at // DAY_MS) for t in batch.turns if t.requests}:
        row = db.execute("SELECT id FROM models WHERE name = ? AND tier = ?", (name, tier))
        if (card := stored_card(db, row.fetchone()[0], day)) and not card.is_priced:
            return True
    return False
