"""Names a project so that every machine gives it the same name, which holds no local path."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from scrimp.system.files import write_atomically
from scrimp.system.folders import data_folder
from scrimp.system.git import git
from scrimp.system.repository import find_root

_URL = re.compile(r"(?!file:)[a-z][a-z0-9+.-]*://(?:.*@)?([\w.-]+)(?::\d*)?/([^?#]+)", re.I)
_SCP = re.compile(r"(?:[^/]*@)?([\w.-]{2,}):(?![:\\]|//)([^?#@]+)$")


def remote_name(url: str) -> str:
    """Its host and path, without credentials. Empty for a folder on this machine."""
    found = _URL.match(url) or _SCP.match(url)
    return f"{found[1]}/{found[2].strip('/').removesuffix('.git')}".lower() if found else ""


def shared_names(folders: Iterable[str]) -> dict[str, str]:
    """A repository's name is remembered, and so outlives its folder."""
    folders = list(folders)
    known = remember({folder: name for folder in folders if (name := _of_repository(folder))})
    return {folder: known.get(folder) or _base_name(folder) for folder in folders}


def remember(names: Mapping[str, str]) -> dict[str, str]:
    """Returns the name of every folder that has been known as a repository."""
    path, known = data_folder() / "projects.json", {}
    with suppress(FileNotFoundError, msgspec.DecodeError):
        known = msgspec.json.decode(path.read_bytes(), type=dict[str, str])
    if not names.items() <= known.items():
        known.update(names)
        write_atomically(path, msgspec.json.encode(known))
    return known


def _base_name(folder: str) -> str:
    return "~" if folder == str(Path.home()) else re.split(r"[\\/]", folder.rstrip("\\/"))[-1]


def _of_repository(folder: str) -> str:
    try:
        if not (Path(folder).is_absolute() and Path(folder).is_dir()):
            return ""
    except OSError:
        return ""
    root = find_root(Path(folder))
    if root == Path.home().resolve():  # Its repository holds settings, and not what lies below.
        return ""

    def words(*arguments: str) -> list[str]:
        return (git(root, *arguments) or b"").decode(errors="replace").splitlines()

    listed = [line.partition(" ") for line in words("config", "--get-regexp", r"^remote\..*\.url$")]
    listed.sort(key=lambda each: (each[0] != "remote.origin.url", each[0]))
    if name := next(filter(None, (remote_name(url) for _, _, url in listed)), ""):
        return name
    first = words("rev-list", "--max-parents=0", "--first-parent", "HEAD")
    return f"commit-{first[0][:12]}" if first else ""
