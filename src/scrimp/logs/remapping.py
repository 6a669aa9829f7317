"""When an adapter's aliases change, its store is read again."""

import os

from msgspec.structs import replace

from scrimp.ledger import rollup
from scrimp.ledger.database import Ledger, transaction
from scrimp.logs.agents import Agent, LogFile
from scrimp.logs.scanner import Cursor, scan


def forget_if_remapped(db: Ledger, agent: Agent, files: list[LogFile]) -> None:
    """Conversations whose files are gone stay as they were read."""
    (name, aliases, store), key = agent.arguments, f"aliases of {agent.id}"
    row = db.execute("SELECT value FROM meta WHERE name = ?", (key,)).fetchone()
    if row == (aliases,):
        return
    files = [file for file in files if file.arguments == agent.arguments]
    as_read = (replace(file, arguments=(name, row[0], store)) for file in files if row)
    turns = (t for file in as_read for part in scan(file, Cursor()) for t in part.findings.turns)
    sessions = {(name, turn.thread.session) for turn in turns}
    with transaction(db):
        db.executemany(
            "DELETE FROM observations WHERE evidence = 'declared'"
            " AND session = (SELECT id FROM sessions WHERE agent = ? AND name = ?)",
            sessions,
        )
        rollup.refresh(db)
        db.executemany("DELETE FROM files WHERE path = ?", [(os.fsencode(f.path),) for f in files])
        db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, aliases))
