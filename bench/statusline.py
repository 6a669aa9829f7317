"""The status line's time, as a multiple of an empty Python start: python bench/statusline.py"""

import json
import math
import subprocess
import time
from datetime import UTC, datetime, timedelta

from gen_logs import Generator, Thread, encode
from harness import EMPTY_PYTHON, SCRIMP, Run, interleaved, scratch_home, show_ratio

TRANSCRIPT_BYTES = 20_000_000
ROUNDS = 30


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


def main():
    with scratch_home() as home:
        conversation = Conversation(home)
        request = {"session_id": conversation.thread.session, "transcript_path": conversation.path}
        given = json.dumps(request, default=str).encode()
        (home / "config.toml").write_text("warn_pct = 50")
        env = {"HOME": str(home), "SCRIMP_HOME": str(home)}

        def timed(*argv):
            """Through pipes, as Claude Code runs it. Only the wall time is measured."""
            began = time.perf_counter()
            output = subprocess.check_output(argv, env=env, input=given)
            return Run(math.nan, time.perf_counter() - began, math.nan, output)

        def after_a_request():
            conversation.grow()
            return timed(SCRIMP, "statusline")

        timed(SCRIMP, "report")
        growing, idle, empty = interleaved(
            ROUNDS,
            after_a_request,
            lambda: timed(SCRIMP, "statusline"),
            lambda: timed(*EMPTY_PYTHON),
        )
    turns = [[int(each.output.split()[1]) for each in runs] for runs in (growing, idle)]
    assert turns[0] == turns[1] == sorted(set(turns[0]))
    show_ratio("Status line, nothing new / empty Python", "wall", idle, empty, 3.5)
    show_ratio("Status line, new lines / empty Python", "wall", growing, empty, 8)


if __name__ == "__main__":
    main()
