"""`scrimp plugins`"""

from pathlib import Path

import click

from scrimp.cli import options
from scrimp.cli.output import print_json, print_lines, screen_width, warn
from scrimp.cli.table import Column, table
from scrimp.govern.plugins import find_plugins
from scrimp.system.repository import find_root


@click.group("plugins")
def command() -> None:
    """Reads plugins' manifests. It runs nothing, and trusts nothing."""


@command.command("list", short_help="List them from their manifests.")
@options.repository
@options.as_json
def list_(path: Path | None, as_json: bool) -> None:
    """Lists the plugins in this repository. Each is untrusted, and no signature is verified."""
    found = find_plugins(find_root(path or Path()))
    if as_json:
        print_json({"plugins": found})
        return
    columns = [
        Column("Plugin", [each.name or "?" for each in found], least=16),
        Column("Version", [each.version for each in found], rank=1, least=8),
        Column("Trust", [each.trust for each in found]),
        Column("Signature", [each.signature for each in found]),
        Column("Manifest", [each.path for each in found], least=20),
    ]
    print_lines(table(columns, screen_width()) if found else ["No plugin manifests were found."])
    for each in found:
        if each.problem:
            warn(f"{each.path}: {each.problem}.")
