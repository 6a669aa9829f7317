"""`scrimp compress`."""

import os
import signal
import sys

import click

from scrimp.core.errors import ScrimpError
from scrimp.shrink.output import Mode

mode_option = click.option(
    "--mode",
    type=click.Choice(["default", "safe"]),
    default="default",
    help="`safe` removes only colour, progress redraws and repeats.",
)


@click.command("compress")
@mode_option
def command(mode: Mode) -> None:
    """Shorten and redact the output that is piped in.

    Failures stay whole, and unknown output passes through.

    \b
      pytest 2>&1 | scrimp compress
    """
    from scrimp.agent.filtering import Channel, Pump
    from scrimp.config.settings import load_settings
    from scrimp.shrink.redaction import Redactor

    if os.isatty(0):
        raise ScrimpError("Pipe some output in, as in `pytest 2>&1 | scrimp compress`.")
    pump = Pump({0: (Channel(Redactor(load_settings().redact), mode), 1)})
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        pump.run()
    finally:  # A run that timed out still shows how far it got.
        pump.finish("compress")
