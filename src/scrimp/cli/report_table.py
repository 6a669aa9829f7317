"""Lays a report out for a terminal."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from operator import attrgetter

from scrimp.cli.notes import cost, cost_title, wrapped
from scrimp.cli.table import Column, table
from scrimp.core.formats import duration, money, plural, printable, short_count
from scrimp.ledger.queries import Mix
from scrimp.reports.blocks import pace
from scrimp.reports.names import UNKNOWN, session_names
from scrimp.reports.usage import Report, Row

#: From this many columns on, token counts are written in full.
EXACT_FROM_WIDTH = 140

_PERIODS = {"daily": "Date", "weekly": "Week of", "monthly": "Month"}
_TOKENS = {
    "Input": "input",
    "Output": "output",
    "Cache\nwrite": "cache_write",
    "Cache\nread": "cache_read",
}


def report_table(report: Report, projects: dict[str, str], width: int, compact: bool) -> list[str]:
    """`projects` gives each project's short name."""
    broken_down = any(row.parts for row in report.rows)
    rows = [r for row in report.rows for r in (row, *row.parts)] if broken_down else report.rows
    parts = [place for place, row in enumerate(rows) if len(row.key) > len(report.by)]
    rows = [*rows, report.total]
    first, *others = _key_columns(report, projects)
    first.cells = _among_parts(
        report, first.cells, lambda part: f"  {_model(part.key[-1])}", "Total"
    )
    for column in others:
        column.cells = _among_parts(report, column.cells, lambda _: "", "")
    if broken_down:
        first.least = 26

    count = "{:,}".format if width >= EXACT_FROM_WIDTH else short_count
    spends = [row.spend for row in rows]

    def values(field: str) -> Iterable[int]:
        return map(attrgetter(field), spends)

    columns = [
        first,
        *others,
        Column("Requests", map("{:,}".format, values("requests")), right=True, rank=3),
        *(
            Column(t, map(count, values(f)), right=True, rank=5)
            for t, f in _TOKENS.items()
            if not compact
        ),
        Column("Tokens", map(count, values("tokens")), right=True, rank=2),
        Column(cost_title(report.total), map(cost, rows), right=True),
    ]
    if not (compact or broken_down or "model" in report.by):
        models = cache(_models)
        cells = [*(models(row.mix) for row in report.rows), ""]
        columns.append(Column("Models", cells, rank=6, least=24, holds="lists"))
    return table(columns, width, total=True, colours=dict.fromkeys(parts, "cyan"))


def outlook(report: Report, projects: dict[str, str], width: int) -> list[str]:
    """The time left, burn rate and projection of each open block."""
    now, lines = report.question.now, []
    for row in (row for row in report.rows if row.span[0] <= now < row.span[1]):
        agent, *project = row.key
        name = printable(", ".join([agent or "unknown agent", *(projects[p] for p in project)]))
        left, partial = row.span[1] - now, row.spend.unpriced > 0
        until = report.question.calendar.moment(row.span[1])
        lines += [
            "",
            *wrapped(f"Active block ({name}): {duration(left)} left, until {until:%H:%M}", width),
        ]
        used = f"{short_count(row.spend.tokens)} tokens in {plural(row.spend.requests, 'request')}"
        lines.append(f"  So far      {cost(row)}, {used}")
        if rate := pace(row.spend, left):
            lines += [
                f"  Burn rate   {money(rate.cost_per_hour, partial)} an hour,"
                f" {short_count(rate.tokens_per_minute)} tokens a minute",
                f"  Projected   {money(rate.projected_cost, partial)},"
                f" {short_count(rate.projected_tokens)} tokens (estimated)",
            ]
        else:
            lines.append("  Burn rate   too early to tell")
    return lines


def _key_columns(report: Report, projects: dict[str, str]) -> list[Column]:
    kind, calendar, rows = report.question.kind, report.question.calendar, report.rows

    def times(moments: Iterable[int]) -> Iterable[str]:
        return (calendar.moment(at).isoformat(" ")[:16] for at in moments)

    columns = []
    if kind in ("daily", "weekly", "monthly"):
        columns.append(Column(_PERIODS[kind], report.periods(kind)))
    elif kind == "blocks":
        columns.append(Column("Block start", times(row.span[0] for row in rows)))
    elif kind == "session":
        columns.append(Column("Session", session_names(report.column("session")), least=18))
    elif kind == "model":
        columns.append(Column("Model", map(_model, report.column("model")), least=30))
    elif kind == "account":
        columns.append(Column("Account", [each or UNKNOWN for each in report.column("account")]))
        billing = [", ".join(mode or UNKNOWN for mode in row.mix.billing) for row in rows]
        columns.append(Column("Billing", billing, rank=1))
    elif kind == "person":
        columns.append(Column("Person", report.column("person"), least=16))
    if "group" in report.by:
        groups = [group or "(no group)" for group in report.column("group")]
        columns.append(Column("Group", groups, least=12))
    if "agent" in report.by:
        agents = [agent or UNKNOWN for agent in report.column("agent")]
        columns.append(Column("Agent", agents, rank=4 if kind == "session" else 0, least=10))
    if "project" in report.by:
        names = map(projects.__getitem__, report.column("project"))
        columns.append(Column("Project", names, least=24 if kind == "project" else 14))
    if kind == "session":
        columns.append(Column("Last active", times(row.spend.last_at for row in rows), rank=1))
    return columns


def _among_parts(
    report: Report, cells: Iterable[str], of_part: Callable[[Row], str], of_total: str
) -> Iterable[str]:
    if report.question.breakdown:
        pairs = zip(report.rows, cells, strict=True)
        cells = (each for row, cell in pairs for each in (cell, *map(of_part, row.parts)))
    return chain(cells, [of_total])


def _model(name: str) -> str:
    return name or UNKNOWN


def _models(mix: Mix) -> str:
    return ", ".join(_model(name).removeprefix("claude-") for name in mix.models)
