"""How long `scrimp layers` takes on one long conversation, and on a month of the 1 GB history."""

import json
import sqlite3
import statistics
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from gen_logs import PROJECTS, Generator, Thread
from harness import EMPTY_PYTHON, SCRIMP, Run, interleaved, run, scratch_home, show, show_ratio
from indexing import corpus

ROUNDS = 7
REQUESTS = 500


def one_conversation(home: Path) -> None:
    generator = Generator(home, 7)
    start = datetime(2026, 12, 1, 9, tzinfo=UTC)
    thread = Thread(generator, PROJECTS[0], generator.uuid(), start, "claude-opus-4-6")
    while generator.totals["requests"] < REQUESTS:
        thread.turn(8)
        thread.pause()
    generator.save(thread.folder / f"{thread.session}.jsonl", thread.records)

    requests = json.loads(run((SCRIMP, "layers", "--json"), home).output)["totals"]["requests"]
    assert requests >= REQUESTS
    commands = (partial(run, argv, home) for argv in ((SCRIMP, "layers"), EMPTY_PYTHON))
    show_ratio(
        f"A conversation of {requests} requests", "wall", *interleaved(ROUNDS, *commands), 30
    )


def one_month(home: Path) -> None:
    logs, truth = corpus()
    (home / ".claude").symlink_to(logs)
    argv = SCRIMP, "layers", "--since", min(truth["days"])
    layers = partial(run, argv, home, SCRIMP_HOME=str(home / "scrimp"))

    def first_time() -> Run:
        with closing(sqlite3.connect(next(home.glob("scrimp/**/ledger.db")))) as db, db:
            db.execute("DELETE FROM analyses")
        return layers()

    assert f"${truth['cost_usd']:,.2f} for" in layers().output.decode()
    names = "A month, indexed but not yet analysed", "A month, again"
    for name, runs in zip(names, interleaved(ROUNDS, first_time, layers), strict=True):
        cpu = statistics.median(each.cpu for each in runs)
        show(name, statistics.median(each.wall for each in runs), " s", 1, f"{cpu:.2f} s of CPU")


if __name__ == "__main__":
    for measure in (one_conversation, one_month):
        with scratch_home() as folder:
            measure(folder)
