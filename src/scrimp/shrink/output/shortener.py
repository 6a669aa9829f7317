"""Shortens output as it arrives, in bounded memory. How it is split makes no difference."""

from typing import Literal

from scrimp.shrink.output import noise
from scrimp.shrink.output.family import MAX_LINE, Family, may_open_family, openings, start
from scrimp.shrink.output.page import Page, Sheet
from scrimp.shrink.output.verbatim import Verbatim, may_open

Mode = Literal["default", "safe"]

MAX_PARTIAL = 1 << 20  # a longer line passes as it comes
MANY = 100  # lines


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
        self._binary = self._tinted = False
        self._for_program = for_program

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
        lines = text[:end].split("\n")[:-1]
        if len(lines) < MANY or "\x1b" in text or "\r" in text or not self._passes(lines):
            for line in lines:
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
        added = "\n" if last.endswith("\r") else self._ending
        if last:
            self._line(last + added[:-1])
        self._leave()
        self._settle()
        rest = self._taken()
        return before + (rest.removesuffix(added) if last else rest)

    def _passes(self, lines: list[str]) -> bool:
        """Takes them all at once if no rule has to do with any, as in a long log."""
        if self._current or self._verbatim.open or self._mid_line or self._ending != "\n":
            return False
        if self._sheet.fold_repeats and any(map(noise.is_source, lines)):
            return False
        if may_open(lines) or (self._default and may_open_family(lines)):
            return False
        return self._sheet.takes_all(lines)

    def _line(self, line: str) -> None:
        ending = "\n"
        if line[-1:] == "\r":
            line, ending = line[:-1], "\r\n"
        if ending != self._ending:
            self._settle()
            self._ending = ending
        if not self._is_verbatim(line):
            self._filter(line)

    def _is_verbatim(self, raw: str) -> bool:
        """A coloured patch is for reading, so it loses its colour and nothing else."""
        line = noise.without_escapes(raw) if "\x1b" in raw else raw
        if not (self._verbatim.open and self._verbatim.continues(line if self._tinted else raw)):
            if (self._current and self._current.busy) or not self._verbatim.opens(line):
                return False
            self._settle()
            self._tinted = raw.startswith("\x1b") and not self._for_program
        self._mid_line = False
        self._sheet.fixed(self._clean(raw) if self._tinted else raw)
        return True

    def _filter(self, raw: str) -> None:
        line = noise.cleaned(raw) if "\x1b" in raw or "\r" in raw else raw
        current = self._current
        if not (self._mid_line or (current and current.busy) or len(line) > MAX_LINE):
            if noise.is_source(line):
                self._sheet.fold_repeats = False
            found = self._default and openings().match(line)
            if found and found.lastgroup and found.lastgroup != self._page.family:
                current = self._enter(found.lastgroup)
        if line is not raw:
            line = self._clean(raw, line)
        if self._mid_line:
            self._mid_line = False
            self._sheet.fixed(line)
        elif current:
            current.take(line)
            if current.ended:
                self._leave()
        else:
            self._sheet.loose(line)

    def _clean(self, raw: str, clean: str | None = None) -> str:
        if self._for_program and not self._current:
            return raw
        clean = noise.cleaned(raw) if clean is None else clean
        if clean != raw:
            self._sheet.transforms["redraws" if "\r" in raw else "colour"] = None
        return clean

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
