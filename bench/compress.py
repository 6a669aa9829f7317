"""What `wrap` adds to a command, and how large output passes: python bench/compress.py [MB]"""

import sys

from harness import EMPTY_PYTHON, SCRIMP, interleaved, run, scratch_home, show, show_ratio

ROUNDS = 15
#: Writes this many MB of numbered lines.
WRITER = """
import sys
block = "".join(sys.argv[2] % (n, n) + "\\n" for n in range(10_000)).encode()
for _ in range(int(sys.argv[1]) * 1_000_000 // len(block)):
    sys.stdout.buffer.write(block)
"""
LINES = {
    "a log": "2026-01-01T10:00:00Z INFO GET https://host/v1/items/%d?page=2 200 in 12 ms, %d rows",
    "pytest -v": "tests/test_orders.py::TestTotals::test_rounding[%d-%d] PASSED          [ 50%%]",
}


def start_up(home):
    for name in ("wrap -- true", "wrap -- true, with a settings file"):
        ours, empty = interleaved(
            ROUNDS,
            lambda: run([SCRIMP, "wrap", "--", "true"], home),
            lambda: run(EMPTY_PYTHON, home),
        )
        show_ratio(name, "cpu", ours, empty, 10)
        (home / ".config/scrimp").mkdir(parents=True, exist_ok=True)
        (home / ".config/scrimp/config.toml").write_text("redact = ['acme_[0-9a-f]{32}']\n")


def large(home, megabytes):
    for name, line in LINES.items():
        argv = [SCRIMP, "wrap", "--", sys.executable, "-c", WRITER, str(megabytes), line]
        done = run(["sh", "-c", '"$@" >/dev/null 2>&1', "sh", *argv], home)
        speed = f"{megabytes / done.cpu:.0f} MB per second of processor time"
        show(f"memory for {megabytes} MB of {name}", done.peak_mb, " MB", 100, speed)


if __name__ == "__main__":
    with scratch_home() as scratch:
        start_up(scratch)
        large(scratch, int(sys.argv[1]) if sys.argv[1:] else 1000)
