"""`scrimp wrap`."""

import click

from scrimp.cli.compress import mode_option
from scrimp.shrink.output import Mode


@click.command("wrap", context_settings={"allow_interspersed_args": False})
@mode_option
@click.argument("argv", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
def command(mode: Mode, argv: tuple[str, ...]) -> None:
    """Run a command, and shorten and redact its output.

    No shell is used. The command keeps its exit code, signals, stdin and stderr.

    \b
      scrimp wrap -- npm test
    """
    from scrimp.agent.wrapping import wrap

    wrap(list(argv), mode)
