"""The guard's small files. Hooks and the status line read them, so this imports little."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from scrimp.guard.rules import digest
from scrimp.system.folders import data_folder_name, settings_stamp

if TYPE_CHECKING:
    from scrimp.config.settings import Settings

KEPT_S = 86_400


def read(shelf: str, name: str, max_age_s: float) -> Any:
    """None if it is missing, damaged or too old."""
    with suppress(OSError, ValueError), open(os.path.join(_folder(shelf), name), "rb") as file:
        if time.time() - os.fstat(file.fileno()).st_mtime < max_age_s:
            return json.load(file)
    return None


def names(shelf: str) -> list[str]:
    with suppress(OSError):
        return [name for name in os.listdir(_folder(shelf)) if not name.startswith(".")]
    return []


def write(shelf: str, name: str, value: object, max_age_s: float) -> None:
    """A new file also clears the shelf of old ones."""
    from scrimp.system.files import private_folder, write_atomically

    path = os.path.join(folder := _folder(shelf), name)
    if not os.path.exists(path):
        for entry in list(os.scandir(private_folder(folder))):
            with suppress(OSError):
                if time.time() - entry.stat().st_mtime > max_age_s:
                    os.unlink(entry)
    write_atomically(path, json.dumps(value).encode())


def remove(shelf: str, name: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(os.path.join(_folder(shelf), name))


def of_settings(shelf: str, pick: Callable[[Settings], object]) -> Any:
    """Kept in a file, since loading the settings takes several times as long as starting Python."""
    name = digest(settings_stamp())
    if not (kept := read(shelf, name, KEPT_S)):
        from scrimp.config.settings import load_settings

        kept = pick(load_settings())
        with suppress(OSError):
            write(shelf, name, kept, KEPT_S)
    return kept


def _folder(shelf: str) -> str:
    return os.path.join(data_folder_name(), "guard", shelf)
