"""`scrimp run`."""

import gc

import click

from scrimp.cli import completing
from scrimp.cli.output import warn
from scrimp.cli.proxy_options import (
    port_option,
    saving_options,
    settings_with,
    ssl_option,
    upstream_option,
)


@click.command("run", context_settings={"allow_interspersed_args": False})
@port_option
@upstream_option
@saving_options
@ssl_option
@click.option("--label", default="", help="A name for the conversations of this run.")
@click.argument(
    "argv",
    nargs=-1,
    type=click.UNPROCESSED,
    metavar="[AGENT [ARGS]...]",
    shell_complete=completing.launched,
)
def command(
    port: int | None,
    upstreams: tuple[str, ...],
    ssl: bool | None,
    label: str,
    argv: tuple[str, ...],
    **saving: object,
) -> None:
    """Start an agent, and meter every request that it makes.

    scrimp's options come before the agent's name, and the agent's own after it.
    """
    from scrimp.proxy.launch.launcher import run
    from scrimp.system.processes import command_words, exit_like

    gc.enable()
    settings = settings_with(upstreams, port=port, ssl=ssl, **saving)
    chosen = [flag.partition("=")[0] for flag in upstreams]
    exit_like(run(list(argv) or command_words(settings.agent), settings, chosen, label, warn))
