"""Which agents there are, and where their logs lie."""

import os
import re
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from scrimp import data
from scrimp.config.settings import Settings
from scrimp.core.errors import ScrimpError

_XDG = {"$XDG_CONFIG_HOME": "~/.config", "$XDG_DATA_HOME": "~/.local/share"}


class Agent(Struct, frozen=True):
    id: str
    title: str
    reader: str  # a module beside this one, with a class named `Reader`
    home_variable: str  # replaces `homes`; several folders are separated by commas
    homes: list[str]
    folders: list[str]
    files: str  # a regular expression for the end of a log's path, before any compression suffix
    aliases: list[str] = []


class LogFile(Struct, frozen=True, gc=False):
    reader: str
    path: str
    size: int
    modified: int


def all_agents() -> list[Agent]:
    return msgspec.json.decode(data.read("agents.json"), type=list[Agent])


def select_agents(names: Sequence[str] | None) -> list[Agent]:
    """The agents with these names, or all of them for None."""
    agents = all_agents()
    by_name = {name: agent for agent in agents for name in (agent.id, *agent.aliases)}
    for name in names or ():
        if name.lower() not in by_name:
            known = ", ".join(agent.id for agent in agents)
            raise ScrimpError(f"Unknown source {name!r}. Choose from {known}.")
    return [a for a in agents if names is None or a in [by_name[n.lower()] for n in names]]


def log_folders(agent: Agent, settings: Settings) -> list[str]:
    override = os.environ.get(agent.home_variable, "")
    listed = [override] if os.path.isdir(override) else override.split(",")
    homes = [home.strip() for home in listed if home.strip()] or agent.homes
    folders = [os.path.join(home, folder) for home in homes for folder in agent.folders]
    for name, more in settings.log_folders.items():
        folders += more if select_agents([name]) == [agent] else []
    return list(dict.fromkeys(map(_expand, folders)))


def _expand(path: str) -> str:
    for variable, default in _XDG.items():
        path = path.replace(variable, os.environ.get(variable[1:]) or default)
    return os.path.abspath(os.path.expanduser(path))


def log_files(agent: Agent, folders: list[str], problems: dict[str, str]) -> Iterator[LogFile]:
    """Follows links, and enters no folder twice. What cannot be listed goes into `problems`."""
    wanted = re.compile(rf"{agent.files.replace('/', re.escape(os.sep))}(\.zst|\.gz)?$").search
    waiting, entered = folders[::-1], set()
    while waiting:
        folder = waiting.pop()
        try:
            status = os.stat(folder)
            if (status.st_dev, status.st_ino) in entered:
                continue
            entered.add((status.st_dev, status.st_ino))
            entries = list(os.scandir(folder))
        except FileNotFoundError:
            continue
        except OSError as error:
            problems[folder] = str(error.strerror)
            continue
        for entry in entries:
            try:
                if entry.is_dir():
                    waiting.append(entry.path)
                elif wanted(entry.path) and entry.is_file():
                    status = entry.stat()
                    yield LogFile(agent.reader, entry.path, status.st_size, status.st_mtime_ns)
            except FileNotFoundError:
                continue
            except OSError as error:
                problems[entry.path] = str(error.strerror)
