"""A short file of the faults that scrimp survived. It is not in the ledger, which may be one."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from scrimp.system.files import private_folder, private_opener
from scrimp.system.folders import data_folder

MAX_BYTES = 200_000
_QUIET_S = 60
_last_noted: dict[str, float] = {}


class Fault(NamedTuple):
    at: int
    where: str
    what: str


def faults_path() -> Path:
    return data_folder() / "faults.jsonl"


def read_faults() -> list[Fault]:
    faults = []
    for path in (faults_path().with_suffix(".old"), faults_path()):
        for line in path.read_bytes().splitlines() if path.is_file() else ():
            with suppress(ValueError, TypeError):
                at, where, what = Fault(**json.loads(line))
                faults.append(Fault(int(at), str(where), str(what)))
    return faults


def note_fault(where: str, error: BaseException | str) -> None:
    """Never raises. A place that keeps failing is noted once a minute."""
    if time.monotonic() < _last_noted.get(where, -_QUIET_S) + _QUIET_S:
        return
    _last_noted[where] = time.monotonic()
    with suppress(Exception):
        from scrimp.shrink.redaction import Redactor

        what = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
        fault = {"at": round(time.time()), "where": where, "what": Redactor().text(what)[:500]}
        path = faults_path()
        private_folder(path.parent)
        with open(path, "a", opener=private_opener) as file:
            file.write(json.dumps(fault) + "\n")
            full = file.tell() > MAX_BYTES
        if full:
            os.replace(path, path.with_suffix(".old"))
