"""Reports on 1 GB of logs beside ccusage, and on a million requests beside an empty Python."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from harness import (
    CACHE,
    EMPTY_PYTHON,
    ROOT,
    SCRIMP,
    Run,
    interleaved,
    run,
    scratch_home,
    show,
    show_ratio,
)

CORPUS = ("1000", "--seed", "7")
CODEX_MB = "1000"
ROUNDS = 5
MAX_MB = 150
REPORTS = ("daily", "weekly", "monthly", "session", "project", "model", "blocks")
DAILY = (SCRIMP, "report", "daily", "--json")


def corpus() -> tuple[Path, dict]:
    """A `.claude` folder and its true totals, which are made again when the generator changes."""
    generator = ROOT / "bench" / "gen_logs.py"
    edition = hashlib.sha256(generator.read_bytes() + repr(CORPUS).encode()).hexdigest()[:12]
    folder = CACHE / "logs"
    truth = folder / f"truth-{edition}.json"
    if not truth.exists():
        print(f"Writing 1 GB of logs to {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        truth.write_bytes(subprocess.check_output([sys.executable, generator, folder, *CORPUS]))
    return folder / ".claude", json.loads(truth.read_bytes())


def ccusage(agent: str = "claude") -> list[str | Path]:
    """The native program, without the time that its Node launcher adds."""
    found = list(ROOT.glob(".clients/node_modules/@ccusage/*/bin/ccusage"))
    if not found:
        sys.exit("This benchmark needs ccusage: run `make clients`.")
    found[0].chmod(0o755)  # as the launcher does, since the package ships it without
    return [found[0], agent, "daily", "--offline", "--json"]


def daily(home: Path, cores: int, first: bool) -> Run:
    if first:
        shutil.rmtree(home / "scrimp", ignore_errors=True)
    return run(DAILY, home, cores, SCRIMP_HOME=str(home / "scrimp"))


def report(home: Path, truth: dict, cores: int, first: bool) -> Run:
    done = daily(home, cores, first)
    printed = json.loads(done.output)
    assert {name: printed["totals"][name] for name in truth["totals"]} == truth["totals"]
    assert {row["period"]: row["total_tokens"] for row in printed["rows"]} == truth["days"]
    assert abs(printed["totals"]["cost_usd"] - truth["cost_usd"]) < 1e-6
    return done


def many_files(home: Path, logs: Path, truth: dict) -> None:
    (home / ".claude").symlink_to(logs)
    ours, rival = partial(report, home, truth), partial(run, ccusage(), home)
    ours(2, first=True)  # fills the page cache
    alone, theirs = interleaved(ROUNDS, partial(ours, 1, first=True), partial(rival, 1))
    show_ratio("First report, CPU on one core / ccusage", "cpu", alone, theirs, 0.8)
    first, again, theirs = interleaved(
        ROUNDS, partial(ours, 2, first=True), partial(ours, 2, first=False), partial(rival, 2)
    )
    show_ratio("First report, wall on two cores / ccusage", "wall", first, theirs, 1)
    show_ratio("Repeated report, wall on two cores / ccusage", "wall", again, theirs, 0.1)
    peak, their_peak = (max(each.peak_mb for each in runs) for runs in (alone + first, theirs))
    show("Peak memory of a process", peak, " MB", MAX_MB, f"ccusage {their_peak:.0f} MB")


def one_file(home: Path, logs: Path, truth: dict) -> None:
    folder = home / ".claude" / "projects" / "all"
    folder.mkdir(parents=True)
    with (folder / "all.jsonl").open("wb") as joined:
        for path in sorted(logs.rglob("*.jsonl"), key=os.path.getmtime):
            with path.open("rb") as part:
                shutil.copyfileobj(part, joined)
    ours, theirs = report(home, truth, 2, first=True), run(ccusage(), home, 2)
    beside = f"ccusage {theirs.peak_mb:.0f} MB"
    show("Peak memory with the logs in one file", ours.peak_mb, " MB", MAX_MB, beside)


def codex(home: Path) -> None:
    generator = [sys.executable, ROOT / "bench" / "gen_codex.py", home, CODEX_MB]
    truth = json.loads(run(generator, home).output)

    def ours(first: bool) -> Run:
        done = daily(home, 2, first)
        assert json.loads(done.output)["totals"].items() >= truth.items()
        return done

    rival = partial(run, ccusage("codex"), home, 2)
    first, again, theirs = interleaved(ROUNDS, partial(ours, True), partial(ours, False), rival)
    show_ratio("Codex, first report, wall / ccusage", "wall", first, theirs, 1)
    show_ratio("Codex, repeated report, wall / ccusage", "wall", again, theirs, 0.5)


def million(home: Path) -> None:
    run([sys.executable, ROOT / "bench" / "million.py", home / "ledger.db"], home)
    for kind in REPORTS:
        ask = partial(run, [SCRIMP, "report", kind, "--json"], home, SCRIMP_HOME=str(home))
        assert json.loads(ask().output)["totals"]["requests"] == 1_000_000
        ours, empty = interleaved(2 * ROUNDS, ask, partial(run, EMPTY_PYTHON, home))
        show_ratio(f"A million requests, {kind} / empty Python", "wall", ours, empty, 25)


def main() -> None:
    logs, truth = corpus()
    for case in (many_files, one_file):
        with scratch_home() as home:
            case(home, logs, truth)
    print("Requests, tokens, days and cost were exact in every run.")
    for case in (codex, million):
        with scratch_home() as home:
            case(home)


if __name__ == "__main__":
    main()
