"""`scrimp verify`"""

import sys
from pathlib import Path

import click

from scrimp.cli import options
from scrimp.cli.output import print_json, print_lines
from scrimp.core.formats import printable
from scrimp.ledger.database import open_ledger
from scrimp.system.repository import find_root

FAILED = 3  # 1 and 2 are errors, as for every command
_LISTED = 20


@click.command("verify")
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--as", "kind", metavar="FORMAT", help="The files' schema, such as adapter or cbom.")
@click.option("--head", metavar="HASH", help="A head printed earlier, which the journal must hold.")
@options.as_json
def command(files: tuple[Path, ...], kind: str | None, head: str | None, as_json: bool) -> None:
    """Checks the journal, the receipts and this repository's state, or else FILES.

    It exits with 3 if anything is wrong. docs/govern.md says what this does not prove.
    """
    from scrimp.govern.schemas import TYPES
    from scrimp.govern.verifying import Verifier

    if kind is not None and not (files and kind in TYPES):
        raise click.UsageError(f"--as needs a file, and one of {', '.join(TYPES)}")
    with open_ledger() as db:
        verifier = Verifier(db, find_root(Path()))
        found = [verifier.journal(head)] if head is not None or not files else []
        found += [verifier.file(path, kind) for path in files]
        if not files:
            found += [verifier.all_receipts(), *verifier.repository()]
    valid = not any(each.problems for each in found)
    for each in found:
        each.subject, each.problems = printable(each.subject), list(map(printable, each.problems))
    if as_json:
        print_json({"valid": valid, "checks": found})
    for each in () if as_json else found:
        mark = click.style("FAIL", fg="red") if each.problems else click.style("ok  ", fg="green")
        lines = each.problems[:_LISTED]
        if more := len(each.problems[_LISTED:]):
            lines.append(f"and {more:,} more, which --json lists")
        title = f"{mark}  {each.subject}: {printable(each.summary)}"
        print_lines([title, *(f"      {line}" for line in lines)])
    sys.exit(0 if valid else FAILED)
