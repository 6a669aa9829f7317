"""The files under a folder that belong to its project."""

import os
from collections.abc import Iterator
from pathlib import Path

from scrimp.system.git import git

_LIST = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")


def project_files(folder: Path) -> list[Path]:
    """Ordinary files, and no links. Where git lists none, all but hidden ones and node_modules."""
    paths = _from_git(folder) or _walked(folder)
    return sorted({path for path in paths if not os.path.islink(path) and os.path.isfile(path)})


def _from_git(folder: Path) -> list[Path]:
    listed = git(folder, *_LIST) or b""
    return [folder / os.fsdecode(name) for name in listed.split(b"\0") if name]


def _walked(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        yield from (Path(parent, name) for name in files if name[0] != ".")
