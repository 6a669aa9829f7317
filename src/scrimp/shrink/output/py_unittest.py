"""unittest, and Django's runner: counts what passed, and keeps each failure's own frames."""

import re

from scrimp.shrink.output.family import Family
from scrimp.shrink.output.page import Page
from scrimp.shrink.output.py_traceback import Frames

_PASSED = re.compile(r"\w+ \([\w.]+\) \.\.\. ok$")
_SETUP = re.compile(r"[.sx]{20,}$|  Applying [\w.]+\.\.\. OK$|    Creating table \w+$")
_VERDICT = re.compile(r"OK(?: \(.*\))?$|FAILED \(|NO TESTS RAN")


class Rules(Family):
    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._frames = Frames(page)

    def take(self, line: str) -> None:
        if self._frames.takes(line):
            return
        if line.startswith(("FAIL: ", "ERROR: ")):
            self.busy = True
        elif line.startswith("Ran "):
            self.busy = False
        if line in ("=" * 70, "-" * 70):
            self.page.tight(line)
        elif self.busy:
            self.page.keep(line)
        elif _PASSED.match(line):
            self.page.omit(line, "passed")
        elif _SETUP.match(line):
            self.page.omit(line)
        else:
            self.page.loose(line)
            self.ended = bool(_VERDICT.match(line))

    def flush(self) -> None:
        self._frames.flush()
