"""pytest: counts what passed, and trims failures, warnings and coverage, section by section."""

import re
from collections.abc import Callable
from itertools import groupby

from scrimp.shrink.output.chatter import write_chatter
from scrimp.shrink.output.family import MAX_LINE, MAX_REMEMBERED, Family
from scrimp.shrink.output.page import MAX_HELD, Page
from scrimp.shrink.output.py_failure import Failures
from scrimp.shrink.output.py_traceback import Frames, is_library

MIN_LIST = 4  # failures of one file or class, for their summary to name it once

_SECTION = re.compile(r"=+ (\S.*?) =+$|-{10} (coverage): ")
_TOTALS = re.compile(r"(?:=+ )?(?:no tests ran|\d+ [a-z]+\b.*) in [\d.]+ ?s")
_TEST = re.compile(r"_+ (?!_ |coverage: )\S.* _+$")
_CAPTURED = re.compile(r"-+ Captured \w+.* -+$")
_HEADER = re.compile(
    r"platform \w+ -- Python|(?:cachedir|rootdir|configfile|testpaths|plugins|asyncio|benchmark"
    r"|metadata|django|timeout(?: method| func_only)?): |hypothesis profile |scheduling tests via "
    r"|created: \d+/\d+ worker|collecting \.\.\. $|=+ test session starts =+$|$"
)
_NOTABLE = re.compile(r"(?i)seed|warn|error|debug")
_DOTS = re.compile(r"(?:\S+ )?([.sxXFE]+) +\[ *\d+(?:%|/\d+)\]$")
_PASSED = re.compile(
    r"[^\s:]+::\S.* PASSED(?: +\[ *\d+(?:%|/\d+)\])? *$"
    r"|(?:\[gw\d+\] (?:\[ *\d+%\] )?)?PASSED [^\s:]+::\S"
)
_FAILED = re.compile(r"[^\s:]+::\S.* (?:FAILED|ERROR) +\[ *\d+%\]$")
_STARTED = re.compile(r"[^\s:]+::[^\s\[]+(?:\[.*\])? $")
_COLLECTED = re.compile(
    r"(?:collecting \.\.\. )?collected [1-9]\d* items?(?: / [1-9]\d* (?:de)?selected)*$"
)
_OUTCOMES = {".": "passed", "s": "skipped", "x": "xfailed", "X": "xpassed"}
_LISTED = re.compile(r"(?:FAILED|ERROR) (?:[^\s:\[]+::)+")
_WARNING = re.compile(r"  \S+:\d+: (\w*Warning: .*)")
_DEPRECATED = re.compile(r"\w*(?:Deprecation|Future|RemovedIn\w+)Warning")
_FOREIGN = "deprecation inside a library|deprecations inside libraries"
_OWN = re.compile(r"E |>   |\S+:\d+: \w*$|(?:FAILED|ERROR) \S+::")
_WARNED_AT = re.compile(r"[^\s:]+(?:::\S.*|:\d+|: \d+ warnings?)$|-- Docs: ")
_COVERED = re.compile(r"(?!TOTAL)\S+(?: +\d+){2,4} +100(?:\.0+)?%\s*$")


class Rules(Family):
    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._write: Callable[[list[str]], None] = self._progress
        self._held: list[str] = []  # a part of the report, written when the next begins
        self._failures, self._frames = Failures(page), Frames(page)
        self._warned: set[int] = set()
        self._nested = 0  # sessions that a test ran and printed
        self._reports_follow = self._totals_follow = False

    def take(self, line: str) -> None:
        short = line if len(line) <= MAX_LINE else ""
        section = _SECTION.match(short)
        title = section[1] or section[2] if section else ""
        if self._write == self._captured and self._is_nested(short, title):
            self._hold(line)
        elif _TOTALS.match(short) and (section or self._write != self._captured):
            self._begin(line, self._progress)
            self.ended = True
        elif title == "test session starts":
            self.flush()
            self._write, self.busy = self._header, False
            self._hold(line)
        elif section and (write := self._writer(title)):
            self._begin(line, write)
        elif _TEST.match(short) and self.busy:
            self._begin(line, self._failures.write)
            self._failures.title = line.strip("_").strip()
        elif _CAPTURED.match(short) and self.busy:
            self._begin(line, self._captured)
        else:
            if self._write == self._header and re.match(r"collect(?:ing|ed) \S|\d+ workers", line):
                self._end_part()
                self._write = self._progress
            elif self._write == self._failures.write and _WARNING.match(short):
                self._end_part()  # the section's title was cut from the output
                self._write = self._warnings
            elif self._write == self._failures.write and _LISTED.match(short):
                self._end_part()
                self._write = self._summary
            self._hold(line)

    def flush(self) -> None:
        """The report may have been cut off, and another command's output may have followed."""
        rest: list[str] = []
        while self.busy and self._held and not self._is_own(self._held[-1]):
            rest.append(self._held.pop())
        self._end_part()
        self._other(rest[::-1])

    def _is_own(self, line: str) -> bool:
        return self._write != self._captured and bool(_OWN.match(line) or _WARNING.match(line))

    def _end_part(self) -> None:
        if held := self._held:
            self._held = []
            self._write(held)
        self._frames.flush()
        self._reports_follow = self._totals_follow = False

    def _hold(self, line: str) -> None:
        self._held.append(line)
        if len(self._held) >= MAX_HELD or len(line) > 10 * MAX_LINE:
            self._end_part()

    def _is_nested(self, line: str, title: str) -> bool:
        nested = self._nested
        if title == "test session starts":
            self._nested += 1
        elif nested and _TOTALS.match(line):
            self._nested -= 1
        return bool(nested or self._nested)

    def _writer(self, title: str) -> Callable[[list[str]], None] | None:
        if title in ("FAILURES", "ERRORS"):
            return self._failures.write
        if title.startswith("warnings summary"):
            return self._warnings
        if title in ("tests coverage", "coverage"):
            return self._coverage
        if title == "short test summary info":
            return self._summary
        return None if self._write == self._captured else self._other

    def _begin(self, title: str, write: Callable[[list[str]], None]) -> None:
        self._reports_follow, self._totals_follow = write == self._failures.write, True
        self._end_part()
        self.page.drop_heading()
        self.page.tight(title)
        self._write = write
        self.busy = write in (self._failures.write, self._captured, self._warnings)

    def _header(self, lines: list[str]) -> None:
        """Plugins describe the machine before `rootdir`. What comes later may be a test's."""
        root = next((n for n, line in enumerate(lines) if line.startswith("rootdir: ")), 0)
        for number, line in enumerate(lines):
            if _HEADER.match(line) or (number < root and not _NOTABLE.search(line)):
                self.page.omit(line)
            else:
                self._progress([line])

    def _progress(self, lines: list[str]) -> None:
        page = self.page
        for line in lines:
            if self._frames.takes(line):
                continue
            if len(line) > MAX_LINE:
                page.keep(line)
            elif dots := _DOTS.match(line):
                self._dots(line, dots[1])
            elif _PASSED.match(line):
                page.omit(line, "passed")
            elif self._reports_follow and _FAILED.match(line):
                page.omit(line, "reported below")
            elif _STARTED.match(line):
                page.heading(line)  # xdist names each test as it starts
            elif self._totals_follow and _COLLECTED.match(line):
                page.omit(line)
            elif line.startswith("collecting ... collected "):
                page.spare(line, line.removeprefix("collecting ... "))
            elif line or not self._totals_follow:
                page.loose(line)
            else:
                page.skip()

    def _dots(self, line: str, dots: str) -> None:
        failed = dots.count("F") + dots.count("E")
        if failed and not self._reports_follow:
            return self.page.tight(line)
        self.page.omit(line)
        for sign, outcome in _OUTCOMES.items():
            self.page.count(outcome, dots.count(sign))
        return self.page.count("reported below", failed)

    def _captured(self, lines: list[str]) -> None:
        write_chatter(self.page, lines, self._failures.message)

    def _warnings(self, lines: list[str]) -> None:
        """Each different warning stays, with its first place, unless only a library can heed it."""
        page, repeated = self.page, False
        for line, after in zip(lines, [*lines[1:], "end"], strict=True):
            if warning := _WARNING.match(line, 0, MAX_LINE):
                foreign = is_library(line[: warning.start(1)]) and _DEPRECATED.match(warning[1])
                repeated = bool(foreign) or hash(warning[1]) in self._warned
                if len(self._warned) < MAX_REMEMBERED:
                    self._warned.add(hash(warning[1]))
                page.count(_FOREIGN if foreign else "more like these", repeated)
            elif not line.startswith("  "):
                repeated = False
            source = line.startswith("    ") and not after
            if repeated or source or not line.strip() or _WARNED_AT.match(line):
                page.omit(line)
            else:
                page.spare(line)

    def _coverage(self, lines: list[str]) -> None:
        for line in lines:
            if not self._totals_follow:
                self.page.keep(line)
            elif not line.strip("-"):
                self.page.skip()
            elif _COVERED.match(line):
                self.page.omit(line, "file fully covered|files fully covered")
            else:
                self.page.tight(line)

    def _summary(self, lines: list[str]) -> None:
        for start, run in groupby(lines, lambda line: (m := _LISTED.match(line)) and m[0]):
            listed = list(run)
            mark = f"[scrimp: {len(listed)} lines start with {start}]"
            if start and len(listed) >= MIN_LIST and len(start) * len(listed) > 2 * len(mark):
                self.page.replace(mark, 0)
                listed = [line.removeprefix(start) for line in listed]
            for line in listed:
                if not start and _PASSED.match(line):
                    self.page.omit(line, "passed")
                elif line.startswith("!!!"):
                    self.page.tight(line)
                else:
                    self.page.keep(line)

    def _other(self, lines: list[str]) -> None:
        for line in lines:
            self.page.keep(line)
