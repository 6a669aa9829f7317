"""Works a status line out anew: reads what is new in one conversation's logs, then the ledger."""

import json
from contextlib import suppress
from pathlib import Path

from scrimp import __version__
from scrimp.agent.pricer import price_in_background
from scrimp.agent.status_sources import Kept, ledger_stamp
from scrimp.config.settings import Settings, load_settings
from scrimp.core.errors import ScrimpError
from scrimp.ledger import latest, queries
from scrimp.ledger.calendar import Calendar, find_zone
from scrimp.ledger.database import open_ledger
from scrimp.logs.agents import LogFile, select_agents
from scrimp.logs.indexer import index_files
from scrimp.reports.snapshot import snapshot_of
from scrimp.system.faults import note_fault
from scrimp.system.files import write_atomically
from scrimp.system.folders import Stamp

MAX_KEPT = 200
_WAIT_S = 0.1


def refresh(path: str, session: str, logs: list[Stamp], inputs: str, now: int) -> Kept:
    settings = load_settings()
    calendar = Calendar(find_zone(settings.timezone))
    caught_up = read_logs("claude", logs, settings)
    # Taken before the reading, so that whatever is written meanwhile shows as a change next time.
    ledger = ledger_stamp()
    with open_ledger(wait_s=_WAIT_S) as db, queries.snapshot(db):
        snapshot = snapshot_of(db, latest.find_session(db, session), calendar, now)
        unpriced = latest.needs_pricing(db, settings.catalogue().edition)
    kept = Kept(
        version=__version__,
        session=session,
        inputs=inputs,
        ledger=ledger,
        until=calendar.around("daily", now)[1] if caught_up and not unpriced else 0,
        style=(settings.warn_pct, settings.crit_pct, settings.color, settings.stale_after_s),
        snapshot=snapshot,
    )
    try:
        if unpriced:
            price_in_background()
        _keep(Path(path), kept)
    except OSError as error:
        note_fault("keeping the status line", error)
    return kept


def read_logs(source: str, logs: list[Stamp], settings: Settings) -> bool:
    """False when the ledger could not be written. It can still be read."""
    if not logs or not any(agent.id == source for agent in select_agents(settings.sources)):
        return True
    try:
        with open_ledger(wait_s=_WAIT_S) as db:
            if changed := [LogFile(source, *log) for log in logs if not latest.is_read(db, *log)]:
                for path, reason in index_files(db, changed, None, settings.redact).items():
                    note_fault("reading a transcript", f"{path}: {reason}")
    except ScrimpError as error:
        note_fault("reading a transcript", error)
        return False
    return True


def _keep(path: Path, kept: Kept) -> None:
    new = not path.exists()
    write_atomically(path, json.dumps(kept).encode())
    if new:
        with suppress(FileNotFoundError):  # Another terminal is pruning too.
            for old in sorted(path.parent.iterdir(), key=lambda p: -p.stat().st_mtime)[MAX_KEPT:]:
                old.unlink()
