"""Files that only their owner can read."""

import os
from pathlib import Path


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def private_opener(path: str, flags: int) -> int:
    """For the `opener` argument of `open`."""
    return os.open(path, flags, 0o600)
