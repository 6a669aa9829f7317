"""A repository, and scrimp's folder in it. Whoever wrote the repository may have planted links."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.system.files import exists, private_folder, write_atomically

STATE = ".scrimp"
MAX_STATE_BYTES = 1_000_000

_IGNORE = b"# scrimp's state stays out of git. Its config is yours to commit.\n*\n!/config.json\n"


def find_root(start: Path) -> Path:
    """The nearest folder with state of its own, or else the top of the working tree, or `start`.

    Outside a working tree, the search stops short of the home folder and of shared ones.
    """
    start = Path(os.path.realpath(start))
    top, home = git_top(start), Path(os.path.realpath(os.path.expanduser("~")))
    for folder in (start, *start.parents):
        if not top and folder != start and (home.is_relative_to(folder) or _is_shared(folder)):
            break
        if folder == top or os.path.lexists(folder / STATE):
            return folder
    return start


def _is_shared(folder: Path) -> bool:
    """Anyone can leave state in one such as /tmp."""
    with suppress(OSError):
        return bool(folder.stat().st_mode & stat.S_IWOTH) and os.name != "nt"
    return False


def git_top(folder: Path) -> Path | None:
    return next(filter(is_git_top, (folder, *folder.parents)), None)


def is_git_top(folder: str | Path) -> bool:
    """Its `.git` is a repository, or a file that names one. A sandbox may leave an empty one."""
    path = os.path.join(folder, ".git")
    if not os.path.isfile(path):
        return os.path.lexists(os.path.join(path, "HEAD"))
    with suppress(OSError), open(path, "rb") as file:
        return file.read(8) == b"gitdir: "
    return False


def is_inside(path: str | Path, root: str | Path) -> bool:
    """After following every link."""
    if "\0" in f"{path}{root}":
        return False
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root))


def projects_in(root: str | Path, projects: Iterable[str]) -> list[str]:
    """A project is whatever a log said, so it may be empty, or a path of another system."""
    return [each for each in projects if os.path.isabs(each) and is_inside(each, root)]


def state_folder(root: Path) -> Path:
    """Creates it, and its ignore file unless there is one."""
    try:
        folder = private_folder(_unlinked(root / STATE))
        _ignore(folder, _IGNORE)
    except OSError as error:
        raise _refusal(root / STATE, f"cannot be created: {error.strerror}") from None
    return folder


def read_state(root: Path, name: str) -> bytes | None:
    """None if there is no such file. It creates nothing."""
    path = _unlinked(_folder_of(root, name) / Path(name).name)
    try:
        if not exists(path):
            return None
        if not path.is_file() or path.stat().st_size > MAX_STATE_BYTES:
            raise _refusal(path, "must be an ordinary file of at most 1 MB")
        return path.read_bytes()
    except OSError as error:
        raise _refusal(path, f"cannot be read: {error.strerror}") from None


def write_state(root: Path, name: str, content: bytes) -> Path:
    """`name` may be one folder down. Git ignores such a folder, whatever the user's file says."""
    path = state_folder(root) / name
    if len(content) > MAX_STATE_BYTES:
        raise _refusal(path, "would pass its limit of 1 MB, and was left as it is")
    try:
        if (folder := _folder_of(root, name)) != root / STATE:
            _ignore(private_folder(folder), b"*\n")
        write_atomically(path, content)
    except OSError as error:
        raise _refusal(path, f"cannot be written: {error.strerror}") from None
    return path


def _folder_of(root: Path, name: str) -> Path:
    return _unlinked((_unlinked(root / STATE) / name).parent)


def _ignore(folder: Path, patterns: bytes) -> None:
    with suppress(FileExistsError), open(folder / ".gitignore", "xb") as file:
        file.write(patterns)


def _unlinked(path: Path) -> Path:
    """A Windows junction counts as a link too."""
    direct = os.path.join(os.path.realpath(path.parent), path.name)
    if os.path.islink(path) or os.path.normcase(os.path.realpath(path)) != os.path.normcase(direct):
        raise _refusal(path, "is a link, which scrimp does not follow. Remove it")
    return path


def _refusal(path: Path, problem: str) -> ScrimpError:
    return ScrimpError(f"{printable(str(path))} {problem}.")
