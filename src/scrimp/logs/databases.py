"""Reads an agent's SQLite database while the agent may be using it."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path


def open_database(path: str) -> closing[sqlite3.Connection]:
    """Never blocks the agent, and leaves no file behind.

    With no write-ahead log the database is not in use, and SQLite would make one even to read.
    """
    file = Path(os.path.realpath(path))
    mode = "mode=ro" if os.path.exists(f"{file}-wal") else "immutable=1"
    db = sqlite3.connect(f"{file.as_uri()}?{mode}", uri=True, timeout=0.5)
    db.row_factory = sqlite3.Row
    db.text_factory = lambda text: text.decode(errors="replace")
    return closing(db)


def has_table(db: sqlite3.Connection, name: str) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone())
