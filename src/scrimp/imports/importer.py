"""Recognises each file by its content, and stores what they hold: all of it, or none."""

import os
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

from msgspec import Struct

from scrimp.config.settings import Settings, load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import well_formed
from scrimp.core.turn import Findings, Turn
from scrimp.imports.configs import read_config
from scrimp.imports.history import is_history, read_history
from scrimp.imports.merging import Outcome, SettingsFile
from scrimp.imports.responses import read_response
from scrimp.ledger.database import Ledger, open_ledger, transaction
from scrimp.ledger.writer import record
from scrimp.logs.indexer import index
from scrimp.shrink.redaction import Redactor
from scrimp.system.files import exists
from scrimp.team import archive

#: TokenTamer and TokenCops also read the working folder, which may be anyone's repository.
HOME_CONFIGS = ("~/.tokensniff/config.json", "~/.config/token-tamer/config.yaml")
HOME_FILES = (*HOME_CONFIGS, "~/.tokensniff/status/history.ndjson")
TWIN_WITHIN_MS = 600_000

_BATCH = 5000
_RESPONSES = "saved responses"
# A turn with no id may be in a log or the proxy's records. A history row, which is the only
# imported estimate, may also be a saved response, whichever was imported first.
_TWINS = f"""
    SELECT key FROM observations WHERE at BETWEEN ?1 - {TWIN_WITHIN_MS} AND ?1 + {TWIN_WITHIN_MS}
        AND cache_read = ?2 AND input + cache_write + cache_read + output = ?3
        AND iif(
            source = 'import',
            counted AND (evidence = 'estimated') != (?4 = 'estimated'),
            ?5 AND source IN ('log', 'proxy')
        )
    ORDER BY abs(at - ?1)
"""


class Imported(Struct):
    path: str
    kind: str
    options: list[Outcome] = []
    requests: int = 0  # that it holds
    added: int = 0  # of those, the ones that the ledger did not have
    skipped: int = 0  # lines or files that could not be used
    first_skipped: str = ""


_Read = tuple[Imported, list[Turn]]


def import_paths(paths: Sequence[Path], dry_run: bool, with_keys: bool) -> list[Imported]:
    """With no paths, takes whichever of `HOME_FILES` exist."""
    paths = paths or [path for name in HOME_FILES if exists(path := Path(name).expanduser())]
    reading = _Reading(load_settings(), SettingsFile(with_keys))
    try:
        found = [read for path in paths for read in reading.path(path)]
    except OSError as error:
        raise ScrimpError(f"Cannot read {error.filename}: {error.strerror}.") from None
    if not (reading.exports or any(turns for _, turns in found)):
        if not dry_run:
            reading.file.save()
        return [imported for imported, _ in found]
    with open_ledger() as db:
        index(db, reading.settings)
        with transaction(db):
            for imported, turns in sorted(found, key=lambda read: read[0].kind != _RESPONSES):
                imported.requests, imported.added = len(turns), _store(db, turns, reading.settings)
            for imported, path in reading.exports:
                counts = archive.merge(db, path, reading.settings.catalogue())
                imported.requests, imported.added = counts
            if dry_run:
                db.rollback()
            else:
                reading.file.save()
    return [imported for imported, _ in found]


class _Reading:
    def __init__(self, settings: Settings, file: SettingsFile) -> None:
        self.settings, self.file = settings, file
        self.exports: list[tuple[Imported, Path]] = []  # too large to hold, so read when stored
        self._redactor = Redactor(settings.redact)
        self._home_configs = {Path(name).expanduser().resolve() for name in HOME_CONFIGS}

    def path(self, path: Path) -> list[_Read]:
        if path.is_dir():
            return self._folder(path)
        if not (exists(path) and path.is_file()):
            raise ScrimpError(f"{path} is not a file or a folder.")
        if history := self._history(path):
            return [history]
        if turns := read_response(path):
            return [(Imported(_name(path), _RESPONSES), turns)]
        return [self._config(path)]

    def _folder(self, folder: Path) -> list[_Read]:
        """A config file can name commands and hosts, so one that merely lies here is not taken."""
        found, turns, skipped = [], [], []
        walk = os.walk(folder, onerror=lambda error: skipped.append(_name(error.filename)))
        for path in sorted(Path(parent, name) for parent, _, names in walk for name in names):
            if not (path.is_file() and os.access(path, os.R_OK)):
                skipped.append(_name(path))
            elif path.resolve() in self._home_configs:
                found.append(self._config(path))
            elif history := self._history(path):
                found.append(history)
            elif billed := read_response(path):
                turns += billed
            else:
                skipped.append(_name(path))
        if turns or not found:
            found.append((_skipping(folder, _RESPONSES, skipped), turns))
        return found

    def _history(self, path: Path) -> _Read | None:
        if archive.is_export(path):
            imported = Imported(_name(path), "scrimp export")
            self.exports.append((imported, path))
            return imported, []
        with path.open("rb") as file:
            if not is_history(file.read(4096)):
                return None
        problems: list[str] = []
        turns = list(read_history(path, self.settings.catalogue(), problems))
        return _skipping(path, "tokensniff history", problems), turns

    def _config(self, path: Path) -> _Read:
        tool, options = read_config(path)
        outcomes = [self.file.take(option) for option in options]
        for outcome in outcomes:
            outcome.option = _name(outcome.option)
            outcome.detail = self._redactor.text(_name(outcome.detail))
        return Imported(_name(path), f"{tool} config", outcomes), []


def _name(text: Path | str) -> str:
    return well_formed(str(text))


def _skipping(path: Path, kind: str, skipped: list[str]) -> Imported:
    return Imported(_name(path), kind, skipped=len(skipped), first_skipped="".join(skipped[:1]))


def _store(db: Ledger, turns: list[Turn], settings: Settings) -> int:
    """Returns how many of them are new, and count."""
    (newest,) = db.execute("SELECT coalesce(max(id), 0) FROM observations").fetchone()
    twinned: dict[int, str] = {}
    turns = [turn for turn in turns if not _has_twin(db, turn, twinned)]
    catalogue = settings.catalogue()
    for batch in batched(turns, _BATCH, strict=False):
        record(db, Findings(list(batch)), catalogue)
    query = """
        SELECT count(*) FROM turns WHERE id > ?1 AND source = 'import'
            AND NOT EXISTS (SELECT 1 FROM observations WHERE key = turns.key AND id <= ?1)
    """
    return int(db.execute(query, (newest,)).fetchone()[0])


def _has_twin(db: Ledger, turn: Turn, twinned: dict[int, str]) -> bool:
    """Whether another source has a request like it, which no other turn has claimed."""
    values = turn.at, turn.usage.cache_read, turn.usage.total, turn.evidence, turn.anonymous
    twins = db.execute(_TWINS, values).fetchall()
    return any(twinned.setdefault(key, turn.key) == turn.key for (key,) in twins)
