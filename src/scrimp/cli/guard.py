"""`scrimp guard`"""

import sys
from pathlib import Path

import click

from scrimp.cli import completing, options
from scrimp.cli.history import open_history
from scrimp.cli.output import print_json, print_lines
from scrimp.cli.top_screen import notice_line
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import money, printable, short_duration
from scrimp.core.times import now_ms
from scrimp.core.turn import Payer
from scrimp.guard import decisions
from scrimp.guard.notices import notices
from scrimp.guard.rules import Situation, budgets, verdicts
from scrimp.guard.standing import read_standing
from scrimp.guard.store import KEPT_S
from scrimp.ledger import queries
from scrimp.pricing.rates import PICO_PER_USD, usd
from scrimp.reports.layers.selection import find_conversation
from scrimp.reports.names import find_project
from scrimp.system.repository import find_root

EXCEEDED = 3  # 1 and 2 are errors, as for every command


@click.group("guard", invoke_without_command=True)
@options.as_json
@click.pass_context
def command(ctx: click.Context, as_json: bool) -> None:
    """Lists the last day's warnings and blocks. Set limits under [guard] in the settings."""
    if ctx.invoked_subcommand:
        return
    found = notices(max_age_s=KEPT_S)
    if as_json:
        print_json({"notices": [notice._asdict() for notice in found]})
        return
    lines = [f"{short_duration(now_ms() - n.at):>7} ago  {notice_line(n)}" for n in found]
    print_lines(lines or ["The guard has had nothing to say in the last day."])


@command.command(short_help="Let a blocked prompt through, once.")
@click.argument("id")
def allow(id: str) -> None:
    """Lifts the block that named this ID for one prompt, with the tool calls that follow it."""
    block = decisions.allow(id.strip().strip(".`'\"").lower())
    print_lines([f"Allowed once, within the hour: {printable(block.message)} Send it again."])


@command.command(short_help="Exit with 3 if a budget or the quota limit is reached.")
@click.option(
    "--session",
    metavar="ID",
    shell_complete=completing.sessions,
    help="Also check this conversation's budget.",
)
@click.option(
    "-p",
    "--project",
    metavar="NAME",
    shell_complete=completing.projects,
    help="By name or path. The default is this one.",
)
@options.as_json
def check(session: str | None, project: str | None, as_json: bool) -> None:
    """Exits with 3 if a budget or the quota limit is reached, whether it warns or blocks."""
    with open_history() as history:
        db, now, limits = history.db, history.now, history.settings.guard
        name = session and find_conversation(db, {}, session)["session"][0]
        folder = _project(queries.values_of(db, "project"), project)
        standing = read_standing(db, history.settings, now, [name or ""])
    spent = standing.spent(name, folder, now)
    situation = Situation(spent=spent, quotas=standing.quotas(None, Payer(), now))
    exceeded = list(verdicts(limits, situation))
    rows = [(rule, spent[rule], most) for rule, most in budgets(limits).items() if rule in spent]
    if as_json:
        records = [
            {"rule": r, "limit_usd": most, "cost_usd": usd(s.cost), "unpriced_requests": s.unpriced}
            for r, s, most in rows
        ]
        print_json({"exceeded": [verdict.rule for verdict in exceeded], "budgets": records})
    else:
        lines = [
            f"{rule:<13}{money(s.cost, s.unpriced > 0)} of {money(round(most * PICO_PER_USD))}"
            for rule, s, most in rows
        ]
        lines = lines or ["No budget applies. Set one under [guard] in the settings."]
        print_lines([*lines, *(click.style(verdict.message, fg="red") for verdict in exceeded)])
    sys.exit(EXCEEDED if exceeded else 0)


def _project(known: list[str], name: str | None) -> str:
    if not name:
        here = Path.cwd()
        return str(here if str(here) in known else find_root(here))
    if (found := find_project(known, name)) is None:
        raise ScrimpError(f"No project is named {name!r}. `scrimp report project` lists them.")
    return found
