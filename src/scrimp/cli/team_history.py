"""Opens the team ledger in place of this machine's, for the commands that take --team."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import click

from scrimp.cli.history import History, open_history
from scrimp.config.settings import load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.times import now_ms
from scrimp.ledger.calendar import Calendar, find_zone
from scrimp.ledger.queries import values_of
from scrimp.logs.agents import only_agents
from scrimp.reports.names import find_project


class TeamHistory(History):
    def why_empty(self) -> list[str]:
        return ["Nothing in the team ledger matches. Members fill it with `scrimp team push`."]


def open_either(
    team: bool, person: str | None, group: str | None, **scope: Any
) -> AbstractContextManager[History]:
    check_team(team, person, group, scope.get("demo"), scope.get("account"))
    if not team:
        return open_history(**scope)
    named = {name: scope.get(name) for name in ("sources", "timezone", "project")}
    return _open_team(person, group, **named)


def check_team(team: bool, person: str | None, group: str | None, *local: object) -> None:
    if not team and (person or group):
        raise click.UsageError("--person and --group need --team")
    if team and any(local):
        raise click.UsageError("--team takes no --demo, --account, session or file")


@contextmanager
def _open_team(
    person: str | None,
    group: str | None,
    sources: Sequence[str] | None,
    timezone: str | None,
    project: str | None,
) -> Iterator[History]:
    from scrimp.team.reading import open_team

    settings = load_settings()
    calendar = Calendar(find_zone(timezone or settings.timezone))
    only = only_agents(sources)
    with open_team(settings.team_url) as db:
        if person:
            only["person"] = _found("person", person, person in values_of(db, "person") and person)
        if group:
            only["group"] = _found("group", group, group in values_of(db, "group") and group)
        if project:
            match = find_project(values_of(db, "project"), project)
            only["project"] = _found("project", project, match)
        yield TeamHistory(db, calendar, now_ms(), only, False, [], settings)


def _found(kind: str, asked: str, match: str | bool | None) -> list[str]:
    if not isinstance(match, str):
        hint = f"`scrimp report {kind} --team` lists those that you may see."
        raise ScrimpError(f"No {kind} is named {asked!r}. {hint}")
    return [match]
