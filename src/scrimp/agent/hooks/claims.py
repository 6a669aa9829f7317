"""The plugin, the user's settings and a project's may each bring the hooks. One of them acts."""

import os
import time
import zlib
from contextlib import suppress

from scrimp.system.files import private_folder, private_opener
from scrimp.system.folders import data_folder_name

_KEPT_S = 60
_PRUNE_ONE_IN = 32


def is_ours(event: bytes, source: str) -> bool:
    """The first source to claim an event has it, and has it again if the same one comes twice."""
    folder, digest = os.path.join(data_folder_name(), "claims"), zlib.crc32(event)
    path = os.path.join(folder, f"{digest:08x}{len(event):x}")
    with suppress(OSError):
        private_folder(folder)
        try:
            with open(path, "xb", opener=private_opener) as file:
                file.write(source.encode())
        except FileExistsError:
            with open(path, "rb") as file:
                claimed = file.read()
            if not _is_old(path):
                return claimed == source.encode()
            os.unlink(path)
            return is_ours(event, source)
        if digest % _PRUNE_ONE_IN == 0:
            for old in filter(_is_old, (entry.path for entry in os.scandir(folder))):
                os.unlink(old)
    return True


def _is_old(path: str) -> bool:
    return abs(time.time() - os.stat(path).st_mtime) > _KEPT_S
