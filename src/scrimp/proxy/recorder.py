"""Writes findings to the ledger from a thread, so that no request ever waits for the disk."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence

import msgspec

from scrimp.config.settings import Settings
from scrimp.core.errors import ScrimpError
from scrimp.core.turn import Findings
from scrimp.ledger import journal
from scrimp.ledger.cards import reprice
from scrimp.ledger.database import Ledger, open_ledger, transaction
from scrimp.ledger.writer import record
from scrimp.proxy.live_settings import LiveSettings
from scrimp.system.faults import note_fault
from scrimp.system.files import write_atomically
from scrimp.system.folders import data_folder
from scrimp.system.secret_names import redact_names

#: Called on the recorder's thread with each batch that has been stored.
Listener = Callable[[Ledger, Findings], None]

MAX_WAITING = 20_000
_BATCH = 500
_GATHER_S = 0.05
_RETRY_S = 1.0


def collect_events(db: Ledger, _stored: Findings) -> None:
    """A listener: receipts and the guard's decisions join the journal."""
    journal.collect(db)


class Recorder:
    """While the ledger is unusable, findings wait in memory, then in a file for the next run."""

    def __init__(
        self,
        settings: LiveSettings,
        listeners: Sequence[Listener] = (),
        repriced: Callable[[Ledger], None] = lambda _db: None,
    ) -> None:
        self._settings, self._listeners, self._repriced = settings, listeners, repriced
        self._priced_by: Settings | None = None
        self._waiting: deque[Findings] = deque()
        self._writing = threading.Lock()
        self._wake, self._closed = threading.Event(), threading.Event()
        self._spool = data_folder() / "unrecorded"
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def add(self, findings: Findings) -> None:
        if len(self._waiting) < MAX_WAITING:
            self._waiting.append(findings)
        else:
            note_fault("recording", f"over {MAX_WAITING} requests are waiting; newer ones are lost")
        self._wake.set()

    def flush(self) -> bool:
        """Whether everything added so far is now in the ledger."""
        with self._writing:
            try:
                for _ in range(0, len(self._waiting), _BATCH):
                    self._write_batch()
            except Exception as error:
                note_fault("writing to the ledger", error)
                return False
        return True

    def close(self) -> None:
        self._closed.set()
        self._wake.set()
        self._thread.join()
        if not self.flush():
            for findings in self._waiting:
                redact_names(findings, self._settings.now.redact)
            try:
                content = msgspec.json.encode(list(self._waiting))
                write_atomically(self._spool / f"{os.urandom(8).hex()}.json", content)
            except OSError as error:
                note_fault("keeping unrecorded requests", error)

    def _run(self) -> None:
        self._take_spooled()
        while self._wake.wait() and not self._closed.wait(_GATHER_S):
            self._wake.clear()
            if not self.flush():
                self._closed.wait(_RETRY_S)
                self._wake.set()
            if self._closed.is_set():
                break

    def _take_spooled(self) -> None:
        try:
            for path in self._spool.glob("*.json"):
                taken = path.rename(path.with_suffix(".taken"))
                self._waiting += msgspec.json.decode(taken.read_bytes(), type=list[Findings])
                self._wake.set()
                taken.unlink()
        except (OSError, ValueError) as error:
            note_fault("reading unrecorded requests", error)

    def _write_batch(self) -> None:
        count, batch = min(len(self._waiting), _BATCH), Findings()
        for position in range(count):
            batch.extend(self._waiting[position])
        try:
            settings = self._settings.refresh()
            redact_names(batch, settings.redact)
            with open_ledger(wait_s=2) as db:
                self._reprice(db, settings)
                with transaction(db):
                    record(db, batch, settings.catalogue())  # Prices may be refreshed.
                    journal.append_requests(db, batch.turns)
                self._forget(count)
                self._announce(db, batch)
        except ScrimpError, OSError:
            raise
        except Exception as error:  # Trying again cannot help, and would hold up all the rest.
            note_fault("recording a request", error)
            self._forget(count)

    def _reprice(self, db: Ledger, settings: Settings) -> None:
        """The ledger keeps rates for days ahead, which would outlast an edit to the prices."""
        if settings is not self._priced_by and self._settings.has_users_prices:
            try:
                reprice(db, settings.catalogue())
                self._repriced(db)
                self._priced_by = settings
            except Exception as error:  # The batch is stored all the same.
                note_fault("repricing", error)

    def _forget(self, count: int) -> None:
        for _ in range(count):
            self._waiting.popleft()

    def _announce(self, db: Ledger, batch: Findings) -> None:
        for listener in self._listeners:
            try:
                listener(db, batch)
            except Exception as error:
                note_fault("publishing status", error)
