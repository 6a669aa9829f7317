"""`scrimp status`"""

from pathlib import Path

import click
from msgspec.structs import asdict

from scrimp.cli import options
from scrimp.cli.output import print_json, print_prose, warn
from scrimp.core.formats import short_duration
from scrimp.core.times import now_ms
from scrimp.handoff import tasks
from scrimp.handoff.differences import differences
from scrimp.handoff.present import Present, position, read_present
from scrimp.system.repository import find_root


@click.command("status")
@options.repository
@options.as_json
def command(path: Path | None, as_json: bool) -> None:
    """Show the task, and whether validations and the handoff hold."""
    present = read_present(find_root(path or Path()))
    handoff = present.handoff
    changes = differences(handoff, present) if handoff else []
    verdict = "stale" if changes else "current"
    warn_of_ignored(present)
    if as_json:
        source = {k: v for k, v in asdict(present.source).items() if k not in ("files", "partial")}
        saved = handoff and {"at": handoff.at, "verdict": verdict, "differences": changes}
        known = {"source": source, "task": present.task, "validations": present.verdicts()}
        return print_json(known | {"handoff": saved, "ignored": present.ignored})
    lines = [*tasks.described(present.task), f"Source: {position(present.source)}"]
    lines.append("Validation:" if present.runs else "Validation: none yet")
    lines += [f"  {r.command}, {ago(r.at)}: {present.explained(r)}" for r in present.runs]
    lines.append(f"Handoff: {verdict}, saved {ago(handoff.at)}" if handoff else "Handoff: none yet")
    lines += [f"  {change.text}" for change in changes]
    return print_prose(lines)


def ago(at: int) -> str:
    return f"{short_duration(now_ms() - at)} ago"


def warn_of_ignored(present: Present) -> None:
    for name in present.ignored:
        remedy = " See `scrimp task show`." * name.endswith("task.json")
        warn(f"Ignored {name}: your scrimp did not write it as it stands.{remedy}")
