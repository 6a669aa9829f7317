"""`scrimp validate`"""

import sys
from pathlib import Path

import click

from scrimp.cli import options
from scrimp.cli.output import print_json, print_lines
from scrimp.core.formats import printable
from scrimp.handoff.present import read_present
from scrimp.handoff.texts import some
from scrimp.handoff.validation import validate
from scrimp.system.repository import find_root

STALE = 3  # 1 and 2 are errors, as for every command


@click.group("validate")
def command() -> None:
    """Run the tests, and bind the result to the source."""


@command.command(short_help="Run a command, and record its result.")
@click.option("--command", "line", required=True, metavar="COMMAND", help='Such as "npm test".')
@click.option("--force", is_flag=True, help="Run any command, in a shell. This is no sandbox.")
@options.as_json
def run(line: str, force: bool, as_json: bool) -> None:
    """Exits as the command did, or with 3 if it succeeded while the source was changing."""
    root = find_root(Path())
    result = validate(
        root, line, force, lambda text: click.echo(text.encode(), None, False, as_json)
    )
    present = read_present(root)
    verdict = present.verdict(result)
    if as_json:
        print_json({"verdict": verdict, "validation": result})
    else:
        names = f": {some(result.changed_during)}" if result.changed_during else ""
        gap = "\n" * (result.output[-1:] not in "\n")
        print_lines([gap + printable(f"{result.command}: {present.explained(result)}{names}")])
    code = result.exit_code
    sys.exit(128 - code if code < 0 else code or STALE * (verdict == "stale"))
