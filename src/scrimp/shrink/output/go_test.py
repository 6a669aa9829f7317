"""go test: counts what passed. Failures, skips and whatever a test printed stay."""

import re

from scrimp.shrink.output.family import MAX_REMEMBERED, Family
from scrimp.shrink.output.page import Page

MAX_UNFINISHED = 8

_EVENT = re.compile(r"=== (RUN|PAUSE|CONT|NAME) +(\S*)$")
_RESULT = re.compile(r" *--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_PACKAGE = re.compile(
    r"ok +\t\S+\t(?:[\d.]+s|\(cached\))( \[no tests to run\])?$|(\? +\t\S+\t\[no test files\]$)"
)
_VERDICT = re.compile(r"(?:PASS|FAIL)$|(?:ok +|FAIL)\t")
_OWN_FRAME = re.compile(r"(?:created by )?(?:testing|runtime|reflect)\.\S+(?: in goroutine \d+)?")
_FRAME_PLACE = re.compile(r"\t\S.*\.(?:go|s):\d+")


class Rules(Family):
    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._running: dict[str, None] = {}
        self._previous = ""
        self._in_trace = self._in_frame = False

    def take(self, line: str) -> None:
        page = self.page
        previous, self._previous = self._previous, line
        in_frame, self._in_frame = self._in_frame, False
        if event := _EVENT.match(line):
            if event[1] == "PAUSE":
                self._running.pop(event[2], None)
            elif event[1] != "NAME" and len(self._running) < MAX_REMEMBERED:
                self._running[event[2]] = None
            page.heading(line)
        elif (result := _RESULT.match(line)) and not self._quoted(line, result[2]):
            self._running.pop(result[2], None)
            page.drop_heading()
            if result[1] == "PASS":
                page.heading(line, "passed")  # before Go 1.14, its log followed it
            else:
                page.keep(line)
        elif _VERDICT.match(line) or line.startswith("? "):
            self._running.clear()
            self._in_trace = False
            self._verdict(line, previous)
        elif self._in_trace and _OWN_FRAME.match(line):
            self._in_frame = True
            page.omit(line, "runtime frame|runtime frames")
        elif in_frame and _FRAME_PLACE.match(line):
            page.omit(line)
        else:
            self._in_trace = self._in_trace or line.startswith("goroutine ")
            page.loose(line)

    def close(self) -> None:
        """Output that was cut off says which tests it was in, as far as the mark has room."""
        unfinished = [name for name in self._running if not self._previous.endswith(f" {name}")]
        if unfinished and not self._in_trace:
            self.page.note(f"no result for {', '.join(unfinished[-MAX_UNFINISHED:])}")

    def _verdict(self, line: str, previous: str) -> None:
        page = self.page
        page.drop_heading()
        package = _PACKAGE.match(line)
        if not package or (previous == "PASS" and not package[1]):
            page.keep(line)
        elif package[1]:
            page.omit(line, "package with no tests to run|packages with no tests to run")
        elif package[2]:
            page.omit(line, "package with no test files|packages with no test files")
        else:
            page.omit(line, "package ok|packages ok")

    @staticmethod
    def _quoted(line: str, name: str) -> bool:
        """A subtest is indented by its depth. Any deeper, and the line is part of a message."""
        return line.index("-") > 4 * name.count("/")
