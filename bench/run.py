"""Runs benchmarks, all of them by default: python bench/run.py [NAME...]"""

import os
import subprocess
import sys
from pathlib import Path

#: Each is a script in this folder.
BENCHMARKS = [
    "audit",
    "commands",
    "compress",
    "dashboard",
    "handoff",
    "hooks",
    "indexing",
    "layers",
    "proxy",
    "redaction",
    "replay",
    "rivals",
    "skeleton",
    "statusline",
    "team",
]


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in BENCHMARKS]:
        sys.exit(f"No benchmark is named {unknown[0]!r}. Choose from {', '.join(BENCHMARKS)}.")
    failed = False
    for name in names or BENCHMARKS:
        print(f"\n== {name} (load average {os.getloadavg()[0]:.1f})", flush=True)
        failed |= subprocess.call([sys.executable, Path(__file__).with_name(f"{name}.py")]) != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
