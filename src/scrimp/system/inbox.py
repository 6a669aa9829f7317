"""Events on their way to the journal, left by commands that have no time to open the ledger."""

import json
import os
import time
from contextlib import suppress

from scrimp.system.folders import data_folder_name


def leave(kind: str, data: object) -> None:
    """Raises OSError. A file's name sorts by its time."""
    for folder in (data_folder_name(), _path("")):
        os.makedirs(folder, 0o700, exist_ok=True)
    now = time.time_ns()
    name = f"{now:020}-{os.urandom(4).hex()}"
    with open(os.open(_path(f".{name}"), os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
        file.write(json.dumps([now // 10**6, kind, data]))
    os.replace(_path(f".{name}"), _path(name))


def waiting() -> list[str]:
    """The oldest first."""
    with suppress(FileNotFoundError):
        return sorted(name for name in os.listdir(_path("")) if name[0].isdigit())
    return []


def read(name: str) -> bytes | None:
    """None once another process has taken it."""
    with suppress(FileNotFoundError), open(_path(name), "rb") as file:
        return file.read()
    return None


def remove(name: str) -> None:
    with suppress(OSError):
        os.unlink(_path(name))


def _path(name: str) -> str:
    return os.path.join(data_folder_name(), "inbox", name)
