"""Files that only their owner can read."""

import os
import time
from pathlib import Path


def private_folder(path: Path) -> Path:
    """Any parent that it has to make is private too."""
    if not path.parent.exists() and path.parent != path:
        private_folder(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    return path


def private_opener(path: str, flags: int) -> int:
    """For the `opener` argument of `open`."""
    return os.open(path, flags, 0o600)


def write_atomically(path: Path, content: bytes) -> None:
    """A reader sees the old file or the new one, never part of either."""
    draft = private_folder(path.parent) / f".{path.name}.{os.getpid()}.{os.urandom(4).hex()}"
    try:
        with open(draft, "wb", opener=private_opener) as file:
            file.write(content)
        for wait_s in (0.01, 0.05, 0.2):
            try:
                return os.replace(draft, path)
            except PermissionError:  # Windows refuses while a reader has the file open.
                time.sleep(wait_s)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
