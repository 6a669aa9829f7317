"""Opens the ledger: creates it, migrates it, refuses a newer one and sets a damaged one aside."""

import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from scrimp.core.errors import ScrimpError
from scrimp.system.files import file_lock, private_folder, private_opener
from scrimp.system.folders import data_folder

Ledger = sqlite3.Connection

APPLICATION_ID = int.from_bytes(b"scrp")
_OLDEST_SQLITE = (3, 35)  # for RETURNING, MATERIALIZED and ON CONFLICT with no target
_MIGRATIONS = Path(__file__).with_name("migrations")
_CREATION_WAIT_S = 600
_CREATING = threading.Lock()
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another process is holding it; try again.",
    sqlite3.SQLITE_FULL: "Free some disk space and try again.",
    sqlite3.SQLITE_IOERR: "Check the disk and its free space.",
    sqlite3.SQLITE_CANTOPEN: "Check its permissions, or set SCRIMP_HOME to another folder.",
    sqlite3.SQLITE_READONLY: "Check its permissions, or set SCRIMP_HOME to another folder.",
}


class _Damaged(sqlite3.DatabaseError):
    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


def ledger_path() -> Path:
    return data_folder() / "ledger.db"


@contextmanager
def open_ledger(path: Path | None = None, wait_s: float = 60) -> Iterator[Ledger]:
    """Any failure of the file, here or in the caller's block, becomes a `ScrimpError`."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise ScrimpError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and scrimp needs 3.35 or later."
            " Install it with a Python that brings its own: `uv tool install --managed-python .`"
        )
    path = path or ledger_path()
    inode = _create(path)
    try:
        try:
            db = _connect(path, wait_s)
        except sqlite3.DatabaseError as error:
            if _code(error) not in _DAMAGED:
                raise
            print(f"scrimp: {_set_aside(path, inode)}", file=sys.stderr)
            inode = _create(path)
            db = _connect(path, wait_s)
        with closing(db):
            try:
                yield db
            except LookupError, TypeError, ValueError:  # SQLite can return damaged rows unaware.
                if db.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok":
                    raise
                raise _Damaged from None
    except sqlite3.DatabaseError as error:
        if _code(error) in _DAMAGED:
            raise ScrimpError(f"{_set_aside(path, inode)} Run the command again.") from error
        if remedy := _REMEDIES.get(_code(error)):
            raise ScrimpError(f"Cannot use the ledger {path}: {error}. {remedy}") from error
        raise


@contextmanager
def transaction(db: Ledger) -> Iterator[None]:
    """Takes the write lock first, so that what is read inside stays true until the commit."""
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def keep_aside(db: Ledger, statement: str, rows: Iterable[Sequence[object]]) -> None:
    """Stores what can be worked out again. It never waits, and `db` may be reading a snapshot."""
    path = Path(db.execute("PRAGMA database_list").fetchone()[2])
    with suppress(ScrimpError), open_ledger(path, wait_s=0.1) as own, transaction(own):
        own.executemany(statement, rows)


def format_of(db: Ledger, path: Path) -> int:
    """Refuses a newer ledger, and another program's database."""
    return _version(db, path, len(os.listdir(_MIGRATIONS)))


def _code(error: sqlite3.DatabaseError) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _create(path: Path) -> int:
    # Closing any descriptor of a file drops the process's locks on it, so never open one in use.
    try:
        with _CREATING:
            if not path.exists():
                private_folder(path.parent)
                open(path, "ab", opener=private_opener).close()
        return path.stat().st_ino
    except OSError as error:
        remedy = _REMEDIES[sqlite3.SQLITE_CANTOPEN]
        raise ScrimpError(f"Cannot create the ledger {path}: {error.strerror}. {remedy}") from None


def _connect(path: Path, wait_s: float) -> Ledger:
    db = sqlite3.connect(path, timeout=wait_s, isolation_level=None)
    try:
        migrations = sorted(os.listdir(_MIGRATIONS))
        if (version := _version(db, path, len(migrations))) < len(migrations):
            # A new ledger is held only for a moment, but an older scrimp may hold its own for long.
            _migrate(path, migrations, wait_s if version else _CREATION_WAIT_S)
        db.executescript("PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY")
    except BaseException:
        db.close()
        raise
    return db


def _version(db: Ledger, path: Path, newest: int) -> int:
    version, application, used = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema)"
        " FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if used and application != APPLICATION_ID:
        raise ScrimpError(f"{path} is another program's database. Move it, or set SCRIMP_HOME.")
    if version > newest:
        raise ScrimpError(
            f"The ledger {path} has format {version}, and this scrimp reads up to {newest}."
            " Upgrade scrimp; the ledger was not changed."
        )
    return int(version)


def _migrate(path: Path, migrations: list[str], wait_s: float) -> None:
    """Many processes may try at once. The first to get the write lock does it all."""
    with closing(sqlite3.connect(path, timeout=wait_s, autocommit=True)) as db:
        deadline = time.monotonic() + wait_s
        while True:
            try:
                db.executescript("PRAGMA page_size = 8192; PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:  # SQLite does not wait for this change.
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
        db.execute("BEGIN IMMEDIATE")
        for name in migrations[_version(db, path, len(migrations)) :]:
            db.executescript((_MIGRATIONS / name).read_text("utf-8"))
        db.executescript(
            f"PRAGMA application_id = {APPLICATION_ID};"
            f"PRAGMA user_version = {len(migrations)}; COMMIT"
        )


def _set_aside(path: Path, inode: int) -> str:
    kept = f"{path}.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{inode}"
    with file_lock(Path(f"{path}.lock")):
        if not path.exists() or path.stat().st_ino != inode:
            return "The ledger was damaged, and another process has set it aside."
        for suffix in ("-wal", "-shm", ""):
            if os.path.exists(f"{path}{suffix}"):
                os.rename(f"{path}{suffix}", f"{kept}{suffix}")
    return f"The ledger was damaged, and is kept as {kept}. A new one is built from the logs."
