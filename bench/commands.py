"""Every command, MCP tool and library call that reads history, on a usual one and on ten times it.

Each figure is a median of wall times, beside the baseline's. A command that does the least that it
can shows a growth near 1, and one that must read everything a growth near 10.
"""

import asyncio
import json
import shutil
import statistics
import subprocess
import sys
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from harness import EMPTY_PYTHON, ROOT, SCRIMP, environment, interleaved, run, scratch_home
from indexing import ccusage
from mcp import Client, StdioServerParameters

SIZES_MB = (30, 300)
ROUNDS = 5
PROJECT = "/home/dev/shop-api"  # one of the generator's
COMMANDS = (
    "overview",
    "report daily",
    "report session --breakdown",
    "report blocks --active",
    "layers",
    "layers --last 30",
    "layers --last 30 --html layers.html",
    "cache --last 30",
    "dashboard --html dashboard.html",
    "top --once",
    "savings",
    "replay --last 7",
    "tune",
    "guard",
    "doctor",
    "verify",
    "prices show claude-opus-4-6",
    "providers",
    "--help",
)
CALLS = (
    "load_rollups()",
    "build_snapshot()",
    "price('claude-opus-4-6', scrimp.Usage(1000))",
)
TOOLS = ("spend", "layers", "cache", "audit")

#: By case, its time and its baseline's, in seconds.
Times = dict[str, tuple[float, float]]


def history(home: Path, megabytes: int) -> Path:
    """Returns a project that the logs name."""
    today = datetime.now(UTC).date().isoformat()
    generator = [sys.executable, ROOT / "bench" / "gen_logs.py", home, str(megabytes)]
    subprocess.run([*generator, "--seed", "11", "--end", today], check=True, capture_output=True)
    project = home / "shop-api"
    project.mkdir()
    (project / "AGENTS.md").write_text("Run the tests with `make test`.\n")
    for log in home.glob(".claude/projects/*shop-api/**/*.jsonl"):
        log.write_bytes(log.read_bytes().replace(PROJECT.encode(), bytes(project)))
    return project


def beside(ours, baseline) -> tuple[float, float]:
    both = interleaved(ROUNDS, ours, baseline)
    return tuple(statistics.median(each.wall for each in runs) for runs in both)


def with_rival(home: Path) -> Times:
    def first(*arguments: str):
        shutil.rmtree(home / ".local", ignore_errors=True)
        return run([SCRIMP, *arguments], home)

    rival = partial(run, ccusage(), home)
    return {
        "report daily, the first time": beside(partial(first, "report", "daily"), rival),
        "overview, the first time": beside(first, rival),
        "report daily, again": beside(partial(run, [SCRIMP, "report", "daily"], home), rival),
    }


def with_python(home: Path, project: Path) -> Times:
    cases = {command: [SCRIMP, *command.split()] for command in COMMANDS}
    cases |= {f"scrimp.{c}": [sys.executable, "-c", f"import scrimp; scrimp.{c}"] for c in CALLS}
    empty = partial(run, EMPTY_PYTHON, home)
    times = {name: beside(partial(run, argv, home), empty) for name, argv in cases.items()}
    start = statistics.median(theirs for _, theirs in times.values())
    return times | {name: (took, start) for name, took in asyncio.run(tools(home, project)).items()}


async def tools(home: Path, project: Path) -> dict[str, float]:
    server = StdioServerParameters(
        command=str(SCRIMP), args=["mcp"], env=environment(home), cwd=project
    )
    started = time.perf_counter()
    async with Client(server) as client:
        await client.list_tools()
        times = {"MCP, until it lists its tools": time.perf_counter() - started}
        for tool in TOOLS:
            taken = []
            for _ in range(ROUNDS):
                started = time.perf_counter()
                answer = await client.call_tool(tool, {})
                taken.append(time.perf_counter() - started)
                assert not answer.is_error, answer
            times[f"MCP {tool}"] = statistics.median(taken)
    return times


def table(baseline: str, usual: Times, large: Times) -> None:
    sizes = "".join(f"{f'{size} MB':>18}" for size in SIZES_MB)
    print(f"{f'As multiples of {baseline}':<54}{sizes}{'Growth':>8}")
    for name in usual:
        pairs = usual[name], large[name]
        cells = "".join(f"{ours:>8.3f} s{ours / theirs:>7.2f}x" for ours, theirs in pairs)
        print(f"{name:<54}{cells}{large[name][0] / usual[name][0]:>7.1f}x", flush=True)


def main() -> None:
    rival, python = [], []
    for megabytes in SIZES_MB:
        with scratch_home() as home:
            project = history(home, megabytes)
            rival.append(with_rival(home))
            python.append(with_python(home, project))
            report = run([SCRIMP, "report", "--json"], home)
            assert json.loads(report.output)["totals"]["requests"] > 30 * megabytes
    table("ccusage's daily report", *rival)
    table("an empty Python start", *python)


if __name__ == "__main__":
    main()
