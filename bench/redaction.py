"""Redaction speed on logs, source code and crafted input: python bench/redaction.py"""

import base64
import json
import random
import sys
import sysconfig
import time
from pathlib import Path

from harness import show

from scrimp.shrink.redaction import Redactor

CHUNK = 64 << 10
SIZE = 20_000_000
TARGET = 200  # MB/s
CRAFTED = [
    b"password=",
    b'password="',
    b"password=None ",
    b"://a:",
    b"eyJ",
    b"curl a ",
    b"mysql -pabc ",
    b"sk-",
    b"a\x1b[m",
    b"-----BEGIN PRIVATE KEY----- a ",
    b"[redacted:jwt]",
]


def logs(level=b"INFO"):
    """Request lines, with a token in one of each thousand."""
    chance = random.Random(0)
    line = b"2026-01-01T10:00:00Z %s GET https://host/v1/items/%d?page=2 200 trace=%x tokens=%d%s\n"
    rows = []
    for number in range(SIZE // 100):
        token = b"" if number % 1000 else b" ghp" + b"_%036x" % chance.getrandbits(144)
        rows.append(line % (level, number, chance.getrandbits(64), number % 4096, token))
    return b"".join(rows)


def source():
    files = sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py"))
    own = (path for path in files if "site-packages" not in path.parts)
    return b"".join(path.read_bytes() for path in own)[:SIZE]


def json_logs():
    chance = random.Random(0)
    rows = (
        {"ts": chance.random(), "msg": "done", "input_tokens": n, "id": chance.randbytes(8).hex()}
        for n in range(SIZE // 90)
    )
    return "\n".join(map(json.dumps, rows)).encode()


def minified():
    """The scripts with very long lines that came with the virtual environment."""
    scripts = (path.read_bytes() for path in sorted(Path(sys.prefix).rglob("*.js")))
    data = b"".join(text for text in scripts if text.count(b"\n") * 1000 < len(text))
    return (data * (SIZE // len(data) + 1))[:SIZE]


INPUTS = {
    "logs": logs,
    "coloured logs": lambda: logs(b"\x1b[32mINFO\x1b[0m"),
    "JSON logs": json_logs,
    "non-ASCII logs": lambda: logs("Запрос обработан 请求已完成".encode()),
    "source code": source,
    "minified scripts": minified,
    "base64": lambda: base64.encodebytes(random.Random(0).randbytes(SIZE * 3 // 4)),
}


def speed(data, runs=3):
    """MB per second of processor time, in the best of `runs`, fed in chunks as from a pipe."""
    times = []
    for _ in range(runs):
        stream = Redactor().stream()
        started = time.process_time()
        for start in range(0, len(data), CHUNK):
            stream.feed(data[start : start + CHUNK])
        stream.close()
        times.append(time.process_time() - started)
    return len(data) / 1e6 / min(times)


def main():
    started = time.process_time()
    Redactor().text("a label")
    print(f"first use      {(time.process_time() - started) * 1000:6.0f} ms")
    for name, make in INPUTS.items():
        rate = speed(make(), runs=5)
        show(f"a GB of {name}", 1000 / rate, " s", 1000 / TARGET, f"{rate:.0f} MB/s")
    print("crafted, in MB/s at 20 KB and at 200 KB; equal figures mean linear time")
    for unit in CRAFTED:
        small, large = (speed(unit * (size // len(unit))) for size in (20_000, 200_000))
        print(f"  {unit!r:36}{small:8.1f}{large:8.1f}")


if __name__ == "__main__":
    main()
