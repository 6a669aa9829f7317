"""Shortens output as it arrives, in bounded memory. How it is split makes no difference."""

import re
from typing import Literal

from scrimp.shrink.output import noise
from scrimp.shrink.output.family import MAX_LINE, Family, openings, start
from scrimp.shrink.output.page import Page, Sheet
from scrimp.shrink.output.verbatim import Verbatim

Mode = Literal["default", "safe"]

MAX_PARTIAL = 1 << 20  # a longer line passes as it comes

_SOURCE = re.compile(
    r"#!/|#include |package [\w.]+;?$|import [\w{(\"*]|from [\w.]+ import |use \w+::|<\?"
    r"|(?:def|func|fn|function|class|const|export|let|var|pub|public) [\w(]"
)


class Shortener:
    def __init__(self, mode: Mode = "default", for_program: bool = False) -> None:
        """A program may read any line but a test runner's or a build tool's."""
        self._default = mode == "default"
        self._sheet = Sheet(self._default and not for_program, not for_program)
        self._page = Page(self._sheet)
        self._verbatim = Verbatim()
        self._current: Family | None = None
        self._first = ""
        self._ready: list[str] = []
        self._ending = "\n"
        self._partial = ""
        self._mid_line = False  # the start of this line has been given out
        self._binary = False

    @property
    def family(self) -> str:
        return self._first or ("search" if "search" in self._sheet.transforms else "")

    @property
    def transforms(self) -> list[str]:
        return list(self._sheet.transforms)

    @property
    def omitted_lines(self) -> int:
        return self._sheet.omitted

    def feed(self, text: str) -> str:
        """The output that is now settled."""
        if self._binary:
            return text
        text = self._partial + text
        binary = text.find("\0")
        end = text.rfind("\n", 0, binary if binary >= 0 else len(text)) + 1
        self._partial = text[end:]
        for line in text[:end].split("\n")[:-1]:
            self._line(line)
        self._binary = binary >= 0
        return self.flush() if self._binary or len(self._partial) > MAX_PARTIAL else self._taken()

    def flush(self) -> str:
        """All that is held, for when the command has gone quiet."""
        self._settle()
        if partial := self._partial:
            exact = self._binary or self._verbatim.open
            self._ready.append(partial if exact else self._clean(partial))
            self._partial, self._mid_line = "", True
        return self._taken()

    def close(self) -> str:
        last, self._partial = self._partial, ""
        before = self._taken()
        if last:
            self._line(last + "\r" * (self._ending == "\r\n"))
        self._leave()
        self._settle()
        rest = self._taken()
        return before + (rest.removesuffix(self._ending) if last else rest)

    def _line(self, line: str) -> None:
        ending = "\n"
        if line[-1:] == "\r":
            line, ending = line[:-1], "\r\n"
        if ending != self._ending:
            self._settle()
            self._ending = ending
        if self._verbatim.open and self._verbatim.continues(line):
            return self._sheet.fixed(line)
        current = self._current
        if not (current and current.busy):
            if self._verbatim.opens(line):
                self._settle()
                return self._sheet.fixed(line)
            if _SOURCE.match(line):
                self._sheet.fold_repeats = False
        if "\x1b" in line or "\r" in line:
            line = self._clean(line)
        if self._mid_line:
            self._mid_line = False
            return self._sheet.fixed(line)
        if self._default and not (current and current.busy) and len(line) <= MAX_LINE:
            found = openings().match(line)
            if found and found.lastgroup and found.lastgroup != self._page.family:
                current = self._enter(found.lastgroup)
        if not current:
            return self._sheet.loose(line)
        current.take(line)
        return self._leave() if current.ended else None

    def _clean(self, line: str) -> str:
        plain = noise.without_escapes(line)
        last = noise.without_redraws(plain)
        if plain != line:
            self._sheet.transforms["colour"] = None
        if last != plain:
            self._sheet.transforms["redraws"] = None
        return last

    def _enter(self, name: str) -> Family:
        self._leave()
        self._first = self._first or name
        self._page.family = name
        self._current = start(name, self._page)
        return self._current

    def _leave(self) -> None:
        if self._current:
            self._current.close()
            self._page.close_gap()
            self._current, self._page.family = None, ""

    def _settle(self) -> None:
        if self._current:
            self._current.flush()
        self._page.close_gap()
        self._sheet.flush()
        self._gather()

    def _gather(self) -> None:
        if lines := self._sheet.lines:
            self._ready += [self._ending.join(lines), self._ending]
            lines.clear()

    def _taken(self) -> str:
        self._gather()
        text = "".join(self._ready)
        self._ready.clear()
        return text
