"""`scrimp serve`."""

import os
from typing import TYPE_CHECKING

import click

from scrimp.cli.output import warn
from scrimp.cli.proxy_options import (
    port_option,
    saving_options,
    settings_with,
    ssl_option,
    upstream_option,
)

if TYPE_CHECKING:
    from scrimp.proxy.server import Proxy


@click.command("serve")
@port_option
@click.option("--host", "-H", help="The address to listen on. Any but loopback needs a token.")
@click.option("--config", "-c", metavar="FILE", help="Another settings file.")
@upstream_option
@saving_options
@ssl_option
@click.option("--no-dashboard", is_flag=True, help="Do not show `scrimp top` on the terminal.")
@click.option("--shared", is_flag=True, hidden=True)
def command(
    port: int | None,
    host: str | None,
    config: str | None,
    upstreams: tuple[str, ...],
    ssl: bool | None,
    no_dashboard: bool,
    shared: bool,
    **saving: object,
) -> None:
    """Run the proxy, for any client that takes a base URL."""
    from scrimp.cli.top_beside import show_top
    from scrimp.proxy.serving import serve

    async def announce(proxy: Proxy) -> None:
        if shared:
            return
        warn(f"listening on {proxy.listing.url}")
        if proxy.settings.ssl:
            from scrimp.proxy.interception import instructions

            click.echo(instructions(proxy.listing.url, proxy.settings.token))
        problems = []
        for name, upstream in proxy.default.upstreams.items():
            if problem := await proxy.bridges.ensure(name, upstream):
                warn(problem)
                problems.append(problem)
        if not no_dashboard and not proxy.settings.ssl:  # It would cover those instructions.
            await show_top(problems)

    if config:  # The processes that the proxy starts must read it too.
        os.environ["SCRIMP_CONFIG"] = os.path.abspath(os.path.expanduser(config))
    serve(settings_with(upstreams, port=port, host=host, ssl=ssl, **saving), shared, announce)
