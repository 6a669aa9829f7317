"""Keeps generated sample history in a ledger of its own."""

from datetime import timedelta
from pathlib import Path

from scrimp.core.times import HOUR_MS
from scrimp.core.turn import Findings
from scrimp.ledger.calendar import Calendar
from scrimp.ledger.database import Ledger, transaction
from scrimp.pricing.catalogue import Catalogue
from scrimp.system.folders import data_folder

DAYS = 365


def demo_path() -> Path:
    return data_folder() / "demo.db"


def fill_demo(db: Ledger, calendar: Calendar, now: int) -> None:
    """Replace the history, unless it was made within the hour, so that it always ends today."""
    today, catalogue = calendar.day(now), Catalogue()
    stamp = f"{now // HOUR_MS} {calendar.midnight(today)} {catalogue.edition}"
    if db.execute("SELECT 1 FROM meta WHERE name = 'demo' AND value = ?", (stamp,)).fetchone():
        return
    from scrimp.ledger.writer import record
    from scrimp.reports.sample import current_work, day_of_work

    found = Findings()
    for back in reversed(range(DAYS)):
        day = today - timedelta(back)
        found.extend(day_of_work(day, calendar.midnight(day), back))
    found.turns = [turn for turn in found.turns if turn.at < now]
    begun = {turn.thread for turn in found.turns}
    found.labels = [pair for pair in found.labels if pair[0] in begun]
    found.extend(current_work(today, now))
    with transaction(db):
        for table in ("observations", "threads", "sessions", "cards"):
            db.execute(f"DELETE FROM {table}")
        record(db, found, catalogue)
        db.execute("INSERT OR REPLACE INTO meta VALUES ('demo', ?)", (stamp,))
