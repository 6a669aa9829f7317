"""pytest: counts what passed, and trims each traceback to its failing lines and messages."""

import re

from scrimp.shrink.output.family import MAX_LINE, Family
from scrimp.shrink.output.page import MAX_HELD, Page

_SECTION = re.compile(r"=+ (\S.*?) =+$")
_TOTALS = re.compile(r"(?:=+ )?(?:no tests ran|\d+ [a-z]+\b.*) in [\d.]+ ?s")
_TEST = re.compile(r"_+ \S.* _+$")
_CAPTURED = re.compile(r"-+ Captured \w+.* -+$")
_HEADER = re.compile(
    r"platform \w+ -- Python|(?:cachedir|rootdir|configfile|testpaths|plugins|asyncio|benchmark"
    r"|metadata|django|timeout(?: method| func_only)?): |hypothesis profile |scheduling tests via "
    r"|created: \d+/\d+ worker|collecting \.\.\. $|$"
)
_DOTS = re.compile(r"(?:\S+ )?([.sxXFE]+) +\[ *\d+(?:%|/\d+)\]$")
_PASSED = re.compile(
    r"[^\s:]+::\S.* PASSED(?: +\[ *\d+(?:%|/\d+)\])? *$"
    r"|(?:\[gw\d+\] (?:\[ *\d+%\] )?)?PASSED [^\s:]+::\S"
)
_NODE = re.compile(r"[^\s:]+::\S+(?:\[.*\])? ?$")
_PERCENT = re.compile(r"(?<! ) +\[ *\d+%\]$")
_OUTCOMES = {".": "passed", "s": "skipped", "x": "xfailed", "X": "xpassed"}

_DECORATION = re.compile(r"(?:_ )+_? ?$|\s*+[~^]*+$")
_OPAQUE = re.compile(r"\w+ = <[^=]* at 0x[0-9a-fA-F]+>$")
_LIBRARY_FRAME = re.compile(r"\S*(?:-packages|[/\\]lib[/\\]python3[.\d]*)[/\\]\S+:\d+: in \S+$")
_WARNED_AT = re.compile(r"[^\s:]+(?:::\S.*|:\d+|: \d+ warnings?)$|-- Docs: |$")
_COVERED = re.compile(r"\S+(?: +\d+){2,4} +100(?:\.0+)?%\s*$")


class Rules(Family):
    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._read = self._progress
        self._source: list[str] = []  # held until it proves to lead up to a failing line
        self._frame: list[str] = []  # a library's frame, held until it proves not to be the last
        self._failing = False  # between a failing line and its place
        self._nested = 0  # sessions that a test ran and printed

    def take(self, line: str) -> None:
        short = line if len(line) <= MAX_LINE else ""
        section = _SECTION.match(short)
        if self._read == self._captured and self._is_nested(short, section):
            self.page.keep(line)
        elif _TOTALS.match(short):
            self.flush()
            self.page.drop_heading()
            self.page.tight(line)
            self.ended = True
        elif section:
            self._begin(line, section[1])
        elif _TEST.match(short) and line.strip("_ ") and self._read != self._coverage:
            self._begin(line, "FAILURES")
        elif short or not line:
            self._read(line)
        else:
            self.flush()
            self.page.keep(line)

    def flush(self) -> None:
        for line in (*self._frame, *self._source):
            self.page.keep(line)
        self._frame, self._source = [], []

    def _is_nested(self, line: str, section: re.Match[str] | None) -> bool:
        nested = self._nested
        if section and section[1] == "test session starts":
            self._nested += 1
        elif nested and _TOTALS.match(line):
            self._nested -= 1
        return bool(nested or self._nested)

    def _begin(self, line: str, title: str) -> None:
        self.flush()
        self.page.drop_heading()
        self._failing = False
        if title == "test session starts":
            self._read = self._header
            self.page.omit(line)
            return
        self.page.tight(line)
        if title in ("FAILURES", "ERRORS"):
            self._read = self._traceback
        elif title.startswith("warnings summary"):
            self._read = self._warnings
        elif title == "tests coverage":
            self._read = self._coverage
        elif title == "short test summary info":
            self._read = self._progress
        elif self._read != self._captured:
            self._read = self.page.keep
        self.busy = self._read in (self._traceback, self._captured, self._warnings)

    def _header(self, line: str) -> None:
        if _HEADER.match(line):
            self.page.omit(line)
        elif _DOTS.match(line) or _PASSED.match(line):
            self._read = self._progress
            self._progress(line)
        else:
            if re.match(r"collect(?:ing|ed) |\d+ workers \[", line):
                self._read = self._progress
            self.page.keep(line.removeprefix("collecting ... "))

    def _progress(self, line: str) -> None:
        page = self.page
        if dots := _DOTS.match(line):
            if "F" in dots[1] or "E" in dots[1]:
                page.keep(_PERCENT.sub("", line))
                page.skip()
            else:
                page.omit(line)
                for sign, outcome in _OUTCOMES.items():
                    page.count(outcome, dots[1].count(sign))
        elif _PASSED.match(line):
            page.omit(line, "passed")
        elif not line:
            page.skip()
        elif line.endswith(" ") and _NODE.match(line):
            page.heading(line)  # xdist names each test as it starts
        elif line.startswith("---------- coverage: "):
            self._begin(line, "tests coverage")
        elif line.startswith("!!!"):
            page.tight(line)
        else:
            page.loose(line)

    def _traceback(self, line: str) -> None:
        page = self.page
        if _CAPTURED.match(line):
            self.flush()
            self._read = self._captured
            page.tight(line)
        elif line.startswith("---------- coverage: "):
            self._begin(line, "tests coverage")
        elif _DECORATION.match(line):
            page.skip()
        elif line.startswith("    ") and not self._failing:
            self._source.append(line)
            if len(self._source) >= MAX_HELD:
                self.flush()
        elif line.startswith(">   "):
            self._omit_held()
            self._failing = True
            page.keep(line)
        elif _OPAQUE.match(line) and not self._failing and not self._source:
            page.omit(line)
        elif _LIBRARY_FRAME.match(line):
            if self._frame:
                self._omit_held()
            self.flush()
            self._frame = [line]
        else:
            self.flush()
            self._failing = line.startswith(("E ", "    "))
            page.keep(line)

    def _omit_held(self) -> None:
        for line in (*self._frame, *self._source):
            self.page.omit(line)
        self._frame, self._source = [], []

    def _captured(self, line: str) -> None:
        if _CAPTURED.match(line):
            self.page.tight(line)
        else:
            self.page.keep(line)

    def _warnings(self, line: str) -> None:
        if _WARNED_AT.match(line):
            self.page.omit(line, "line naming a test or place|lines naming tests and places")
        elif line.startswith("---------- coverage: "):
            self._begin(line, "tests coverage")
        else:
            self.page.spare(line)

    def _coverage(self, line: str) -> None:
        if not line.strip("-"):
            self.page.skip()
        elif _COVERED.match(line) and not line.startswith("TOTAL"):
            self.page.omit(line, "file fully covered|files fully covered")
        else:
            self.page.tight(line)
