"""The command group. Each command's module is imported only when it runs."""

import os
import sys
from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from scrimp import __version__
from scrimp.core.errors import ScrimpError

#: Each is the `command` of the module `scrimp.cli.<name>`.
GROUPS = {
    "See": ["overview", "report", "layers", "cache", "sessions", "dashboard", "top", "statusline"],
    "Save": [
        "run",
        "serve",
        "replay",
        "savings",
        "compress",
        "wrap",
        "skeleton",
        "benchmark",
        "receipts",
    ],
    "Repository": [
        "audit",
        "cbom",
        "task",
        "next",
        "decision",
        "validate",
        "handoff",
        "resume",
        "status",
    ],
    "Models": ["prices", "providers", "invoke", "route", "calibrate"],
    "Govern": ["guard", "experiment", "tune", "verify", "plugins", "team"],
    "Set up": ["init", "hooks", "mcp", "import", "doctor", "uninstall"],
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in GROUPS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        command: click.Command = import_module(f"scrimp.cli.{module}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """With no command named, the options are the overview's."""
        own = [name for parameter in self.get_params(ctx) for name in parameter.opts]
        if not ctx.resilient_parsing and (not args or (args[0][:1] == "-" and args[0] not in own)):
            args = ["overview", *args]
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in GROUPS.items():
            commands = [(name, self.get_command(ctx, name)) for name in names]
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{n:<10}", c.get_short_help_str(64)) for n, c in commands if c]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            hint = f" See '{(error.ctx or ctx).command_path} --help'."
            _fail(" ".join(error.format_message().split()).rstrip(".") + "." + hint, 2)
        except ScrimpError as error:
            _fail(str(error), 1)
        except BrokenPipeError:  # click ends quietly, as a pipeline expects.
            raise
        except OSError as error:
            _fail(_explained(error), 1)


def _explained(error: OSError) -> str:
    if isinstance(error, FileNotFoundError) and not error.filename and not _has_folder():
        return "The current folder has been deleted. Change to another."
    where = f": {error.filename}" if error.filename else ""
    return f"{error.strerror or error}{where}."


def _has_folder() -> bool:
    try:
        return bool(os.getcwd())
    except FileNotFoundError:
        return False


def _fail(message: str, code: int) -> None:
    click.echo(f"scrimp: {message}", err=True)
    sys.exit(code)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, "--version", "-v", message="scrimp %(version)s")
@click.pass_context
def cli(ctx: click.Context) -> None:
    """Shows where an AI coding agent's money goes, and cuts the bill.

    With no command, it shows the overview.
    """
    if os.environ.get("NO_COLOR"):
        ctx.color = False
