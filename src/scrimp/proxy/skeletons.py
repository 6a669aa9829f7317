"""Makes skeletons in a process of its own, since a grammar that crashes would end every stream.

Each question and each answer is a line of JSON. The process ends when its input does.
"""

import faulthandler
import json
import subprocess
import sys
import time
from contextlib import suppress

from scrimp.shrink.languages import language_of
from scrimp.shrink.skeleton import MAX_CHARACTERS, skeleton
from scrimp.system.faults import note_fault
from scrimp.system.processes import own_command

DEADLINE_S, DEADLINE_S_PER_CHARACTER = 3.0, 4e-6
#: After a failure nothing is tried for this long, so that many bad files cost one wait.
REST_S = 60


class Skeletons:
    """Called as `skeleton` is, by one thread at a time. When it fails, the text stays whole."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._resting_until = 0.0

    def __call__(self, text: str, path: str, docstrings: bool, class_attrs: bool) -> str:
        resting = time.monotonic() < self._resting_until
        if resting or len(text) > MAX_CHARACTERS or not language_of(path):
            return text
        deadline = DEADLINE_S + DEADLINE_S_PER_CHARACTER * len(text)
        try:
            return self._ask(json.dumps([deadline, text, path, docstrings, class_attrs]))
        except OSError, ValueError:
            note_fault("making a skeleton", "the parser crashed or stalled, so files stay whole")
            self.close()
            self._resting_until = time.monotonic() + REST_S
            return text

    def close(self) -> None:
        if process := self.process:
            self.process = None
            with suppress(OSError), process:
                process.kill()

    def _ask(self, question: str) -> str:
        process = self.process = self.process or subprocess.Popen(
            own_command(module=__name__),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert process.stdin and process.stdout
        process.stdin.write(question.encode() + b"\n")
        process.stdin.flush()
        return str(json.loads(process.stdout.readline()))


def main() -> None:
    from scrimp.system.children import follow_parent

    follow_parent()
    for line in sys.stdin.buffer:
        deadline, *arguments = json.loads(line)
        # This watchdog needs no turn from the interpreter, which a stalled grammar never gives.
        faulthandler.dump_traceback_later(deadline, exit=True)
        short = skeleton(*arguments)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(short), flush=True)


if __name__ == "__main__":
    main()
