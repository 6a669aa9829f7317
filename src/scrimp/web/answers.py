"""The data behind each panel, under the name by which the page asks for it."""

from collections.abc import Callable
from heapq import nlargest

from msgspec.structs import replace

from scrimp.config.settings import load_settings
from scrimp.ledger import queries
from scrimp.ledger.queries import ALL_TIME
from scrimp.reports import advice as advising
from scrimp.reports.cache import Cache, by_cost, cache_view
from scrimp.reports.layers.records import CAUSES, TITLES
from scrimp.reports.layers.selection import Selection, select
from scrimp.reports.layers.view import ROWS, Layers, layers_view
from scrimp.reports.names import project_names
from scrimp.reports.quota import quota_record, quotas
from scrimp.reports.records import Record, figures, records, utc
from scrimp.reports.savings import LEVERS, realised, savings_record
from scrimp.reports.usage import Row
from scrimp.web.scope import Scope
from scrimp.web.trend import trend


def about(scope: Scope, projects: list[str] | None = None) -> Record:
    """What every panel needs to word its figures."""
    calendar, (start, end) = scope.calendar, scope.span
    projects = queries.values_of(scope.db, "project") if projects is None else projects
    names, settings = project_names(projects), load_settings()
    return {
        "demo": scope.demo,
        "team": isinstance(scope.db, queries.Remote),
        "empty": queries.extent(scope.db) is None,
        "now": utc(scope.now),
        "today": calendar.day(scope.now),
        "since": calendar.day(start) if start != ALL_TIME[0] else None,
        "until": calendar.day(end - 1) if end != ALL_TIME[1] else None,
        "timezone": str(calendar.zone) if calendar.zone else None,
        "first_weekday": calendar.first_weekday,
        "project": next(iter(scope.only.get("project", ())), None),
        "projects": [(project, names[project]) for project in projects],
        "warn_pct": settings.warn_pct,
        "crit_pct": settings.crit_pct,
        "layers": TITLES,
        "causes": CAUSES,
    }


def totals(scope: Scope) -> Record:
    total = scope.report("model").total
    return figures(total) | {"hit_percent": total.spend.hit_percent}


def daily(scope: Scope) -> Record:
    found = scope.report("daily")
    return {"rows": records(found), "totals": figures(found.total), "demo": scope.demo}


def conversations(scope: Scope) -> Record:
    def record(row: Row) -> Record:
        session, agent, project = row.key
        names = {"agent": agent, "session": session, "project": project}
        label = queries.label_of(scope.db, agent, session)
        return names | {"label": label, "last_activity": utc(row.spend.last_at)} | figures(row)

    rows = scope.report("session").rows
    latest = nlargest(ROWS, rows, key=lambda row: row.spend.last_at)
    return {
        "count": len(rows),
        "latest": [record(row) for row in latest],
        "costliest": [record(row) for row in rows[:ROWS]],
    }


def quota(scope: Scope) -> list[Record]:
    return [quota_record(each) for each in quotas(scope.db, scope.now, scope.only)]


def advice(scope: Scope) -> Record:
    found = advising.advice(scope.db, scope.calendar, scope.now, scope.only, scope.workers)
    return {"days": advising.DAYS, "rows": [advising.advice_record(each) for each in found]}


def savings(scope: Scope) -> Record:
    found = realised(scope.db, scope.calendar, scope.span, scope.only)
    return savings_record(found) | {"levers": LEVERS}


def layers(scope: Scope) -> Layers:
    timeline = "session" in scope.only
    return layers_view(select(scope.db, scope.span, scope.only, timeline, scope.workers))


def cache(scope: Scope) -> Cache:
    return cache_of(select(scope.db, scope.span, scope.only, workers=scope.workers))


def cache_of(selection: Selection) -> Cache:
    found = cache_view(selection)
    return replace(found, rebuilds=nlargest(ROWS, found.rebuilds, by_cost))


ANSWERS: dict[str, Callable[[Scope], object]] = {
    answer.__name__: answer
    for answer in (
        about,
        totals,
        daily,
        trend,
        conversations,
        quota,
        advice,
        savings,
        layers,
        cache,
    )
}


def people(scope: Scope) -> object:
    return records(scope.report("person"))


def groups(scope: Scope) -> object:
    return records(scope.report("group"))


#: All that a team's dashboard answers, none of which reads this machine's ledger.
TEAM_ANSWERS: dict[str, Callable[[Scope], object]] = {
    answer.__name__: answer for answer in (about, totals, daily, trend, layers, people, groups)
}
