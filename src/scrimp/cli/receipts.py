"""`scrimp receipts`."""

import sys

import click
import msgspec

from scrimp.cli import options
from scrimp.cli.output import print_json, print_lines, screen_width, warn
from scrimp.cli.table import Column, table
from scrimp.core.formats import printable, short_count, short_duration
from scrimp.core.times import now_ms
from scrimp.system.receipts import Manifest, list_receipts, read_receipt

LISTED = 20


@click.command("receipts")
@click.argument("id", required=False)
@options.as_json
def command(id: str | None, as_json: bool) -> None:
    """List shortened outputs, or print one in full.

    A receipt is redacted: the secrets that were in it cannot be recovered.
    """
    if id:
        _show(id, as_json)
    elif as_json:
        print_json({"receipts": list_receipts()})
    else:
        _list(list_receipts())


def _show(id: str, as_json: bool) -> None:
    from scrimp.shrink.output.noise import cleaned

    manifest, content = read_receipt(id)
    text = content.decode(errors="replace") if as_json or sys.stdout.isatty() else None
    if as_json:
        print_json(msgspec.structs.asdict(manifest) | {"text": text})
    elif text is not None:
        print_lines(printable(cleaned(line).expandtabs()) for line in text.splitlines())
    else:
        click.echo(content, nl=False)
    if manifest.stored_bytes < manifest.full_bytes:
        warn(
            f"Only the first {manifest.stored_bytes:,} of {manifest.full_bytes:,} bytes were kept."
        )


def _list(receipts: list[Manifest]) -> None:
    if not receipts:
        return warn("No receipts yet. `scrimp compress` and `scrimp wrap` leave one each run.")
    rows = receipts[:LISTED]
    ages = [short_duration(now_ms() - int(row.at * 1000)) for row in rows]
    shown = [short_count(row.shown_bytes) if row.shown_bytes else "" for row in rows]
    transforms = [", ".join(row.transforms) for row in rows]
    columns = [
        Column("Id", [row.id for row in rows]),
        Column("Age", ages, right=True),
        Column("Bytes", [short_count(row.full_bytes) for row in rows], right=True),
        Column("Shown", shown, right=True),
        Column("Transforms", transforms, rank=1, least=12, holds="lists"),
        Column("From", [row.origin for row in rows], least=16),
    ]
    print_lines(table(columns, screen_width()))
    if len(receipts) > LISTED:
        warn(f"These are the latest {LISTED} of {len(receipts):,}. --json lists them all.")
    return None
