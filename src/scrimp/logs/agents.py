"""Which agents there are, and where their logs lie."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from stat import S_ISREG

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from scrimp import data
from scrimp.config.adapters import Sessions, check_unique
from scrimp.config.settings import Settings, load_settings
from scrimp.core.errors import ScrimpError
from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import Filter, values_of
from scrimp.logs.places import existing, expand, store_version
from scrimp.system.folders import config_file
from scrimp.system.repository import is_inside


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
    places: list[str] = []  # more folders and single logs, as `existing` takes them
    depth: int | None = None  # how many levels of folders to enter
    store: bool = False  # each log is a database or a folder, for a `StoreReader`

    def moved_to(self, folder: str) -> Agent:
        arguments = (*self.arguments[:2], folder) if self.arguments else ()
        moved = replace(self, home_variable="", homes=[folder], folders=[""], places=[])
        return replace(moved, arguments=arguments)


class LogFile(Struct, frozen=True, gc=False):
    reader: str
    path: str
    size: int
    modified: int
    arguments: tuple[str, ...] = ()


def built_in_agents() -> list[Agent]:
    return msgspec.json.decode(data.read("agents.json"), type=list[Agent])


def all_agents() -> list[Agent]:
    """The built-in ones, then those in the user's settings."""
    agents = built_in_agents()
    for adapter in load_settings().agents.get("adapters", ()):
        if adapter.session:
            folder = expand(adapter.session.dir, str(config_file().parent))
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


def only_agents(names: Sequence[str] | None) -> Filter:
    return {"agent": [agent.id for agent in select_agents(names)]} if names else {}


def default_agents(db: Ledger, settings: Settings) -> Filter:
    """`sources` chooses among the agents that keep logs, and so hides no other client's spend."""
    if not (only := only_agents(settings.sources)):
        return {}
    logless = {*values_of(db, "agent")} - {agent.id for agent in all_agents()}
    return {"agent": [*only["agent"], *sorted(logless)]}


def log_folders(agent: Agent, settings: Settings, known: Callable[[], list[str]]) -> list[str]:
    """Folders to search, and single logs. `known` gives the projects that have been worked in."""
    override = os.environ.get(agent.home_variable, "")
    listed = [override] if os.path.isdir(override) else override.split(",")
    homes = [home.strip() for home in listed if home.strip()] or agent.homes
    folders = [os.path.join(home, folder) for home in homes for folder in agent.folders]
    folders += [path for place in agent.places for path in existing(place, known)]
    for name, more in settings.log_folders.items():
        folders += more if select_agents([name]) == [agent] else []
    return list(dict.fromkeys(map(expand, folders)))


def log_files(agent: Agent, folders: list[str], problems: dict[str, str]) -> Iterator[LogFile]:
    """Follows links, and enters no folder twice. What cannot be listed goes into `problems`."""
    waiting, entered = [(folder, 0) for folder in reversed(folders)], set()
    while waiting:
        folder, depth = waiting.pop()
        try:
            status = os.stat(folder)
            if (status.st_dev, status.st_ino) in entered:
                continue
            entered.add((status.st_dev, status.st_ino))
            if agent.places and S_ISREG(status.st_mode):
                yield _log_file(agent, folder, status)
                continue
            entries = list(os.scandir(folder))
        except FileNotFoundError:
            continue
        except OSError as error:
            problems[folder] = str(error.strerror)
            continue
        wanted = _wanted(agent.files, agent.store).search
        for entry in entries:
            try:
                if agent.within and not is_inside(entry.path, agent.within):
                    problems[entry.path] = "it leads outside the repository, and was not read"
                elif entry.is_dir() and not (agent.store and wanted(entry.path)):
                    waiting += [(entry.path, depth + 1)] if depth != agent.depth else []
                elif wanted(entry.path) and (entry.is_file() or entry.is_dir()):
                    yield _log_file(agent, entry.path, entry.stat())
            except FileNotFoundError:
                continue
            except OSError as error:
                problems[entry.path] = str(error.strerror)


@cache
def _wanted(files: str, store: bool) -> re.Pattern[str]:
    compressed = "" if store else r"(\.zst|\.gz)?"
    return re.compile(f"{files.replace('/', re.escape(os.sep))}{compressed}$")


def _log_file(agent: Agent, path: str, status: os.stat_result) -> LogFile:
    version = store_version(path, status) if agent.store else (status.st_size, status.st_mtime_ns)
    return LogFile(agent.reader, path, *version, agent.arguments)
