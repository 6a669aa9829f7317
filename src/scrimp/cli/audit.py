"""`scrimp audit`"""

import sys
from pathlib import Path
from typing import get_args

import click

from scrimp.audit.records import Audit, Finding, Severity
from scrimp.cli import notes, options
from scrimp.cli.cbom import ESTIMATES, NOTHING, open_repository
from scrimp.cli.output import print_json, print_lines, screen_width, warn
from scrimp.cli.table import Column, table
from scrimp.core.formats import fine_money, plural, printable

FAILED = 3  # 1 and 2 mean that the audit could not be run

_LEVELS = get_args(Severity)
_COLOURS = {"error": "red", "warning": "yellow"}


@click.command("audit")
@options.repository
@options.agents
@options.user_files
@click.option(
    "--budget",
    type=click.IntRange(0),
    metavar="TOKENS",
    help="Fail if an agent carries more than this in every request.",
)
@click.option(
    "--fail-on", type=click.Choice(_LEVELS), help="Fail on a finding of this severity or worse."
)
@options.as_json
@click.option("--sarif", "as_sarif", is_flag=True, help="Print SARIF, for code scanning.")
def command(
    path: Path | None,
    agents: list[str] | None,
    user: bool,
    budget: int | None,
    fail_on: str | None,
    as_json: bool,
    as_sarif: bool,
) -> None:
    """Checks what agents load from a repository, and ranks the faults by what they cost.

    PATH is the folder that agents start in. To suppress a finding, put a comment such as
    <!-- scrimp-ignore: stale --> on its line or the one above. Failing exits with 3.
    """
    if as_json and as_sarif:
        raise click.UsageError("Choose one of --json and --sarif")
    with open_repository(path, agents, user) as repository:
        audit = repository.audit()
    if as_sarif:
        from scrimp.audit.sarif import sarif

        print_json(sarif(audit.findings))
    elif as_json:
        print_json(audit)
    else:
        print_lines(_screen(audit) if audit.always_tokens else [NOTHING])
    if failures := _failures(audit, budget, fail_on):
        warn("; ".join(failures) + ".")
        sys.exit(FAILED)


def _failures(audit: Audit, budget: int | None, fail_on: str | None) -> list[str]:
    failures = [
        f"{agent} carries {tokens:,} tokens, over the budget of {budget:,}"
        for agent, tokens in audit.always_tokens.items()
        if budget is not None and tokens > budget
    ]
    failing = _LEVELS[_LEVELS.index(fail_on) :] if fail_on else ()
    if count := sum(f.severity in failing and not f.suppressed for f in audit.findings):
        failures.append(f"{plural(count, 'finding')} of severity {fail_on} or worse")
    return failures


def _screen(audit: Audit) -> list[str]:
    width = screen_width()
    shown = [each for each in audit.findings if not each.suppressed]
    summary = plural(len(shown), "finding") if shown else "No findings"
    if suppressed := len(audit.findings) - len(shown):
        summary += f", and {suppressed:,} suppressed"
    carried = ", ".join(f"{agent} {tokens:,}" for agent, tokens in audit.always_tokens.items())
    return [
        *([*_findings(shown, width), ""] if shown else []),
        *notes.wrapped(f"{summary}. Tokens in every request: {carried}.", width),
        click.style(ESTIMATES, dim=True),
    ]


def _findings(found: list[Finding], width: int) -> list[str]:
    """Each row is followed by its message, which is never cut."""
    columns = [
        Column("Rule", (each.rule for each in found)),
        Column("Where", (f"{f.path}:{f.line}" if f.path else "-" for f in found), least=30),
        Column("Agents", (", ".join(f.agents) for f in found), rank=1, least=10, holds="lists"),
        Column("Tokens", (f"{f.tokens:,}" if f.tokens else "" for f in found), right=True),
    ]
    if any(each.monthly_usd for each in found):
        dollars = (fine_money(each.monthly_usd) if each.monthly_usd else "" for each in found)
        columns.append(Column("A month", dollars, right=True))
    colours = {row: _COLOURS[f.severity] for row, f in enumerate(found) if f.severity in _COLOURS}
    heading, rule, *rows = table(columns, width, colours=colours)
    lines = [heading, rule]
    for row, each in zip(rows, found, strict=True):
        lines += [row, *(f"  {line}" for line in notes.wrapped(printable(each.message), width - 2))]
    return lines
