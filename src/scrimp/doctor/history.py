"""Checks the ledger, the logs that feed it, and its prices."""

import os
import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from scrimp.config.settings import Settings
from scrimp.core.formats import plural
from scrimp.doctor.findings import Finding, failure
from scrimp.ledger import queries
from scrimp.ledger.database import format_of, ledger_path, open_ledger
from scrimp.logs.agents import built_in_agents, log_files, log_folders, select_agents
from scrimp.logs.indexer import index
from scrimp.logs.places import expand
from scrimp.pricing.refreshed import DAMAGED
from scrimp.reports.names import UNKNOWN
from scrimp.system.folders import config_file

MAX_NAMED = 5

_MOVE = "Correct its permissions, or set SCRIMP_HOME to another folder."


def ledger() -> Iterator[Finding]:
    """Opened read-only, since the ordinary way would set a damaged one aside."""
    path = ledger_path()
    nearest = next(each for each in (path.parent, *path.parent.parents) if os.path.lexists(each))
    if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK | os.X_OK):
        yield Finding("problem", f"{nearest} is not a folder that can be written to.", _MOVE)
    elif not path.exists():
        yield Finding("ok", f"{path} is made on first use.")
    elif not path.is_file() or not os.access(path, os.R_OK | os.W_OK):
        yield Finding("problem", f"{path} is not a file that can be read and written.", _MOVE)
    else:
        yield _integrity(path)
        yield from filter(None, map(exposure, (path.parent, path)))
    if kept := sorted(path.parent.glob("ledger.db.damaged-*[0-9]")):
        remedy = "Delete it, unless you want to recover requests that no log holds any more."
        yield Finding("warning", f"A damaged ledger was set aside as {kept[-1]}.", remedy)
    if any(path.parent.glob("unrecorded/*.json")):
        remedy = "The next `scrimp run` or `scrimp serve` records them."
        yield Finding("warning", "Some requests could not be written to the ledger.", remedy)


def exposure(path: Path) -> Finding | None:
    if os.name == "nt" or not path.stat().st_mode & 0o044:
        return None
    remedy = f"Run: chmod go-rwx {shlex.quote(str(path))}"
    return Finding("warning", f"{path} is readable by other users.", remedy)


def logs(settings: Settings, indexes: bool) -> Iterator[Finding]:
    agents = select_agents(settings.sources) if indexes else built_in_agents()
    problems: dict[str, str] = {}
    counts = []
    for agent in agents:
        files = list(log_files(agent, log_folders(agent, settings, list), problems))
        problems |= {f.path: "it cannot be read" for f in files if not os.access(f.path, os.R_OK)}
        counts += [f"{agent.title}: {plural(len(files), 'log')}"] * bool(files)
    if counts:
        yield Finding("ok", ", ".join(counts))
    else:
        remedy = f"If an agent keeps them elsewhere, set `log_folders` in {config_file()}."
        yield Finding("warning", "No agent's logs were found.", remedy)
    for folder in (each for folders in settings.log_folders.values() for each in folders):
        if not os.path.exists(expand(folder)):
            yield Finding("warning", f"{folder} does not exist.", "Correct `log_folders`.")
    if indexes:
        with open_ledger(wait_s=5) as db:
            problems |= index(db, settings, agents).problems
    remedy = "The rest is counted. Make the file readable, or move it away."
    for path, problem in sorted(problems.items())[:MAX_NAMED]:
        yield Finding("warning", f"{path}: {problem}", remedy)
    if len(problems) > MAX_NAMED:
        more = plural(len(problems) - MAX_NAMED, "more file")
        yield Finding("warning", f"{more} could not be read in full.", remedy)


def prices(settings: Settings) -> Iterator[Finding]:
    if settings.catalogue().is_damaged:
        yield replace(failure(DAMAGED), status="warning")
    with open_ledger(wait_s=5) as db:
        groups = [group for group in queries.spend(db, ("model",)) if group.spend.unpriced]
    groups.sort(key=lambda group: -group.spend.unpriced)
    if not groups:
        yield Finding("ok", "Every request has a price.")
        return
    named = [f"{g.key[0] or UNKNOWN} ({plural(g.spend.unpriced, 'request')})" for g in groups]
    more = f" and {len(named) - MAX_NAMED} more" * (len(named) > MAX_NAMED)
    yield Finding(
        "warning",
        f"Costs and budgets leave out {', '.join(named[:MAX_NAMED])}{more}.",
        f"Add a rate under [[prices]], or a name under [aliases], in {config_file()}.",
    )


def _integrity(path: Path) -> Finding:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", timeout=5, uri=True)) as db:
            version = format_of(db, path)
            (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.OperationalError as error:
        remedy = "Stop whatever is holding it, and check the disk and its free space."
        return Finding("problem", f"{path} cannot be read: {error}.", remedy)
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict == "ok":
        return Finding("ok", f"{path}: format {version}, {path.stat().st_size / 1e6:,.1f} MB")
    remedy = "Move it and its -wal and -shm files away. A new one is built from the logs."
    return Finding("problem", f"{path} is damaged: {verdict.splitlines()[-1]}.", remedy)
