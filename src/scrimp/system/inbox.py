"""Events on their way to the journal, left by commands that have no time to open the ledger."""

import json
import os
import time
from contextlib import suppress

from scrimp.system.files import write_atomically
from scrimp.system.folders import data_folder_name


def leave(kind: str, data: object) -> None:
    """Raises OSError. A file's name sorts by its time."""
    now = time.time_ns()
    name = f"{now:020}-{os.urandom(4).hex()}"
    write_atomically(_path(name), json.dumps([now // 10**6, kind, data]).encode())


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
