"""`scrimp cbom`"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from scrimp.audit.records import AgentBill, Change, Item
from scrimp.cli import notes, options
from scrimp.cli.history import open_history
from scrimp.cli.output import print_json, print_lines, screen_width
from scrimp.cli.table import Column, table
from scrimp.core.formats import fine_money, plural, printable
from scrimp.reports.repository import Repository

NOTHING = "No instruction files were found. `--agent all` looks for every known agent's."
ESTIMATES = "Tokens and dollars are estimates. On a subscription, dollars are API-equivalent."


@click.command("cbom")
@options.repository
@options.agents
@options.user_files
@click.option("--diff", "ref", metavar="REF", help="Show what changed since this branch left REF.")
@options.as_json
def command(
    path: Path | None, agents: list[str] | None, user: bool, ref: str | None, as_json: bool
) -> None:
    """Lists each agent's instruction files, imports, skills, subagents and MCP servers.

    PATH is the folder that agents start in. No server is started.
    """
    with open_repository(path, agents, user) as repository:
        bill = repository.bill(ref)
    if as_json:
        print_json(bill)
    elif bill.changes is not None:
        print_lines(_change_lines(bill.changes))
    else:
        lines = [line for agent in bill.agents for line in _agent_lines(agent)]
        print_lines([*lines, click.style(ESTIMATES, dim=True)] if lines else [NOTHING])


@contextmanager
def open_repository(
    path: Path | None, agents: list[str] | None, user: bool
) -> Iterator[Repository]:
    with open_history() as h:
        yield Repository(h.db, h.calendar, h.now, h.settings, path or Path(), agents, user)


def _count(tokens: int | None, sign: str = "") -> str:
    return "?" if tokens is None else f"{tokens:{sign},}"


def _agent_lines(agent: AgentBill) -> list[str]:
    items = agent.items
    title = f"{printable(agent.title)}: {plural(agent.always_tokens, 'token')} in every request"
    if unknown := sum(item.always_tokens is None for item in items):
        title += f", and {plural(unknown, 'item')} of unknown size"
    if agent.requests:
        requests = plural(agent.requests, "request")
        title += f"; {fine_money(agent.monthly_usd)} over {requests} in the last 30 days"
    columns = [
        Column("Item", (item.name for item in items), least=24),
        Column("Kind", (item.kind for item in items), rank=1),
        Column("Loads", (item.loading for item in items)),
        Column("Tokens", (_count(item.tokens) for item in items), right=True),
        Column("Always", (_count(item.always_tokens) for item in items), right=True),
        Column("Why", (item.reason for item in items), rank=2, least=26),
        Column("SHA-256", ((item.sha256 or "")[:8] for item in items), rank=3),
    ]
    cut = {row: "yellow" for row, item in enumerate(items) if item.cut_bytes}
    width = screen_width()
    return [
        *(click.style(line, bold=True) for line in notes.wrapped(title, width)),
        *table(columns, width, colours=cut),
        *(line for remark in _remarks(items) for line in notes.wrapped(printable(remark), width)),
        "",
    ]


def _remarks(items: list[Item]) -> Iterator[str]:
    """Why a file is not sent whole, which a narrow table has no room for."""
    for item in items:
        why = item.reason.rpartition("; ")[2]
        if item.cut_bytes:
            lost = f"{plural(item.cut_bytes, 'byte')} from line {item.cut_from_line}"
            yield f"{item.name} loses {lost}: {why}."
        elif item.loading == "never" or (item.tokens is None and item.kind != "mcp"):
            yield f"{item.name}: {why}."


def _change_lines(changes: list[Change]) -> list[str]:
    if not changes:
        return ["No agent loads anything different."]
    columns = [
        Column("Agent", (each.agent for each in changes)),
        Column("Change", (each.change for each in changes)),
        Column("Item", (each.name for each in changes), least=24),
        Column("Kind", (each.kind for each in changes), rank=1),
        Column("Tokens", (_count(each.tokens, "+") for each in changes), right=True),
        Column("Always", (_count(each.always_tokens, "+") for each in changes), right=True),
    ]
    totals = dict.fromkeys((each.agent for each in changes), 0)
    for each in changes:
        totals[each.agent] += each.always_tokens or 0
    summary = ", ".join(f"{agent} {tokens:+,}" for agent, tokens in totals.items())
    width = screen_width()
    return [
        *table(columns, width),
        "",
        *notes.wrapped(f"Tokens in every request: {summary}.", width),
    ]
