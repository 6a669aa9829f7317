"""Remembers every cut that was sent, so that it is sent the same way for ever.

A cut is filed under a hash of the call's id and the whole text, and encrypted with another. Only a
request that holds that text can read it, so the file gives nothing away. It is apart from the
ledger, because a request waits for this write and must not queue behind indexing.
"""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Mapping
from pathlib import Path

from scrimp.system.files import private_folder, private_opener
from scrimp.system.folders import data_folder

#: A write that gives up costs one cut. A read that gives up undoes them all, so it waits longer.
_WRITE_WAIT_MS, _READ_WAIT_MS = 250, 3000
_SALT_BYTES = 12


def cuts_path() -> Path:
    return data_folder() / "cuts.db"


class Cuts:
    """Values by secret. Raises `sqlite3.Error` or `OSError` when the file cannot be used."""

    def __init__(self) -> None:
        self._path = cuts_path()
        self._db: sqlite3.Connection | None = None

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

    def put(self, values: Mapping[bytes, bytes]) -> None:
        """All of them are on disk when this returns, or none."""
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        rows = []
        for secret, value in values.items():
            (name, key), salt = _keys(secret), os.urandom(_SALT_BYTES)
            rows.append((name, salt + AESGCM(key).encrypt(salt, zlib.compress(value, 1), None)))
        if self._db and not self._path.exists():  # It was deleted, and would keep nothing.
            self._db.close()
            self._db = None
        (db := self._open()).execute(f"PRAGMA busy_timeout = {_WRITE_WAIT_MS}")
        try:
            with db:
                db.executemany("INSERT OR REPLACE INTO cuts VALUES (?, ?)", rows)
        finally:
            db.execute(f"PRAGMA busy_timeout = {_READ_WAIT_MS}")

    def _open(self) -> sqlite3.Connection:
        if self._db is None:
            from filelock import FileLock

            # SQLite does not wait when two processes turn a new file to WAL at once.
            lock, wait_s = private_folder(self._path.parent) / "cuts.db.lock", _READ_WAIT_MS / 1000
            with FileLock(lock, wait_s, mode=0o600):
                if not self._path.exists():
                    open(self._path, "ab", opener=private_opener).close()
                db = sqlite3.connect(self._path, wait_s, check_same_thread=False)
                db.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE"
                    " IF NOT EXISTS cuts (name BLOB PRIMARY KEY, value BLOB NOT NULL)"
                )
            self._db = db
        return self._db


def _keys(secret: bytes) -> tuple[bytes, bytes]:
    digest = hashlib.sha256(secret).digest()
    return hashlib.sha256(digest).digest()[:16], digest
