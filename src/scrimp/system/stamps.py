"""How a change in a file or in the settings shows. Hooks and the status line import this."""

import os
import stat

from scrimp import __version__
from scrimp.system.folders import config_file_name

#: A file's path, size and time of change.
Stamp = tuple[str, int, int]


def stamp(path: str) -> Stamp | None:
    """None for anything but a file with something in it."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    useful = stat.S_ISREG(status.st_mode) and status.st_size
    return (path, status.st_size, status.st_mtime_ns) if useful else None


def settings_stamp() -> str:
    variables = sorted(item for item in os.environ.items() if item[0].startswith(("SCRIMP_", "TZ")))
    return ascii((__version__, variables, stamp(config_file_name())))
