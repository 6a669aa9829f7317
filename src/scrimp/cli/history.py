"""Opens the history that a command reports on: the ledger brought up to date, or the demo."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from scrimp.cli.output import from_home, warn
from scrimp.cli.progress import showing_progress
from scrimp.config.settings import Settings, load_settings
from scrimp.core.formats import plural, printable
from scrimp.core.times import now_ms
from scrimp.ledger import queries
from scrimp.ledger.calendar import Calendar, find_zone
from scrimp.ledger.database import Ledger, open_ledger
from scrimp.logs.agents import Agent, default_agents, only_agents, select_agents
from scrimp.logs.indexer import index
from scrimp.reports.names import find_account, find_project
from scrimp.system import inbox
from scrimp.system.cores import usable_cores

MAX_PROBLEMS_NAMED = 5


class History(Struct):
    db: Ledger
    calendar: Calendar
    now: int
    only: queries.Filter  # the agents, project and account that were asked for
    demo: bool
    folders: list[str]  # where logs were looked for
    settings: Settings

    @property
    def is_team(self) -> bool:
        return isinstance(self.db, queries.Remote)

    def span(self, since: date | None, until: date | None, last: int | None) -> queries.Span:
        """From the flags of those names."""
        if last:
            until = self.calendar.day(self.now)
            since = self.calendar.first_day("daily", until, 1 - last)
        return self.calendar.span(since, until)

    def has_usage(self) -> bool:
        """Of the agents that were asked for, at any time and in any project."""
        return bool(queries.active_spans(self.db, lambda _: queries.ALL_TIME, only=self._agents()))

    def why_empty(self) -> list[str]:
        """What to say when a report has no rows."""
        if self.has_usage():
            return ["No usage matches. Widen the dates, or drop a filter."]
        looked = [f"  {printable(from_home(folder))}" for folder in self.folders]
        return [
            "No usage found yet." + " scrimp looked for agents' logs in:" * bool(looked),
            *looked,
            "",
            "Start an agent with `scrimp run claude`, or see a sample with `scrimp --demo`.",
        ]

    def _agents(self) -> queries.Filter:
        return {"agent": self.only["agent"]} if "agent" in self.only else {}


@contextmanager
def open_history(
    sources: Sequence[str] | None = None,
    timezone: str | None = None,
    project: str | None = None,
    demo: bool = False,
    account: str | None = None,
    task_files: bool = False,
) -> Iterator[History]:
    """The block reads one snapshot of the ledger, and must not write to it."""
    settings = load_settings()
    calendar = Calendar(find_zone(timezone or settings.timezone))
    agents = select_agents(settings.sources if sources is None else sources)
    if demo:
        from scrimp.reports.demo import demo_path, fill_demo
    with open_ledger(demo_path() if demo else None) as db:
        folders = [] if demo else _index(db, settings, agents)
        if not demo and inbox.waiting():
            from scrimp.ledger import journal

            journal.collect(db)
        if task_files and not demo:
            from scrimp.logs.transcripts import index_task_files

            index_task_files(db, settings)
        now = now_ms()
        if demo:
            fill_demo(db, calendar, now)
        with queries.snapshot(db):
            only = default_agents(db, settings) if sources is None else only_agents(sources)
            if project:
                only["project"] = _project(db, project)
            if account:
                only["account"] = [find_account(queries.values_of(db, "account"), account)]
            yield History(db, calendar, now, only, demo, folders, settings)


@contextmanager
def open_scratch(timezone: str | None = None) -> Iterator[History]:
    """An empty ledger that lasts only as long as the block."""
    from tempfile import TemporaryDirectory

    settings = load_settings()
    calendar = Calendar(find_zone(timezone or settings.timezone))
    with TemporaryDirectory() as folder, open_ledger(Path(folder, "ledger.db")) as db:
        yield History(db, calendar, now_ms(), {}, False, [], settings)


@contextmanager
def open_store(agent: Agent) -> Iterator[History]:
    """One agent's store, kept out of the user's ledger."""
    with open_scratch() as history:
        history.folders = _index(history.db, replace(history.settings, log_folders={}), [agent])
        yield history


def _project(db: Ledger, name: str) -> list[str]:
    found = find_project(queries.values_of(db, "project"), name)
    if found is None:
        warn(f"No project is named {name!r}. `scrimp report project` lists them.")
    return [] if found is None else [found]


def _index(db: Ledger, settings: Settings, agents: list[Agent]) -> list[str]:
    with showing_progress("Reading logs", lambda total: f"{total / 1e6:,.0f} MB") as progress:
        indexed = index(db, settings, agents, progress, usable_cores())
    problems = sorted(indexed.problems.items())
    for path, problem in problems[:MAX_PROBLEMS_NAMED]:
        warn(f"{path}: {problem}")
    if more := len(problems[MAX_PROBLEMS_NAMED:]):
        warn(f"{plural(more, 'more file')} could not be read in full.")
    return indexed.folders
