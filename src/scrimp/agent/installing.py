"""Adds the hooks to an agent's settings, and takes them out again by a manifest.

The manifest says what was added. It holds no copy of the settings, which may hold keys.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from scrimp.agent import installed
from scrimp.agent.installed import STATUS_LINE, Scope, refusal
from scrimp.agent.json_text import JsonText, Place
from scrimp.core.errors import ScrimpError
from scrimp.system.files import file_lock, write_atomically
from scrimp.system.folders import data_folder
from scrimp.system.repository import is_inside


class Added(Struct):
    """To one file."""

    agent: str
    hooks: dict[str, str] = {}  # each event's command
    status_line: str = ""  # its command
    #: Objects and lists that we filled, by dotted place: their text when empty, or None if new.
    containers: dict[str, str | None] = {}
    blank: str | None = None  # the whole file, if it held no JSON
    created: list[str] = []  # the file, then the folders above it


class Change(Struct):
    agent: str
    path: str
    before: str | None  # None is no file
    after: str | None
    problem: str = ""


def install(agent: str, scope: Scope) -> Change:
    named = installed.settings_path(agent, scope)
    if scope == "project" and not is_inside(named, named.parents[1]):
        raise refusal(named, "is a link out of the project. Use --global, or `scrimp hooks show`")
    path = Path(os.path.realpath(named))
    with _manifest() as manifest:
        before = installed.read_text(path)
        settings = installed.parse(agent, path, before)
        added = manifest.get(str(path)) or Added(agent)
        if installed.is_blank(before):
            created = [str(each) for each in (path, *path.parents) if not each.exists()]
            added = Added(agent, blank=before or "", created=created)
        command = installed.hook_command(agent, scope)
        if set(added.hooks.values()) - {command}:  # scrimp has moved
            _take_out(settings, added)
        moved = not added.hooks and bool(installed.our_commands(settings, "Stop"))
        _add_hooks(settings, added, path, command)
        line = installed.status_line()
        if agent == "claude-code" and not _has_status_line(settings, scope):
            _add(settings, added, (), STATUS_LINE, line)
            added.status_line = line["command"]
        elif moved and added.hooks and settings.get((STATUS_LINE,)) == line:
            added.status_line = line["command"]
        if added.hooks or added.status_line:
            # First, so that nothing is ever in the settings that the manifest does not know.
            _save(manifest | {str(path): added})
        if settings.text != before:
            try:
                _write(path, settings.text)
            except ScrimpError:
                _save(manifest)
                raise
    return Change(agent, str(path), before, settings.text)


def uninstall(agent: str | None = None) -> list[Change]:
    """A file that cannot be changed stays in the manifest, and its change has a `problem`."""
    changes = []
    with _manifest() as manifest:
        for name, added in reversed(list(manifest.items())):
            if agent in (None, added.agent):
                try:
                    changes.append(_reverse(Path(name), added))
                    del manifest[name]
                except ScrimpError as error:
                    changes.append(Change(added.agent, name, None, None, str(error)))
        _save(manifest)
    return changes


def _has_status_line(settings: JsonText, scope: Scope) -> bool:
    """One in a project would hide the user's own."""
    own = installed.settings_path("claude-code", scope)
    others = installed.claude_settings() if scope == "project" else {}
    files = [settings, *(other for path, other in others.items() if path != own)]
    return any(STATUS_LINE in file.get(()) for file in files)


def _add_hooks(settings: JsonText, added: Added, path: Path, command: str) -> None:
    for event, group in installed.hook_groups(added.agent, command).items():
        if present := installed.our_commands(settings, event):
            if command in present:  # as in a project that has moved
                added.hooks[event] = command
            continue
        place: Place = ()
        for key, kind in (("hooks", dict), (event, list)):
            if key not in settings.get(place):
                _add(settings, added, place, key, kind())
                added.containers[_dotted((*place, key))] = None
            place = (*place, key)
            if not isinstance(settings.get(place), kind):
                wanted = "an object" if kind is dict else "a list"
                raise refusal(path, f"has a `{_dotted(place)}` that is not {wanted}. Correct it")
        _add(settings, added, place, None, group)
        added.hooks[event] = command


def _add(settings: JsonText, added: Added, place: Place, key: str | None, value: object) -> None:
    if settings.is_bare(place):
        added.containers.setdefault(_dotted(place), settings.source(place))
    settings.add(place, key, value)


def _take_out(settings: JsonText, added: Added) -> None:
    """Whatever has another command by now is the user's."""
    if added.status_line and settings.get((STATUS_LINE, "command")) == added.status_line:
        settings.remove((STATUS_LINE,))
    for event, command in added.hooks.items():
        for (group, hook), found in reversed(installed.commands(settings, event).items()):
            if found == command:
                place = ("hooks", event, group)
                shared = len(settings.get((*place, "hooks"))) > 1
                settings.remove((*place, "hooks", hook) if shared else place)
    for name in sorted(added.containers, reverse=True):  # the inner ones first
        container, was = tuple(filter(None, name.split("."))), added.containers[name]
        if settings.is_bare(container):
            settings.remove(container) if was is None else settings.replace(container, was)
    added.hooks, added.status_line, added.containers = {}, "", {}


def _reverse(path: Path, added: Added) -> Change:
    before = after = installed.read_text(path)
    if not installed.is_blank(before):
        settings = installed.parse(added.agent, path, before)
        _take_out(settings, added)
        after = settings.text
        if added.blank is not None and "".join(after.split()) == "{}":
            after = None if added.created else added.blank
        if after != before:
            _write(path, after)
    for folder in added.created[1:]:
        with suppress(OSError):  # Something else is in it by now.
            os.rmdir(folder)
    return Change(added.agent, str(path), before, after)


def _write(path: Path, text: str | None) -> None:
    try:
        if text is None:
            return path.unlink()
        status = path.stat() if path.exists() else None
        if status and not (status.st_mode & 0o222 and os.access(path, os.W_OK)):
            raise refusal(path, "is read-only. Make it writable")
        write_atomically(path, text.encode())
        if status:
            path.chmod(status.st_mode)
    except OSError as error:
        raise refusal(path, f"cannot be written: {error.strerror}") from None


def _dotted(place: Place) -> str:
    return ".".join(map(str, place))


def _manifest_path() -> Path:
    return data_folder() / "installed.json"


@contextmanager
def _manifest() -> Iterator[dict[str, Added]]:
    """By each file's real path. Nobody else installs or uninstalls meanwhile."""
    path = _manifest_path()
    try:
        with file_lock(path.with_suffix(".lock")):
            content = path.read_bytes() if path.exists() else b"{}"
            yield msgspec.json.decode(content, type=dict[str, Added])
    except OSError as error:
        raise ScrimpError(f"Cannot use {path}: {error.strerror}.") from None
    except msgspec.DecodeError:
        raise ScrimpError(
            f"{path} is damaged. Delete it, and remove any `scrimp hook` entries by hand."
        ) from None


def _save(manifest: dict[str, Added]) -> None:
    if manifest:
        write_atomically(_manifest_path(), msgspec.json.format(msgspec.json.encode(manifest)))
    else:
        _manifest_path().unlink(missing_ok=True)
