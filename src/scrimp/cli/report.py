"""`scrimp report`"""

from datetime import date
from typing import Any, get_args

import click
from msgspec.structs import replace

from scrimp.cli import notes, options
from scrimp.cli.history import History
from scrimp.cli.output import print_csv, print_json, print_lines, screen_width, warn
from scrimp.cli.team_history import open_either
from scrimp.ledger.calendar import WEEKDAYS
from scrimp.ledger.queries import values_of
from scrimp.reports.names import project_names
from scrimp.reports.records import Record, figures, flat_records, records
from scrimp.reports.usage import Kind, Question, Report, TeamKind, report

_KINDS = (*get_args(Kind), *get_args(TeamKind))

_TITLES = {
    "daily": "Spend by day",
    "weekly": "Spend by week",
    "monthly": "Spend by month",
    "blocks": "Spend by five-hour block",
}


@click.command("report")
@click.argument("kind", type=click.Choice(_KINDS), required=False, metavar="[KIND]")
@options.since
@options.until
@click.option(
    "--last",
    type=click.IntRange(1, options.MAX_LAST),
    metavar="N",
    help="The last N weeks or months in those reports, and days in the others. 1 is the current.",
)
@options.timezone
@click.option(
    "-w",
    "--start-of-week",
    type=click.Choice(WEEKDAYS, case_sensitive=False),
    default="monday",
    metavar="DAY",
    help="The day that weeks start on. The default is monday.",
)
@options.project
@options.source
@options.account
@options.team
@click.option("-i", "--instances", is_flag=True, help="Give each project its own rows.")
@click.option("-b", "--breakdown", is_flag=True, help="Show each row's share by model.")
@click.option(
    "-o",
    "--order",
    type=click.Choice(["asc", "desc"], case_sensitive=False),
    help="By time or cost. The default is oldest or costliest first.",
)
@click.option("-a", "--active", is_flag=True, help="Only open blocks, with their projections.")
@click.option("--compact", is_flag=True, help="Leave out the kinds of token, and the models.")
@options.as_json
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@options.demo
@options.offline
def command(
    kind: Kind | TeamKind | None,
    since: date | None,
    until: date | None,
    last: int | None,
    start_of_week: str,
    compact: bool,
    as_json: bool,
    as_csv: bool,
    **flags: Any,
) -> None:
    """Shows what your agents have used and cost.

    KIND is daily (the default), weekly, monthly, session, project, model, account or blocks.
    With --team it is also person or group, and not session, account or blocks.
    """
    kind = kind or ("blocks" if flags["active"] else "daily")
    options.check_period(since, until, last)
    for wrong, message in (
        (as_json and as_csv, "Choose one of --json and --csv"),
        (flags["active"] and kind != "blocks", "--active is only for the blocks report"),
        (kind in get_args(TeamKind) and not flags["team"], f"The {kind} report needs --team"),
        (
            kind in ("session", "account", "blocks") and flags["team"],
            f"--team has no {kind} report",
        ),
    ):
        if wrong:
            raise click.UsageError(message)

    chosen = "sources", "timezone", "project", "demo", "account", "team", "person", "group"
    scope = {name: flags.pop(name) for name in chosen}
    with open_either(**scope) as history:
        calendar = replace(history.calendar, first_weekday=WEEKDAYS.index(start_of_week))
        if last:
            period = kind if kind in ("weekly", "monthly") else "daily"
            until = calendar.day(history.now)
            since = calendar.first_day(period, until, 1 - last)
        span = calendar.span(since, until)
        found = report(
            history.db, Question(kind, calendar, history.now, span, history.only, **flags)
        )
        if as_json:
            print_json(report_json(found, history))
        elif as_csv:
            _print_csv(found, history)
        else:
            print_lines(report_screen(found, history, compact))


def report_json(found: Report, history: History) -> Record:
    return {"rows": records(found), "totals": figures(found.total), "demo": history.demo}


def _print_csv(found: Report, history: History) -> None:
    print_csv(*flat_records(found))
    if history.demo:
        warn(notes.DEMO)
    if found.total.spend.unpriced:
        warn(notes.unpriced_note(found.total, history.is_team))


def report_screen(found: Report, history: History, compact: bool = False) -> list[str]:
    from scrimp.cli.report_table import outlook, report_table

    question, width = found.question, screen_width()
    if not found.rows:
        return ["No block is active."] if question.active else history.why_empty()
    projects = project_names(values_of(history.db, "project") if "project" in found.by else [])
    title = _TITLES.get(question.kind, f"Spend by {question.kind}")
    title += ", from the team ledger" * history.is_team
    zone = f" ({question.calendar.zone})" if question.calendar.zone else ""
    return [
        *notes.heading(title + zone, history.demo),
        "",
        *report_table(found, projects, width, compact),
        *(outlook(found, projects, width) if question.kind == "blocks" else []),
        "",
        *notes.footnotes(found.total, width, history.is_team),
    ]
