"""The flags that several commands share."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import reduce
from pathlib import Path
from typing import Any

import click

from scrimp.cli import completing

MAX_LAST = 10_000


def together[F: Callable[..., Any]](*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator for several, which the help lists in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


class Day(click.ParamType[date]):
    name = "date"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> date:
        with suppress(ValueError):
            if re.fullmatch(r"\d{8}|\d{4}-\d\d-\d\d", text := value.strip()):
                return date.fromisoformat(text)
        raise click.BadParameter(f"{value!r} is not a date in the form YYYY-MM-DD or YYYYMMDD")


def check_period(since: date | None, until: date | None, last: int | None = None) -> None:
    if last and (since or until):
        raise click.UsageError("Choose either --last, or --since and --until")
    if since and until and since > until:
        raise click.UsageError(f"--since {since} is after --until {until}")


def _names(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
    return ",".join(given).replace(",", " ").split() or None


def _agent_ids(
    ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
) -> list[str] | None:
    """Takes the names that --source does too, such as claude-code."""
    if not (names := _names(ctx, param, given)):
        return None
    from scrimp.logs.agents import all_agents

    ids = {alias: agent.id for agent in all_agents() for alias in agent.aliases}
    return [ids.get(name, name) for name in names]


since = click.option("-s", "--since", type=Day(), help="The first day: YYYY-MM-DD or YYYYMMDD.")
until = click.option("-u", "--until", type=Day(), help="The last day, which is included.")
last = click.option(
    "--last", type=click.IntRange(1, MAX_LAST), metavar="N", help="The last N days, with today."
)
timezone = click.option(
    "-z",
    "--timezone",
    metavar="ZONE",
    shell_complete=completing.timezones,
    help="The zone that days are cut in, such as Asia/Tokyo.",
)
project = click.option(
    "-p",
    "--project",
    metavar="NAME",
    shell_complete=completing.projects,
    help="One project, by name or path.",
)
source = click.option(
    "--source",
    "sources",
    metavar="AGENT",
    multiple=True,
    callback=_names,
    shell_complete=completing.sources,
    help="Read and report only these agents. Repeat it, or use commas.",
)
agents = click.option(
    "--agent",
    "agents",
    metavar="ID",
    multiple=True,
    callback=_agent_ids,
    shell_complete=completing.audited_agents,
    help="Only these agents, or `all`. The default is those in use here.",
)
user_files = click.option("--user", is_flag=True, help="Include the files in your home folder.")
account = click.option(
    "--account",
    metavar="ID",
    shell_complete=completing.accounts,
    help="One login or key. `scrimp report account` lists them.",
)
repository = click.argument(
    "path", type=click.Path(exists=True, file_okay=False, path_type=Path), required=False
)
definition = click.option(
    "--definition", metavar="JSON|FILE", help="A provider of your own. See docs/providers.md."
)
allow_network = click.option(
    "--allow-network", is_flag=True, help="Required: it calls another machine."
)
allow_private_network = click.option(
    "--allow-private-network", is_flag=True, help="Permit a private or loopback address too."
)
demo = click.option("--demo", is_flag=True, help="Show generated sample history instead of yours.")
as_json = click.option("-j", "--json", "as_json", is_flag=True, help="Print JSON.")
offline = click.option(
    "-O",
    "--offline",
    is_flag=True,
    expose_value=False,
    help="Changes nothing: prices are always offline.",
)
html = click.option(
    "--html",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Save it as one page that needs no server.",
)
period = together(since, until, last)
scope = together(timezone, project, source, account)
team = together(
    click.option("--team", is_flag=True, help="Read the team ledger instead."),
    click.option("--person", metavar="NAME", help="With --team, one member."),
    click.option("--group", metavar="NAME", help="With --team, one group."),
)
