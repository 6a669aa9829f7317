"""Which history an answer is about, and how a query string says so."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import date
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from scrimp.config.settings import load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.jsonish import problem_of
from scrimp.core.times import now_ms
from scrimp.ledger import queries
from scrimp.ledger.calendar import Calendar, find_zone
from scrimp.ledger.database import Ledger, open_ledger
from scrimp.ledger.queries import ALL_TIME, Filter, Span
from scrimp.logs.agents import default_agents
from scrimp.reports import usage
from scrimp.reports.demo import demo_path
from scrimp.reports.names import find_account, find_project


class BadQuery(ScrimpError):
    """The fault is the request's, and not the machine's."""


class Query(Struct, forbid_unknown_fields=True):
    since: date | None = None
    until: date | None = None
    days: Annotated[int, Meta(ge=1, le=36_600)] | None = None  # that many, ending today
    project: str | None = None
    account: str | None = None
    agent: str | None = None
    session: str | None = None
    person: str | None = None
    group: str | None = None


class Scope(Struct):
    db: Ledger
    calendar: Calendar
    now: int
    span: Span = ALL_TIME
    only: Filter = {}
    demo: bool = False
    workers: int = 1

    def report(self, kind: usage.Kind | usage.TeamKind) -> usage.Report:
        question = usage.Question(kind, self.calendar, self.now, self.span, self.only)
        return usage.report(self.db, question)


@contextmanager
def open_scope(
    parameters: Mapping[str, str], demo: bool, team: bool = False, workers: int = 1
) -> Iterator[Scope]:
    """One snapshot of the ledger as it is. No log is read."""
    try:
        query = msgspec.convert(parameters, Query, strict=False)
    except msgspec.ValidationError as error:
        problem = problem_of(error)
        raise BadQuery(f"{problem}. See docs/dashboard.md.") from None
    settings, now = load_settings(), now_ms()
    calendar = Calendar(find_zone(settings.timezone))
    since = query.since
    if query.days:
        since = calendar.first_day("daily", calendar.day(now), 1 - query.days)
    opened: AbstractContextManager[Ledger]
    if team:
        from scrimp.team.reading import open_team

        opened = open_team(settings.team_url)
    elif query.person is None and query.group is None:
        opened = open_ledger(demo_path() if demo else None)
    else:
        raise BadQuery("`person` and `group` need `scrimp dashboard --team`.")
    with opened as db, queries.snapshot(db):
        only = ({} if team else default_agents(db, settings)) | _filter(db, query)
        yield Scope(db, calendar, now, calendar.span(since, query.until), only, demo, workers)


def _filter(db: Ledger, query: Query) -> Filter:
    only: Filter = {}
    try:
        if query.project is not None:
            found = find_project(queries.values_of(db, "project"), query.project)
            only["project"] = [] if found is None else [found]
        if query.account:
            only["account"] = [find_account(queries.values_of(db, "account"), query.account)]
    except ScrimpError as unclear:
        raise BadQuery(str(unclear)) from None
    if query.agent is not None:
        only["agent"] = [query.agent]
    if query.session is not None:
        only["session"] = [query.session]
    if query.person is not None:
        only["person"] = [query.person]
    if query.group is not None:
        only["group"] = [query.group]
    return only
