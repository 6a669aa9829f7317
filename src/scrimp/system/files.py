"""Files that only their owner can read. Hooks import this, so it does without pathlib."""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from pathlib import Path


def exists(path: str | Path) -> bool:
    """Raises OSError if that cannot be told, where `Path.exists` says no."""
    try:
        os.stat(path)
    except FileNotFoundError, NotADirectoryError, ValueError:
        return False
    return True


def private_folder[P: (str, Path)](path: P) -> P:
    """Any parent that it has to make is private too."""
    parent, name = os.path.split(os.path.abspath(path))
    if name and not os.path.exists(parent):
        private_folder(parent)
    os.makedirs(path, 0o700, exist_ok=True)
    return path


def private_opener(path: str, flags: int) -> int:
    """For the `opener` argument of `open`."""
    return os.open(path, flags, 0o600)


def file_lock(path: Path, wait_s: float = -1) -> AbstractContextManager[object]:
    """Held by one process at a time. By default it is waited for without end."""
    from filelock import FileLock

    return FileLock(private_folder(path.parent) / path.name, wait_s, mode=0o600)


def write_atomically(path: str | Path, content: bytes) -> None:
    """It makes the file's folder too."""
    private_folder(os.path.dirname(path) or os.curdir)
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: str | Path) -> Iterator[BinaryIO]:
    """A reader sees the old file or the new one, never part of either."""
    draft = os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.part")
    try:
        with open(draft, "wb", opener=private_opener) as file:
            yield file
        _replace(draft, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise


def _replace(draft: str, path: str | Path) -> None:
    for wait_s in (0.01, 0.05, 0.2):
        try:
            return os.replace(draft, path)
        except PermissionError:  # Windows refuses while a reader has the file open.
            time.sleep(wait_s)
    return os.replace(draft, path)
