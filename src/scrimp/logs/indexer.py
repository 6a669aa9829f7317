"""Brings the ledger up to date with the agents' logs.

A stretch of a log and the cursor past it are stored in one transaction, and storing a turn twice
changes nothing. So indexing can be killed at any moment, or run by many processes at once.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.json import decode, encode

from scrimp.config.settings import Settings
from scrimp.core.turn import Findings
from scrimp.ledger.cards import reprice
from scrimp.ledger.database import Ledger, transaction
from scrimp.logs.agents import Agent, LogFile, log_files, log_folders, select_agents
from scrimp.logs.remapping import forget_if_remapped
from scrimp.logs.scanner import Cursor, Stretch, scan_packed
from scrimp.pricing.catalogue import Catalogue
from scrimp.system.repository import find_root

#: Called with the bytes read so far and the bytes to read.
Progress = Callable[[int, int], None]

POOL_FROM_BYTES = 64_000_000
_COMMIT_TURNS = 8000
_COMMIT_FILES = 500


class Indexed(Struct):
    folders: list[str] = []  # where logs were looked for
    files: int = 0
    problems: dict[str, str] = {}  # by path, each file with bad lines or that could not be read


def index(
    db: Ledger,
    settings: Settings,
    agents: Sequence[Agent] | None = None,
    progress: Progress | None = None,
    workers: int = 1,
) -> Indexed:
    """Read what is new in the logs of these agents or the settings', and take any new prices."""
    indexed = Indexed()
    files: list[LogFile] = []
    for agent in select_agents(settings.sources) if agents is None else agents:
        folders = log_folders(agent, settings, lambda: _projects(db))
        indexed.folders += folders
        files += log_files(agent, folders, indexed.problems)
        if agent.reader == "declared":
            forget_if_remapped(db, agent, files)
    indexed.files = len(files)

    seen = set(db.execute("SELECT path, size, modified FROM files"))
    changed = [f for f in files if (os.fsencode(f.path), f.size, f.modified) not in seen]
    catalogue = settings.catalogue()
    if changed:
        indexed.problems |= index_files(db, changed, catalogue, settings.redact, progress, workers)
    reprice(db, catalogue)

    query = "SELECT path, bad_lines, first_problem FROM files INDEXED BY files_seen WHERE bad_lines"
    bad = {os.fsdecode(path): rest for path, *rest in db.execute(query)}
    for file in files if bad else ():
        if file.path in bad:
            count, first = bad[file.path]
            others = f" (and {count - 1} more bad line{'s' * (count > 2)})" if count > 1 else ""
            indexed.problems.setdefault(file.path, first + others)
    return indexed


def _projects(db: Ledger) -> list[str]:
    projects = [project for (project,) in db.execute("SELECT DISTINCT project FROM sessions")]
    with suppress(OSError):  # The current folder may have been deleted.
        projects.append(str(find_root(Path.cwd())))
    return projects


def index_files(
    db: Ledger,
    files: list[LogFile],
    catalogue: Catalogue | None,
    redact: Sequence[str],
    progress: Progress | None = None,
    workers: int = 1,
) -> dict[str, str]:
    """Returns the reason for each file that could not be read."""
    db.execute("PRAGMA cache_size = -16000")  # KB, so that a batch's changes are written once
    # Oldest first: when two logs hold a request and nothing marks the copy, the first keeps it.
    jobs = [(file, _cursor(db, file)) for file in sorted(files, key=lambda f: (f.modified, f.path))]
    read_to = {file.path: min(cursor.offset, file.size) for file, cursor in jobs}
    done, to_read = 0, sum(file.size - read_to[file.path] for file in files)
    stretches: Iterable[Stretch]
    if to_read > POOL_FROM_BYTES and workers > 1 and len(jobs) > 1:
        from scrimp.logs.workers import scan_in_parallel

        stretches = scan_in_parallel(jobs, redact, workers)
    else:
        stretches = (stretch for job in jobs for stretch in scan_packed(*job, redact))

    errors, batch, turns = {}, [], 0
    for stretch in stretches:
        file = stretch.file
        if stretch.error:
            errors[file.path] = stretch.error
        batch.append(stretch)
        turns += len(stretch.findings.turns) + sum([len(run.keys) for run in stretch.runs])
        if turns >= _COMMIT_TURNS or len(batch) >= _COMMIT_FILES:
            _store(db, batch, catalogue)
            batch, turns = [], 0
        if progress:
            reached = file.size if stretch.finished else min(stretch.cursor.offset, file.size)
            done += reached - read_to[file.path]
            read_to[file.path] = reached
            progress(done, to_read)
    _store(db, batch, catalogue)
    return errors


def _cursor(db: Ledger, file: LogFile) -> Cursor:
    query = "SELECT cursor FROM files WHERE path = ?"
    row = db.execute(query, (os.fsencode(file.path),)).fetchone()
    return decode(row[0], type=Cursor) if row else Cursor()


def _store(db: Ledger, batch: list[Stretch], catalogue: Catalogue | None) -> None:
    from scrimp.ledger.writer import record
    from scrimp.logs.estimates import without_metered

    findings, rows = Findings(), []
    for stretch in batch:
        findings.extend(stretch.findings)
        file, cursor = stretch.file, stretch.cursor
        size = file.size if stretch.finished and not stretch.error else -1
        problems = cursor.bad_lines, cursor.first_problem
        rows.append((os.fsencode(file.path), size, file.modified, *problems, encode(cursor)))
    with transaction(db):
        findings.turns = without_metered(db, findings.turns)
        record(db, findings, catalogue, [run for stretch in batch for run in stretch.runs])
        db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", rows)
    db.execute("PRAGMA shrink_memory")
