"""Finds logs that lie outside an agent's home folder, and tells when a store has changed."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from stat import S_ISDIR

_XDG = {"$XDG_CONFIG_HOME": "~/.config", "$XDG_DATA_HOME": "~/.local/share"}
_EDITORS = (
    "Code", "Code - Insiders", "Code - OSS", "VSCodium",
    "Cursor", "Windsurf", "Antigravity", "Kiro", "Positron", "Trae",
)  # fmt: skip
_REMOTE_EDITORS = (
    "~/.vscode-server/data", "~/.vscode-server-insiders/data", "~/.cursor-server/data",
    "~/.windsurf-server/data", "$XDG_DATA_HOME/code-server",
)  # fmt: skip
_SETTLED_NS = 86_400 * 10**9


def expand(path: str, base: str = "") -> str:
    if path.startswith("$APPDATA"):
        path = path.replace("$APPDATA", _application_data())
    for variable, default in _XDG.items():
        path = path.replace(variable, os.environ.get(variable[1:]) or default)
    return os.path.abspath(os.path.join(base, os.path.expanduser(path)))


def _application_data() -> str:
    if sys.platform == "win32":
        return os.environ.get("APPDATA") or "~/AppData/Roaming"
    if sys.platform == "darwin":
        return "~/Library/Application Support"
    return os.environ.get("XDG_CONFIG_HOME") or "~/.config"


def existing(place: str, projects: Callable[[], list[str]]) -> list[str]:
    """The paths that a place stands for and that exist.

    It may start with `$EDITOR_STORAGE` or `$PROJECT`, hold a `${VARIABLE}`, or end in a pattern.
    """
    start, _, rest = place.partition("/")
    if start == "$PROJECT":
        # Whoever wrote a repository may have planted a link in it.
        paths = [os.path.join(project, rest) for project in projects() if os.path.isabs(project)]
        return [path for path in paths if os.path.isfile(path) and not os.path.islink(path)]
    if start == "$EDITOR_STORAGE":
        editors = [*(f"$APPDATA/{editor}" for editor in _EDITORS), *_REMOTE_EDITORS]
        paths = [expand(f"{editor}/User/globalStorage/{rest}") for editor in editors]
    elif "${" in place:
        base, variable, rest = place.replace("${", "}").split("}")
        value = os.environ.get(variable)
        paths = [expand(value + rest, base and expand(base))] if value else []
    elif "*" in place:
        return sorted(
            _matching(expand(os.path.dirname(place)), *os.path.basename(place).split("*"))
        )
    else:
        paths = [expand(place)]
    return [path for path in paths if os.path.exists(path)]


def _matching(folder: str, start: str, end: str) -> Iterator[str]:
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith(start) and name.endswith(end):
                yield os.path.join(folder, name)


def store_version(path: str, status: os.stat_result) -> tuple[int, int]:
    """A size and a time that change when the store does."""
    parts = []
    if not S_ISDIR(status.st_mode):
        parts = [f"{os.path.realpath(path)}-wal"]
    elif time.time_ns() - status.st_mtime_ns < _SETTLED_NS:
        # A file is rewritten only while its reply lasts. After that, one stat does for thousands.
        parts = [entry.path for entry in os.scandir(path)]
    size, modified = status.st_size, status.st_mtime_ns
    for part in parts:
        with suppress(FileNotFoundError):
            status = os.stat(part)
            size, modified = size + status.st_size, max(modified, status.st_mtime_ns)
    return size, modified
