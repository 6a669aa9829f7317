"""Writes the manual's generated parts: python scripts/references.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import click

from scrimp.cli.examples import examples_of
from scrimp.cli.main import DEFAULTS, GROUPS, cli
from scrimp.config.reference import described

DOCS = Path(__file__).resolve().parents[1] / "docs"
#: What follows this line in a page is generated.
MARK = "<!-- The rest is written by scripts/references.py. -->\n"


def contexts(ctx: click.Context | None = None) -> Iterator[click.Context]:
    """One for the command, and one for each below it."""
    ctx = ctx or click.Context(cli, info_name="scrimp")
    yield ctx
    if isinstance(ctx.command, click.Group):
        for name in ctx.command.list_commands(ctx):
            yield from contexts(click.Context(ctx.command.get_command(ctx, name), ctx, name))


def pages() -> dict[Path, str]:
    generated = {DOCS / "commands.md": _commands(), DOCS / "settings.md": _settings()}
    return {
        path: "\n".join([path.read_text("utf-8").partition(MARK)[0] + MARK, *lines]) + "\n"
        for path, lines in generated.items()
    }


def _settings() -> Iterator[str]:
    yield "| Setting | Default | Meaning |\n|---|---|---|"
    for each in described():
        examples = "".join(f" `{example}`" for example in each.examples)
        default = each.default and f"`{each.default}`"
        yield _row(f"`{each.name}`", default, _prose(each.description) + examples)


def _commands() -> Iterator[str]:
    yield "| Group | Command | What it is for |\n|---|---|---|"
    for title, group in GROUPS.items():
        for place, (name, summary) in enumerate(group.items()):
            yield _row("" if place else title, f"[`{name}`](#scrimp-{name})", summary)
    for ctx in list(contexts())[1:]:
        yield from _command(ctx)


def _command(ctx: click.Context) -> Iterator[str]:
    command, path = ctx.command, ctx.command_path
    yield f"\n{'#' * len(path.split())} {path}"
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        verbatim = paragraph.startswith("\b")
        yield f"\n```text{paragraph[1:]}\n```" if verbatim else f"\n{_prose(paragraph)}"
    if path.removeprefix("scrimp ") in DEFAULTS:
        yield f"\nWith no subcommand, it runs `{DEFAULTS[ctx.info_name]}`."
    if isinstance(command, click.Group) and not command.invoke_without_command:
        return
    yield f"\nUsage: `{' '.join([path, *command.collect_usage_pieces(ctx)])}`"
    options = [each for each in command.params if isinstance(each, click.Option)]
    if records := [record for each in options if (record := each.get_help_record(ctx))]:
        yield "\n| Option | Meaning |\n|---|---|"
        yield from (_row(f"`{flags}`", _prose(meaning)) for flags, meaning in records)
    yield "\n".join(["\n```sh", *examples_of(path), "```"])


def _prose(text: str) -> str:
    return re.sub(r"docs/(\w+\.md)", r"[\1](\1)", " ".join(text.split()))


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_bytes(text.encode())
