"""What the ledger holds after indexing, in forms that are short to compare."""

import json
import sqlite3

from scrimp.core.turn import Thread, Turn, Usage

#: 2026-10-01T10:00:00Z
START = 1_790_848_800_000

_TURNS = (
    "FROM turns JOIN threads ON threads.id = thread JOIN sessions ON sessions.id = turns.session"
    " JOIN models ON models.id = model ORDER BY at, output"
)


def iso(seconds):
    return f"2026-10-01T10:{seconds // 60:02}:{seconds % 60:02}.000Z"


def proxied(second, *counts, conversation="~one", model="gpt-5", agent="", project=""):
    """A request from a client that names neither itself nor its conversation."""
    thread, at = Thread(agent, conversation, project), START + round(second * 1000)
    return Turn(f"{conversation} {at}", at, thread, model, Usage(*counts), source="proxy")


def columns(home, names):
    assert not home.index().problems
    return home.sql(f"SELECT {names} {_TURNS}")


def counts(home):
    """Each request's uncached input, cache write, cache read and output."""
    return columns(home, "input, cache_write, cache_read, output")


def threads(home):
    return columns(home, "sessions.name, project, subagent, role")


def entries(home):
    rows = columns(home, "entries")
    return [[(kind, name, about) for kind, _, name, about in json.loads(row)] for (row,) in rows]


def live_database(home, name, schema):
    """As an agent holds it: open, with everything still in the write-ahead log."""
    db = sqlite3.connect(home.write(name, b""), isolation_level=None)
    db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; {schema}")
    return db
