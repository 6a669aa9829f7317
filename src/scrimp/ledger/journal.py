"""The append-only journal. Each entry holds the hash of the one before it.

The head, which is the last entry's number and hash, moves in the same transaction. So a kill leaves
both or neither, and entries removed from the end are missed.
"""

import hashlib
import json
from collections.abc import Iterator
from itertools import batched
from typing import Any, Literal

import msgspec
from msgspec import Struct

from scrimp.core.jsonish import BAD_DATA
from scrimp.core.times import now_ms
from scrimp.core.turn import Turn
from scrimp.ledger.database import Ledger, transaction
from scrimp.system import inbox

_AT_ONCE = 1000


class Entry(Struct):
    """One entry of the journal. Its hash is the SHA-256 of its text as it is stored."""

    number: int
    previous: str
    at: int
    kind: str
    data: Any


class Break(Struct):
    first: int
    last: int
    problem: Literal["edited", "removed", "reordered", "added"]


class Chain(Struct):
    entries: int
    head: str
    breaks: list[Break]


class _Link(Struct):
    number: int
    previous: str
    kind: str


def append(db: Ledger, kind: str, data: object, at: int = 0, event: str | None = None) -> int:
    """Call inside a transaction. Returns the entry's number."""
    last, previous = _head(db)
    (highest,) = db.execute("SELECT coalesce(max(number), 0) FROM journal").fetchone()
    number = max(last, highest) + 1
    entry = Entry(number, previous, at or now_ms(), kind, data)
    text = json.dumps(msgspec.to_builtins(entry), separators=(",", ":"))
    row = number, kind, text, _hash(text.encode()), event
    db.execute("INSERT INTO journal VALUES (?, ?, ?, ?, ?)", row)
    db.execute("REPLACE INTO journal_head VALUES (1, ?, ?)", (number, row[3]))
    return number


def append_requests(db: Ledger, turns: list[Turn]) -> None:
    """One entry for the whole batch."""
    rows = [
        (t.key, t.at, t.thread.session, t.model, t.exchange and t.exchange.status, t.usage)
        for t in turns
    ]
    if rows:
        append(db, "requests", rows)


def collect(db: Ledger) -> None:
    """Moves the inbox into the journal. An event's name keeps it from being entered twice."""
    for names in batched(inbox.waiting(), _AT_ONCE, strict=False):
        with transaction(db):
            for name in names:
                entered = db.execute("SELECT 1 FROM journal WHERE event = ?", (name,)).fetchone()
                if not entered and (content := inbox.read(name)) is not None:
                    _enter(db, name, content)
        for name in names:
            inbox.remove(name)


def entries(db: Ledger, kind: str) -> Iterator[Entry]:
    """The oldest first, without any that no longer has its hash."""
    query = "SELECT CAST(entry AS BLOB), hash FROM journal WHERE kind = ? ORDER BY number"
    for text, hash in db.execute(query, (kind,)):
        if _link(text, hash):
            yield Entry(**json.loads(text))


def holds(db: Ledger, hash: str) -> bool:
    return bool(db.execute("SELECT 1 FROM journal WHERE hash = ?", (hash,)).fetchone())


def check(db: Ledger) -> Chain:
    """Call inside a snapshot."""
    last, head = _head(db)
    breaks: list[Break] = []
    count, before, known = 0, 0, True  # `known`: the row before is sound, and its hash is `tip`
    tip = ""
    query = "SELECT number, kind, CAST(entry AS BLOB), hash FROM journal ORDER BY number"
    for number, kind, text, hash in db.execute(query):
        if number > before + 1:
            breaks.append(Break(before + 1, number - 1, "removed"))
        link = _link(text, hash)
        if link is None or link.kind != kind:
            breaks.append(Break(number, number, "edited"))
        elif link.number != number:
            breaks.append(Break(number, number, "reordered"))
        elif known and number == before + 1 and link.previous != tip:
            breaks.append(Break(before or 1, before or 1, "edited"))  # and given a new hash
        count, before, tip = count + 1, number, hash
        known = link is not None and link.number == number
    if before < last:
        breaks.append(Break(before + 1, last, "removed"))
    elif before > last:
        breaks.append(Break(last + 1, before, "added"))
    elif known and tip != head:
        breaks.append(Break(last, last, "edited"))
    return Chain(count, head, breaks)


def _enter(db: Ledger, name: str, content: bytes) -> None:
    try:
        at, kind, data = msgspec.convert(json.loads(content), tuple[int, str, Any])
    except BAD_DATA:  # A power cut can leave the file empty.
        at, kind, data = 0, "unreadable", {"sha256": _hash(content)}
    append(db, kind, data, at, name)


def _link(text: bytes, hash: str) -> _Link | None:
    try:
        return msgspec.convert(json.loads(text), _Link) if _hash(text) == hash else None
    except BAD_DATA:
        return None


def _head(db: Ledger) -> tuple[int, str]:
    query = "SELECT CAST(number AS INTEGER), CAST(hash AS TEXT) FROM journal_head"
    return db.execute(query).fetchone() or (0, "")


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
