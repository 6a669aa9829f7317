"""`scrimp dashboard`."""

import os
import re
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import click

from scrimp import __version__
from scrimp.cli import options
from scrimp.cli.history import History, open_history
from scrimp.cli.output import warn
from scrimp.cli.team_history import check_team, open_either
from scrimp.config.settings import load_settings
from scrimp.core.times import now_ms
from scrimp.ledger.calendar import Calendar, find_zone
from scrimp.ledger.queries import Span
from scrimp.system.cores import usable_cores

if TYPE_CHECKING:
    from scrimp.web.scope import Scope


@click.command("dashboard")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="Serve on this port, proxy or not.",
)
@click.option("--open", "opening", is_flag=True, help="Open it in your browser.")
@options.html
@options.period
@options.project
@options.account
@options.demo
@options.team
@click.option(
    "--host", metavar="ADDRESS", help="With --team, listen here. Any but loopback needs a token."
)
def command(
    port: int | None,
    opening: bool,
    html: Path | None,
    since: date | None,
    until: date | None,
    last: int | None,
    project: str | None,
    account: str | None,
    demo: bool,
    team: bool,
    person: str | None,
    group: str | None,
    host: str | None,
) -> None:
    """Prints the address of a running proxy's dashboard, or else serves one until Ctrl-C."""
    from scrimp.proxy import directory

    def show(address: str) -> None:
        click.echo(address)
        if opening:
            click.launch(address)

    def announce(server: str) -> None:
        chosen = {"since": since, "until": until, "project": project, "account": account}
        chosen |= {"person": person, "group": group}
        view = urlencode({name: value for name, value in chosen.items() if value}, errors="replace")
        show(f"{server}{f'/k/{token}' * bool(token)}/dashboard{'#' * bool(view)}{view}")

    def announce_own(server: str) -> None:
        announce(server)
        warn("Serving the dashboard. Press Ctrl-C to stop.")

    options.check_period(since, until, last)
    settings = load_settings()
    if last:
        calendar = Calendar(find_zone(settings.timezone))
        since = calendar.first_day("daily", calendar.day(now_ms()), 1 - last)
    check_team(team, person, group, demo, account)
    if host and not team:
        raise click.UsageError("--host needs --team")
    if html:
        from scrimp.web.export import export_dashboard

        with open_either(
            team, person, group, project=project, demo=demo, account=account
        ) as history:
            export_dashboard(scope_of(history, history.calendar.span(since, until)), html)
        return show(html.resolve().as_uri())
    if project and {".", ".."} & set(re.split(r"[\\/]", project)):
        project = os.path.abspath(project)  # The server may be in another folder.
    if account:  # It may be a key, which must not go into an address.
        with open_history(demo=demo, account=account) as history:
            account = history.only["account"][0] or "unknown"
    if team:  # A wrong address or name is said here, and not on the page.
        with open_either(team, person, group, project=project):
            pass
    token = settings.token
    proxies = [listing for listing in directory.running() if listing.version == __version__]
    if proxies and not (demo or team) and port is None:
        return announce(proxies[0].url)
    from scrimp.proxy.dashboard import Dashboard
    from scrimp.proxy.dashboard_alone import serve_dashboard
    from scrimp.web.worker import refresh

    if demo:
        refresh(demo)
    return serve_dashboard(
        host or "127.0.0.1", port or 0, token, Dashboard(demo, team), announce_own
    )


def scope_of(history: History, span: Span) -> Scope:
    from scrimp.web.scope import Scope

    return Scope(
        history.db, history.calendar, history.now, span, history.only, history.demo, usable_cores()
    )
