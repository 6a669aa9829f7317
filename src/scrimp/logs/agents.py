"""Which agents there are, and where their logs lie."""

import os
import re
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from scrimp import data
from scrimp.config.adapters import Sessions, check_unique
from scrimp.config.settings import Settings, load_settings
from scrimp.core.errors import ScrimpError
from scrimp.system.folders import config_file
from scrimp.system.repository import is_inside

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
    arguments: tuple[str, ...] = ()  # for the reader's `start`, after the path
    within: str = ""  # a folder that no link may lead out of

    def moved_to(self, folder: str) -> "Agent":
        arguments = (*self.arguments[:2], folder) if self.arguments else ()
        return replace(self, home_variable="", homes=[folder], folders=[""], arguments=arguments)


class LogFile(Struct, frozen=True, gc=False):
    reader: str
    path: str
    size: int
    modified: int
    arguments: tuple[str, ...] = ()


def all_agents() -> list[Agent]:
    """The built-in ones, then those in the user's settings."""
    agents = msgspec.json.decode(data.read("agents.json"), type=list[Agent])
    for adapter in load_settings().agents.get("adapters", ()):
        if adapter.session:
            folder = _expand(adapter.session.dir, str(config_file().parent))
            agents.append(declared_agent(adapter.id, adapter.session, folder))
            check_unique([n for a in agents for n in (a.id, *a.aliases)], str(config_file()))
    return agents


def declared_agent(name: str, sessions: Sessions, folder: str) -> Agent:
    files = {"json": r"\.json", "jsonl": r"\.(jsonl|ndjson)", None: r"\.(jsonl?|ndjson)"}
    arguments = name, msgspec.json.encode(sessions.field_aliases, order="sorted").decode(), folder
    return Agent(name, name, "declared", "", [folder], [""], files[sessions.format], [], arguments)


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


def _expand(path: str, base: str = "") -> str:
    for variable, default in _XDG.items():
        path = path.replace(variable, os.environ.get(variable[1:]) or default)
    return os.path.abspath(os.path.join(base, os.path.expanduser(path)))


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
                if agent.within and not is_inside(entry.path, agent.within):
                    problems[entry.path] = "it leads outside the repository, and was not read"
                elif entry.is_dir():
                    waiting.append(entry.path)
                elif wanted(entry.path) and entry.is_file():
                    status = entry.stat()
                    version = status.st_size, status.st_mtime_ns
                    yield LogFile(agent.reader, entry.path, *version, agent.arguments)
            except FileNotFoundError:
                continue
            except OSError as error:
                problems[entry.path] = str(error.strerror)
