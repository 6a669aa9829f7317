"""go build and go test: counts what passed. Failures, skips and tests' logs stay."""

import re

from scrimp.shrink.output import diagnostics
from scrimp.shrink.output.chatter import LONG, write_chatter
from scrimp.shrink.output.family import MAX_LINE, MAX_REMEMBERED, Family
from scrimp.shrink.output.noise import is_source
from scrimp.shrink.output.page import MAX_HELD, Page

MAX_UNFINISHED = 8

_EVENT = re.compile(r"=== (RUN|PAUSE|CONT|NAME) +(\S*)$")
_RESULT = re.compile(r"( *--- (PASS|FAIL|SKIP): (\S+)) \((0\.)?[\d.]+s\)$")
_PACKAGE = re.compile(
    r"ok +\t\S+\t(?:[\d.]+s|\(cached\))( \[no tests to run\])?$|(\? +\t\S+\t\[no test files\]$)"
)
_VERDICT = re.compile(r"(?:PASS|FAIL)$|(?:ok +|FAIL|\? +)\t|testing: warning: no tests to run$")
_BUILT = re.compile(r"(# (\S+))(?: \[\2\.test\])?$")
_QUICK = re.compile(r"\t0\.\d+s$")
_CALL = re.compile(
    r"created by \S+(?: in goroutine \d+)?$|[^\s(]++(?:\(\*[^\s)]++\)[^\s(]++)?\(.*\)$"
)
_PLACE = re.compile(r"(\t\S.*?\.(?:go|s):\d+)(?: \+0x\w+)?$")
_RUNTIME = re.compile(r"(?:created by )?(?:testing|runtime|reflect)\.|panic\(")
_IMPORT_PATH = re.compile(r"(?:created by )?([a-z\d/]+)\.(?![\w.-]*/)")
#: Of a function's package. Its place, on the next line, has them too.
_FOLDERS = re.compile(r"(?:^|(?<=^created by ))(?:[\w.~%-]++/)++")
_ADDRESSES = re.compile(r"\((?=[{0])[-\s\d{},?.a-fx_]++\)$")


class Rules(Family):
    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._messages = diagnostics.Rules(page)
        self._running: dict[str, None] = {}
        self._printed: list[str] = []  # held until it proves to be a failed package's
        self._call = ""  # held until a place proves it to be a stack frame
        self._unbuilt: set[str] = set()  # named already, above their errors
        self._previous = ""
        self._started = ""  # the test that printed the `_log`, and nothing else, since it began
        self._log: list[str] = []
        self._verbose = self._traced = False
        self._framed = False  # whether this stack has shown where it stopped

    def take(self, line: str) -> None:
        """A log between a test's start and its failure goes under the latter, as without -v."""
        result = _result_in(line)
        if self._started and not result and line.startswith("    ") and len(line) <= MAX_LINE:
            self._log.append(line)
            if len(self._log) >= MAX_HELD:
                self._release_log()
        elif self._log and result and result[3] == self._started and result[2] != "PASS":
            self.page.forget_heading()
            self.page.close_gap()
            self._log.insert(0, line)
            self._release_log()
        else:
            self._release_log()
            self._take(line)
            event = _EVENT.match(line)
            self._started = event[2] if event and event[1] == "RUN" else ""

    def _release_log(self) -> None:
        log, self._log, self._started = self._log, [], ""
        for line in log:
            self._take(line)

    def _take(self, line: str) -> None:
        previous, self._previous = self._previous, line
        if len(line) > MAX_LINE:
            self.flush()
            return self.page.keep(line)
        if self._call and (place := _PLACE.match(line)):
            return self._frame(place)
        self._release_call()
        result = _result_in(line)
        if result or line.startswith("=== ") or _VERDICT.match(line):
            self._end_printed(failed=line.startswith(("--- FAIL", "FAIL")))
            self.flush()
            return self._result(result) if result else self._status(line, previous)
        if not self._printed and self._messages.takes(line):
            return None
        if line.startswith(("panic: ", "goroutine ", "fatal error: ")) or _PLACE.match(line):
            self._traced, self._framed = True, False
        if self._traced and _CALL.match(line):
            self._end_printed(failed=False)
            self._call = line
        elif built := _BUILT.match(line):
            self._end_printed(failed=False)
            if len(self._unbuilt) < MAX_REMEMBERED:
                self._unbuilt.add(built[2])
            self.page.spare(line, built[1])
        elif self._verbose or self._traced:
            self._end_printed(failed=False)
            self.page.loose(line)
        else:
            self._printed.append(line)
            if len(self._printed) >= MAX_HELD:
                self._end_printed(failed=False)
        return None

    def flush(self) -> None:
        self._release_log()
        self._messages.flush()
        self._release_call()
        self._end_printed(failed=False)

    def close(self) -> None:
        self.flush()
        self._name_unfinished()

    def _name_unfinished(self) -> None:
        unfinished = [name for name in self._running if not self._previous.endswith(f" {name}")]
        self._running.clear()
        if unfinished:
            self.page.note(f"no result for {', '.join(unfinished[-MAX_UNFINISHED:])}")

    def _result(self, result: re.Match[str]) -> None:
        self._running.pop(result[3], None)
        self.page.drop_heading()
        if result[2] == "PASS":
            self.page.omit(result[0], "passed")
            return
        if not self._verbose:
            self.page.close_gap()  # its log follows
        self.page.spare(result[0], result[1] if result[4] else None)  # only a long time tells

    def _status(self, line: str, previous: str) -> None:
        page = self.page
        if event := _EVENT.match(line):
            self._verbose = True
            if event[1] == "PAUSE":
                self._running.pop(event[2], None)
            elif event[1] != "NAME" and len(self._running) < MAX_REMEMBERED:
                self._running[event[2]] = None
            return page.heading(line)
        if not _VERDICT.match(line):
            return page.keep(line)
        if self._running:  # a crash or an exit ended the package
            self._name_unfinished()
        if previous in ("PASS", "FAIL") and "\t" in line:
            page.forget_heading()
        page.drop_heading()
        self._traced = self._verbose = False
        package = _PACKAGE.match(line)
        if line.startswith("testing: "):
            return page.omit(line, "warning of no tests to run|warnings of no tests to run")
        if line in ("PASS", "FAIL"):
            return page.heading(line)  # the package's line says it again
        if line.endswith(" [build failed]") and line.split()[1] in self._unbuilt:
            return page.omit(line, "package failed to build|packages failed to build")
        if not package:
            return page.spare(line, _QUICK.sub("", line))
        why = " with no tests to run" if package[1] else " without tests" if package[2] else " ok"
        return page.omit(line, f"package{why}|packages{why}")

    def _frame(self, place: re.Match[str]) -> None:
        call, self._call = self._call, ""
        if _RUNTIME.match(call) or (self._framed and _is_standard(call, place[1])):
            self.page.omit(call, "library frame|library frames")
            self.page.omit(place[0])
        else:
            self._framed = True
            self.page.spare(call, _FOLDERS.sub("", _ADDRESSES.sub("(...)", call), 1))
            self.page.spare(place[0], place[1])

    def _release_call(self) -> None:
        if self._call:
            self.page.keep(self._call)
            self._call = ""

    def _end_printed(self, failed: bool) -> None:
        printed, self._printed = self._printed, []
        if failed and len(printed) > LONG and not any(map(is_source, printed)):
            write_chatter(self.page, printed)
        else:
            for line in printed:
                self.page.loose(line)


def _result_in(line: str) -> re.Match[str] | None:
    """One that is deeper than its subtest would be is quoted by a message."""
    result = _RESULT.match(line) if len(line) <= MAX_LINE else None
    return result if result and line.index("-") <= 4 * result[3].count("/") else None


def _is_standard(call: str, place: str) -> bool:
    """The standard library's packages lie under the toolchain's `src`, and have no host."""
    package = _IMPORT_PATH.match(call)
    return bool(package and re.search(rf"/(?:go|libexec)[^ ]*/src/{package[1]}/[^/]+$", place))
