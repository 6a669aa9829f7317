"""Logs outside the agents' own folders: one that is named by its path, and temporary ones."""

import glob
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from scrimp.config.settings import Settings
from scrimp.core.errors import ScrimpError
from scrimp.ledger import rollup
from scrimp.ledger.database import Ledger, transaction
from scrimp.logs.agents import LogFile, all_agents, log_files
from scrimp.logs.indexer import index_files
from scrimp.logs.scanner import Cursor, scan

_HEAD_BYTES = 8000


def index_transcript(db: Ledger, settings: Settings, path: Path) -> list[str]:
    """Read one agent's log and its subagents' into an empty ledger. Returns its sessions."""
    path, catalogue = path.absolute(), settings.catalogue()
    for agent in all_agents():
        stretch = next(scan(file := _log_file(agent.reader, path), Cursor()))
        if stretch.findings.turns:
            break
    else:
        raise ScrimpError(f"{path} holds no request in any format that scrimp reads.")
    if problem := index_files(db, [file], catalogue, settings.redact).get(file.path):
        raise ScrimpError(f"Cannot read {path}: {problem}.")

    sessions = [name for (name,) in db.execute("SELECT name FROM sessions")]
    own = {path.name.partition(".")[0], *filter(_is_plain, sessions)} - {""}
    files = list(log_files(agent, [str(path.with_name(name)) for name in own], {}))
    names = [name.encode() for name in sessions]
    for other in path.parent.glob("*.jsonl"):
        if other != path and other.is_file() and any(name in _head(other) for name in names):
            files.append(_log_file(agent.reader, other))
    index_files(db, files, catalogue, settings.redact)
    index_task_files(db, settings)
    with transaction(db):  # A fork's copies were paid for by its parent.
        db.execute("UPDATE observations SET counted = 0 WHERE copied")
        rollup.refresh(db)
    return sessions


def index_task_files(db: Ledger, settings: Settings) -> None:
    """Older versions of Claude Code keep a subagent's log only in the temporary folder.

    Newer ones leave a link there, and a background command leaves its plain output.
    """
    sessions: dict[str, set[str]] = {}
    for project, name in db.execute("SELECT project, name FROM sessions WHERE agent = 'claude'"):
        sessions.setdefault(re.sub(r"[^A-Za-z0-9]", "-", project), set()).add(name)
    files = []
    for root in _temporary_folders() if sessions else ():
        for project, names in sessions.items():
            for path in Path(root, project).glob("*/tasks/*.output"):
                with suppress(OSError, ScrimpError):
                    if path.parts[-3] in names and _is_subagent_log(path):
                        files.append(_log_file("claude", path))
    if files:
        index_files(db, files, settings.catalogue(), settings.redact)


def _temporary_folders() -> list[str]:
    """Anyone can write to the temporary folder, so only the user's own folders there are read."""
    bases = {"/tmp", *(os.environ.get(name) for name in ("CLAUDE_CODE_TMPDIR", "TMPDIR", "TEMP"))}
    found = [f for base in bases if base for f in glob.glob(f"{glob.escape(base)}/claude*/")]
    return [f for f in found if sys.platform == "win32" or os.stat(f).st_uid == os.getuid()]


def _is_subagent_log(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    head = _head(path)
    return head.startswith(b"{") and b'"agentId"' in head


def _is_plain(name: str) -> bool:
    return bool(re.fullmatch(r"[\w-]+", name))


def _head(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(_HEAD_BYTES)
    return b""


def _log_file(reader: str, path: Path) -> LogFile:
    try:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
    except OSError as error:
        raise ScrimpError(f"Cannot read {path}: {error.strerror}.") from None
    return LogFile(reader, str(path), status.st_size, status.st_mtime_ns)
