"""What benchmarks share: a scratch HOME, measured runs, and figures beside their targets.

It needs Linux, to pin a command to cores and to account for every process that it starts.
"""

import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
#: Inputs that are slow to make. Git ignores it.
CACHE = ROOT / ".bench_cache"
SCRIMP = Path(sys.executable).with_name("scrimp")
EMPTY_PYTHON = (sys.executable, "-c", "pass")

_PR_SET_CHILD_SUBREAPER = 36


class Run(NamedTuple):
    cpu: float  # seconds of user and system time, in all of its processes
    wall: float
    peak_mb: float  # resident, in the largest of its processes
    output: bytes


@contextmanager
def scratch_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="scrimp-bench-") as folder:
        yield Path(folder)


def environment(home: Path) -> dict[str, str]:
    return {"HOME": str(home), "PATH": os.defpath, "LANG": "C.UTF-8", "TZ": "UTC"}


def run(
    argv: Sequence[str | Path],
    home: Path,
    cores: int | None = None,
    stdin: str | Path = os.devnull,
    **variables: str,
) -> Run:
    """Run a command with an emptied environment, and on this many cores if given.

    Linux counts the caller's own memory in `peak_mb`, so make large inputs in another process.
    """
    usable = os.sched_getaffinity(0)
    if cores and cores > len(usable):
        sys.exit(f"This benchmark needs {cores} cores.")
    # Adopts the processes that the command does not wait for, such as a fork server.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    env = environment(home) | variables
    with tempfile.TemporaryFile() as output, open(stdin, "rb") as given:
        os.sched_setaffinity(0, sorted(usable)[-cores:] if cores else usable)
        started = time.perf_counter()
        process = subprocess.Popen(
            argv, env=env, cwd=home, stdin=given, stdout=output, process_group=0
        )
        os.sched_setaffinity(0, usable)
        _, status, usage = os.wait4(process.pid, 0)
        wall, usages = time.perf_counter() - started, [usage]
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, argv)
        with suppress(ChildProcessError):
            while True:
                usages.append(os.wait4(-process.pid, 0)[2])
        output.seek(0)
        cpu = sum(usage.ru_utime + usage.ru_stime for usage in usages)
        return Run(cpu, wall, max(usage.ru_maxrss for usage in usages) * 1024 / 1e6, output.read())


def interleaved(rounds: int, *commands: Callable[[], Run]) -> list[list[Run]]:
    """The runs of each command, taken in turn so that other load weighs on all alike."""
    taken = [[command() for command in commands] for _ in range(rounds)]
    return [list(runs) for runs in zip(*taken, strict=True)]


def show(name: str, figure: float, unit: str, at_most: float, beside: str = "") -> None:
    verdict = "met" if figure <= at_most else "MISSED"
    target = f"target {at_most:g}{unit}"
    print(f"{name:<46}{figure:>7.2f}{unit:<5}{target:<15}{verdict:<8}{beside}".rstrip(), flush=True)


def show_ratio(name: str, field: str, ours: list[Run], baseline: list[Run], at_most: float) -> None:
    """The median of the ratios within each round, their range, and each side's median."""
    mine, theirs = ([getattr(each, field) for each in runs] for runs in (ours, baseline))
    ratios = [a / b for a, b in zip(mine, theirs, strict=True)]
    times = f"{statistics.median(mine):.3f} s against {statistics.median(theirs):.3f} s"
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    show(name, statistics.median(ratios), "x", at_most, f"{times} ({spread})")
