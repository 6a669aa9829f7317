"""`scrimp import`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from scrimp.cli import options
from scrimp.cli.output import print_json, print_lines, warn
from scrimp.core.formats import plural, printable
from scrimp.system.folders import config_file

if TYPE_CHECKING:
    from scrimp.imports.importer import Imported


@click.command("import")
@click.option("-n", "--dry-run", is_flag=True, help="Show what would be taken, and take nothing.")
@click.option("--keys", is_flag=True, help="Also copy API keys into the settings file.")
@options.as_json
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
def command(dry_run: bool, keys: bool, as_json: bool, paths: tuple[Path, ...]) -> None:
    """Take in other tools' settings, history and saved responses.

    A PATH is a config file of tokensniff, TokenTamer or TokenCops, tokensniff's history, a
    folder of saved responses, or a file from `scrimp team export`. With none, it looks where those
    tools keep files in your home folder. Importing twice changes nothing.
    """
    from scrimp.imports.importer import HOME_FILES, import_paths

    found = import_paths(paths, dry_run, keys)
    if not found:
        warn(f"Nothing to import in {', '.join(HOME_FILES)}. Give a PATH.")
    if as_json:
        return print_json({"dry_run": dry_run, "sources": found})
    lines = [line for imported in found for line in ("", *_describe(imported))][1:]
    if dry_run:
        lines += ["", "This was a dry run, so nothing was taken."]
    elif any(outcome.result == "added" for imported in found for outcome in imported.options):
        lines += ["", f"The settings are in {config_file()}."]
    return print_lines(map(printable, lines)) if found else None


def _describe(imported: Imported) -> Iterator[str]:
    yield f"{imported.path}: {imported.kind}"
    for outcome in imported.options:
        if outcome.result == "added":
            yield f"  added      {outcome.option}, as {outcome.setting}: {outcome.detail}"
    if same := [outcome.option for outcome in imported.options if outcome.result == "unchanged"]:
        yield f"  unchanged  {', '.join(same)}"
    for outcome in imported.options:
        if outcome.result == "left out":
            yield f"  left out   {outcome.option}: {outcome.detail}"
    if not imported.kind.endswith("config"):
        yield f"  added      {plural(imported.added, 'request')}"
    if known := imported.requests - imported.added:
        yield f"  unchanged  {plural(known, 'request')} that the ledger already counts"
    if imported.skipped:
        yield f"  left out   {imported.skipped:,} unusable, starting with {imported.first_skipped}"
