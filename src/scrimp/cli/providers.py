"""`scrimp providers`"""

from urllib.parse import urlsplit

import click

from scrimp.cli import options
from scrimp.cli.output import print_json, print_lines, screen_width
from scrimp.cli.table import Column, table
from scrimp.core.formats import plural
from scrimp.providers.definitions import Definition, Model, presets, read_definition


@click.group("providers")
def command() -> None:
    """Providers are data. See docs/providers.md for the format."""


@command.command("list")
@options.definition
@options.as_json
def list_(definition: str | None, as_json: bool) -> None:
    """List the presets. With --json, each is a definition to start from."""
    providers = _providers(definition)
    if as_json:
        print_json({"providers": providers})
        return
    rows = [(p, model) for p in providers for model in p.models or [Model("")]]
    columns = [
        Column("Provider", [p.id for p, _ in rows]),
        Column("Model", [m.id for _, m in rows], least=20),
        Column("Tier", [m.tier or "" for _, m in rows]),
        Column("Key from", [p.credential.env if p.credential else "" for p, _ in rows], rank=1),
        Column("Host", [urlsplit(p.url).netloc for p, _ in rows], rank=2),
    ]
    print_lines(table(columns, screen_width()))


@command.command("validate")
@options.definition
@options.as_json
def validate(definition: str | None, as_json: bool) -> None:
    """Check a definition, without calling it."""
    if not definition:
        raise click.UsageError("Missing option '--definition'")
    found = read_definition(definition)
    if as_json:
        print_json({"valid": True, "definition": found})
        return
    key = f"the key in {found.credential.env}" if found.credential else "no key"
    host, models = urlsplit(found.url).netloc, plural(len(found.models), "model")
    print_lines([f"{found.id} is valid. It has {models}, and sends {key} to {host}."])


def _providers(definition: str | None) -> list[Definition]:
    """A definition replaces the preset that has its id."""
    own = [read_definition(definition)] if definition else []
    return list({each.id: each for each in presets() + own}.values())
