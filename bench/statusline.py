"""The status line's time, as a multiple of an empty Python start: python bench/statusline.py"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from gen_logs import Generator, Thread, encode

SCRIMP = Path(sys.executable).with_name("scrimp")
TRANSCRIPT_BYTES = 20_000_000
RUNS = 30


class Conversation:
    """One long transcript with its subagents, which grows a request at a time."""

    def __init__(self, home):
        generator = Generator(home, seed=1)
        start = datetime.now(UTC) - timedelta(hours=8)
        self.thread = Thread(generator, "shop", generator.uuid(), start, "claude-opus-4-6")
        self.path = self.thread.folder / f"{self.thread.session}.jsonl"
        self.path.parent.mkdir(parents=True)
        while self.grow() < TRANSCRIPT_BYTES:
            pass

    def grow(self):
        self.thread.request(with_tools=True)
        with self.path.open("ab") as file:
            file.writelines(map(encode, self.thread.records))
            self.thread.records.clear()
            return file.tell()


def measure(home):
    """Median seconds of each, taken in turn so that other load weighs on all alike."""
    conversation = Conversation(home)
    request = {"session_id": conversation.thread.session, "transcript_path": str(conversation.path)}
    options = {"env": {"HOME": home}, "input": json.dumps(request).encode(), "check": True}

    def timed(*argv):
        began = time.perf_counter()
        shown = subprocess.run(argv, capture_output=True, **options).stdout
        return time.perf_counter() - began, shown

    timed(SCRIMP, "report")
    _, last = timed(SCRIMP, "statusline")
    rounds = []
    for _ in range(RUNS):
        conversation.grow()
        empty, _ = timed(sys.executable, "-c", "pass")
        growing, shown = timed(SCRIMP, "statusline")
        idle, again = timed(SCRIMP, "statusline")
        assert again.split()[:2] == shown.split()[:2] != last.split()[:2], shown
        rounds.append((empty, idle, growing))
        last = shown
    return map(statistics.median, zip(*rounds, strict=True))


def main():
    with tempfile.TemporaryDirectory() as home:
        empty, idle, growing = measure(home)
    print(f"python -c pass  {empty * 1000:5.0f} ms")
    print(f"nothing new     {idle * 1000:5.0f} ms  {idle / empty:.1f}x (goal 3.5x)")
    print(f"new lines       {growing * 1000:5.0f} ms  {growing / empty:.1f}x (goal 8x)")


if __name__ == "__main__":
    main()
