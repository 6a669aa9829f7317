"""Where scrimp keeps its own files, and how a change in one shows.

The status line imports this, and platformdirs with pathlib would double that command's time. The
folders are the ones that platformdirs gives.
"""

import os
import stat
import sys
from typing import TYPE_CHECKING

from scrimp import __version__

if TYPE_CHECKING:
    from pathlib import Path

#: A file's path, size and time of change.
Stamp = tuple[str, int, int]


def data_folder() -> Path:
    from pathlib import Path

    return Path(data_folder_name())


def config_file() -> Path:
    from pathlib import Path

    return Path(config_file_name())


def data_folder_name() -> str:
    return _folder("XDG_DATA_HOME", "~/.local/share")


def config_file_name() -> str:
    if named := os.environ.get("SCRIMP_CONFIG"):
        return os.path.expanduser(named)
    return os.path.join(_folder("XDG_CONFIG_HOME", "~/.config"), "config.toml")


def stamp(path: str) -> Stamp | None:
    """None for anything but a file with something in it."""
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return None
    useful = stat.S_ISREG(status.st_mode) and status.st_size
    return (path, status.st_size, status.st_mtime_ns) if useful else None


def settings_stamp() -> str:
    variables = sorted(item for item in os.environ.items() if item[0].startswith(("SCRIMP_", "TZ")))
    return ascii((__version__, variables, stamp(config_file_name())))


def _folder(variable: str, on_unix: str) -> str:
    if moved := os.environ.get("SCRIMP_HOME"):
        return os.path.abspath(os.path.expanduser(moved))
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or r"~\AppData\Local"
    elif not os.path.isabs(base := os.environ.get(variable, "")):
        base = "~/Library/Application Support" if sys.platform == "darwin" else on_unix
    return os.path.join(os.path.expanduser(base), "scrimp")
