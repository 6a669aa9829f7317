"""Remembers every cut that was sent, so that it is sent the same way for ever.

A cut is filed under a hash of the call's id and the whole text, and encrypted with another. Only a
request that holds that text can read it, so the file gives nothing away. It is apart from the
ledger, because a request waits for this write and must not queue behind indexing.
"""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from scrimp.system.files import file_lock, private_opener
from scrimp.system.folders import data_folder

#: A write that gives up costs one cut. A read that gives up undoes them all, so it waits longer.
_WRITE_WAIT_MS, _READ_WAIT_MS = 250, 3000
_SALT_BYTES = 12
# A row of `sendings` with no reply counts how often the text went that way.
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS cuts (name BLOB PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS sendings (
        name BLOB, cut INTEGER, reply BLOB, times INTEGER NOT NULL, PRIMARY KEY (name, cut, reply)
    ) WITHOUT ROWID"""
_COUNT = "INSERT INTO sendings VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET times = times + 1"
_COUNT_AGAIN = "UPDATE sendings SET times = times + 1 WHERE (name, cut, reply) = (?, ?, ?)"


class Sendings(NamedTuple):
    """Of one text in one form, cut or whole."""

    times: int | None  # None if they were never counted
    claimed: int  # how many replies to it are known
    has_reply: bool  # whether the one asked about is among them


def cuts_path() -> Path:
    return data_folder() / "cuts.db"


class Cuts:
    """Values by secret. Raises `sqlite3.Error` or `OSError` when the file cannot be used."""

    def __init__(self) -> None:
        self._path = cuts_path()
        self._db: sqlite3.Connection | None = None
        self.notes: list[tuple[str, tuple[bytes, bool, bytes]]] = []  # not written yet

    def exists(self) -> bool:
        return self._db is not None or self._path.exists()

    def get(self, secret: bytes) -> bytes | None:
        name, key = _keys(secret)
        row = self._open().execute("SELECT value FROM cuts WHERE name = ?", (name,)).fetchone()
        if row is None:
            return None
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return zlib.decompress(
            AESGCM(key).decrypt(row[0][:_SALT_BYTES], row[0][_SALT_BYTES:], None)
        )

    def put(self, values: Mapping[bytes, bytes], first: Mapping[bytes, bytes] = {}) -> bool:
        """All of them are on disk when this returns, or none.

        `first` are cuts about to be sent. If another proxy has made one of them, this gives False.
        """
        replacing, new = list(map(_row, values.items())), list(map(_row, first.items()))
        try:
            with self._writing("FULL") as db:
                db.executemany("INSERT OR REPLACE INTO cuts VALUES (?, ?)", replacing)
                db.executemany("INSERT INTO cuts VALUES (?, ?)", new)
                db.executemany(_COUNT, [(name, True, b"") for name, _ in new])
        except sqlite3.IntegrityError:
            return False
        return True

    def sendings(self, secret: bytes, reply: str) -> tuple[Sendings, Sendings]:
        """Those of the cut, and those of the whole text."""
        name, key = _keys(secret)
        rows = self._open().execute(
            "SELECT cut, reply, times FROM sendings WHERE name = ?", (name,)
        )
        found: dict[bool, dict[bytes, int]] = {True: {}, False: {}}
        for cut, its_reply, times in rows:
            found[cut][its_reply] = times
        asked = _reply_name(key, reply)
        cut, whole = (Sendings(f.pop(b"", None), len(f), asked in f) for f in found.values())
        return cut, whole

    def note_sending(self, secret: bytes, cut: bool) -> None:
        """A cut that was not counted from its first sending never is."""
        self.notes.append((_COUNT_AGAIN if cut else _COUNT, (_keys(secret)[0], cut, b"")))

    def note_reply(self, secret: bytes, cut: bool, reply: str) -> None:
        name, key = _keys(secret)
        self.notes.append((_COUNT, (name, cut, _reply_name(key, reply))))

    def write_notes(self) -> None:
        """They outlive the process, and no request waits for the disk."""
        if self.notes:
            with self._writing("NORMAL"):
                pass

    def close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    @contextmanager
    def _writing(self, synchronous: str) -> Iterator[sqlite3.Connection]:
        """A transaction, which takes the notes along."""
        if not self._path.exists():  # It was deleted, and would keep nothing.
            self.close()
        (db := self._open()).execute(f"PRAGMA busy_timeout = {_WRITE_WAIT_MS}")
        db.execute(f"PRAGMA synchronous = {synchronous}")
        try:
            with db:
                yield db
                for statement, row in self.notes:
                    db.execute(statement, row)
            self.notes.clear()
        finally:
            db.execute(f"PRAGMA busy_timeout = {_READ_WAIT_MS}")

    def _open(self) -> sqlite3.Connection:
        if self._db is None:
            # SQLite does not wait when two processes turn a new file to WAL at once.
            wait_s = _READ_WAIT_MS / 1000
            with file_lock(Path(f"{self._path}.lock"), wait_s):
                if not self._path.exists():
                    open(self._path, "ab", opener=private_opener).close()
                db = sqlite3.connect(self._path, timeout=wait_s, check_same_thread=False)
                db.executescript(_SCHEMA)
            self._db = db
        return self._db


def _row(filed: tuple[bytes, bytes]) -> tuple[bytes, bytes]:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    (name, key), salt = _keys(filed[0]), os.urandom(_SALT_BYTES)
    return name, salt + AESGCM(key).encrypt(salt, zlib.compress(filed[1], 1), None)


def _reply_name(key: bytes, reply: str) -> bytes:
    return hashlib.blake2b(reply.encode(), digest_size=8, key=key).digest()


def _keys(secret: bytes) -> tuple[bytes, bytes]:
    digest = hashlib.sha256(secret).digest()
    return hashlib.sha256(digest).digest()[:16], digest
