"""scrimp beside Headroom and rtk, on the same generated input: python bench/rivals.py

`make rivals` installs Headroom, and rtk is taken from PATH. Both keep their defaults, apart from
Headroom's limit of 60 requests a minute and its upload of usage. The target is half their figure.
With no network, Headroom runs without the models that it would download.
"""

import json
import shutil
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
from harness import (
    CACHE,
    SCRIMP,
    Run,
    environment,
    interleaved,
    run,
    scratch_home,
    show,
    show_ratio,
)
from proxy import added_ms, listening, provider, proxy

HEADROOM = CACHE / "headroom" / "bin" / "headroom"
TARGET = 0.5
SIZES = (50_000, 800_000)
ROUNDS = 15
MANY_TESTS = 10_000
SUITE = """
import pytest

@pytest.mark.parametrize("order", range({count}))
def test_total(order):
    assert order % 1000 != 999, f"order {{order}} is off by a cent"
"""


def proxy_figures(upstream: int, start) -> dict[tuple[str, str], float]:
    """Memory is the main process's alone, which leaves out Headroom's workers."""
    figures, ready = {}, []
    for size in SIZES:
        with start() as (port, process, ready_s):
            ready.append(ready_s)
            name = f"added to first byte at {size // 1000} KB"
            figures[name, "ms"] = added_ms(upstream, port, size)
            used = process.memory_info().rss / 1e6
    with start() as (_, process, ready_s):
        idle = process.memory_info().rss / 1e6
    figures["ready", "s"] = statistics.median([*ready, ready_s])
    return figures | {("memory when ready", "MB"): idle, ("memory after use", "MB"): used}


def beside_headroom() -> None:
    upstream = provider()
    flags = f"--anthropic-api-url=http://127.0.0.1:{upstream}", "--no-rate-limit", "--no-telemetry"
    theirs = proxy_figures(upstream, partial(listening, HEADROOM, "proxy", *flags))
    for profile in ("safe", "lean"):
        ours = proxy_figures(upstream, partial(proxy, upstream, profile))
        for (name, unit), figure in theirs.items():
            both = f"{ours[name, unit]:.2f} {unit} against {figure:.2f} {unit}"
            show(f"{profile}: {name}", ours[name, unit] / figure, "x", TARGET, both)


def pytest_output(home: Path, count: int) -> Path:
    """Of a real run, in which every thousandth test fails."""
    (home / "test_orders.py").write_text(SUITE.format(count=count))
    path, argv = home / f"{count}.txt", [sys.executable, "-m", "pytest", "-v"]
    with path.open("wb") as file:
        subprocess.run(argv, cwd=home, env=environment(home), stdout=file, check=False)
    return path


def hook_event(home: Path, name: str, **fields: object) -> Path:
    call = {"tool_name": "Bash", "tool_input": {"command": "pytest -v"}}
    event = {"hook_event_name": name, "session_id": "one", "cwd": str(home), **call, **fields}
    (path := home / f"{name}.json").write_text(json.dumps(event))
    return path


def beside_rtk(rtk: str, home: Path) -> None:
    """rtk's hook rewrites a command before it runs, and scrimp's shortens its output after."""
    few, many = pytest_output(home, 50), pytest_output(home, MANY_TESTS)
    (pytest := home / "pytest").write_text(f"#!/bin/sh\nexec cat {few}\n")
    pytest.chmod(0o755)
    before = hook_event(home, "PreToolUse")
    after = hook_event(home, "PostToolUse", tool_response={"stdout": few.read_text(), "stderr": ""})

    def command(*argv, **options):
        return partial(run, argv, home, PATH=f"{home}:/usr/bin:/bin", **options)

    hook = partial(command, SCRIMP, "hook", "claude-code", "--from", "user", stdin=after)
    rewrite, wrapped = command(rtk, "hook", "claude", stdin=before), command(rtk, "pytest", "-v")
    assert b"rtk pytest" in rewrite().output
    show_ratio("the hook's decision", "wall", *interleaved(ROUNDS, hook(), rewrite), TARGET)

    def both() -> Run:
        first, second = rewrite(), wrapped()
        return second._replace(wall=first.wall + second.wall)

    wrap, compress = command(SCRIMP, "wrap", "--", "pytest", "-v"), command(SCRIMP, "compress")
    piped = command(rtk, "pipe", "--filter", "pytest", stdin=many)
    compare("wrapping a run of 50 tests", wrap, wrapped, b"50 passed")
    compare(
        "the same run, shortened through hooks", hook(SCRIMP_PROFILE="lean"), both, b"50 passed"
    )
    large = f"filtering a run of {MANY_TESTS:,} tests"
    compare(large, partial(compress, stdin=many), piped, b"order 9999 is off by a cent")


def compare(name: str, ours, theirs, kept: bytes) -> None:
    runs = interleaved(ROUNDS, ours, theirs)
    assert all(
        kept in each.output and b"PASSED" not in each.output for side in runs for each in side
    )
    show_ratio(name, "wall", *runs, TARGET)


def main() -> None:
    if any(each.isup for name, each in psutil.net_if_stats().items() if name != "lo"):
        print("Skipped: rivals run only with no network. Start this with tests/offline.")
        return
    if HEADROOM.exists():
        print("As multiples of Headroom")
        beside_headroom()
    else:
        print("Headroom is skipped, as it is not installed: run `make rivals`.")
    if rtk := shutil.which("rtk"):
        with scratch_home() as home:
            print(f"As multiples of {run([rtk, '--version'], home).output.decode().strip()}")
            beside_rtk(rtk, home)
    else:
        print("rtk is skipped, as it is not on PATH: see https://github.com/rtk-ai/rtk.")


if __name__ == "__main__":
    main()
