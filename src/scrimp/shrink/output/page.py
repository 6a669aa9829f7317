"""Where lines are kept or left out. A gap gets a mark only if that makes the text shorter."""

import re
from operator import eq

from scrimp.shrink import search
from scrimp.shrink.output import noise

MIN_SAVING = 16  # characters, so that a mark is fewer tokens than its gap as well
MAX_STEPS = 50
MAX_HELD = 2000  # lines

_RULER = re.compile(r"([-=_!*━─⎯])\1{3,}")
_PADDING = re.compile(r"(?<=\S) {2,}")


class Sheet:
    """The last step. It folds runs of loose lines: those that no tool's rules claimed."""

    def __init__(self, group_searches: bool, fold_repeats: bool) -> None:
        self.lines: list[str] = []
        self.transforms: dict[str, None] = {}
        self.omitted = 0
        self.fold_repeats = fold_repeats
        self._group_searches = group_searches
        self._results: list[search.Result] = []
        self._last: str | None = None
        self._repeats = 0

    def fixed(self, line: str) -> None:
        self.flush()
        self.lines.append(line)

    def loose(self, line: str) -> None:
        if line == self._last and (self._repeats or (self.fold_repeats and noise.is_prose(line))):
            self._repeats += 1
        elif self._group_searches and (result := search.result(line)):
            if self._repeats or len(self._results) >= MAX_HELD:
                self.flush()
            self._results.append(result)
            self._last = None
        else:
            if self._repeats or self._results:
                self.flush()
            self.lines.append(line)
            self._last = line

    def takes_all(self, lines: list[str]) -> bool:
        """Does what `loose` would do with each, if there is plainly nothing to fold."""
        if lines[0] == self._last or any(map(eq, lines, lines[1:], strict=False)):
            return False
        if self._group_searches and any(map(search.result, lines)):
            return False
        self.flush()
        self.lines += lines
        self._last = lines[-1]
        return True

    def flush(self) -> None:
        if self._results:
            lines = search.group(self._results)
            if len(lines) > len(self._results):
                self.transforms["search"] = None
            self.lines += lines
            self._results = []
        if self._repeats and self._last:
            mark = f"[scrimp: that line {self._repeats + 1} times in all]"
            if self._repeats * len(self._last) >= len(mark) + MIN_SAVING:
                self.lines.append(mark)
                self.omitted += self._repeats
                self.transforms["repeats"] = None
            else:
                self.lines += [self._last] * self._repeats
        self._last, self._repeats = None, 0


class Page:
    """What a tool's rules write to."""

    def __init__(self, sheet: Sheet) -> None:
        self.family = ""
        self._sheet = sheet
        self._gap: list[str] = []  # as it was, until it is sure to be worth a mark
        self._spared: list[str] = []
        self._counts: dict[str, int] = {}
        self._size = self._lines = self._saved = 0
        self._heading: list[tuple[str, str]] = []  # with its steps

    def keep(self, line: str) -> None:
        self.close_gap()
        self._sheet.fixed(line)

    def loose(self, line: str) -> None:
        if self._lines or self._heading:
            if not line.strip():
                return self.omit(line)
            self.close_gap()
        return self._sheet.loose(line)

    def tight(self, line: str) -> None:
        """Keep the words, without long rulers and padding."""
        short = _PADDING.sub(" ", _RULER.sub(r"\1\1\1", line))
        if short != line:
            self._sheet.transforms[self.family] = None
        self.keep(short)

    def skip(self) -> None:
        """A line with no words, such as a ruler, needs no mark."""
        self._sheet.transforms[self.family] = None

    def omit(self, line: str, what: str = "", count: int = 1) -> None:
        """The mark counts each `what`, or else lines."""
        self.drop_heading()
        if self._size < 1000:
            self._gap.append(line)
        self._size += len(line) + 1
        self._lines += 1
        self.count(what, count)

    def count(self, what: str, count: int) -> None:
        if what and count:
            self._counts[what] = self._counts.get(what, 0) + count

    def spare(self, line: str, trimmed: str | None = None) -> None:
        """Keep a line without ending the gap, so that one mark serves a whole list."""
        if trimmed and len(trimmed) < len(line):
            line = trimmed
            self.skip()
        if self._heading or not self._lines or len(self._spared) >= MAX_HELD:
            self.keep(line)
        else:
            self._gap.append(line)
            self._spared.append(line)

    def replace(self, mark: str, lines: int) -> None:
        """Put a mark for lines that the caller knows to be longer."""
        self.keep(mark)
        self._sheet.omitted += lines
        self.skip()

    def heading(self, line: str, what: str = "") -> None:
        """Omit a line, unless the next one is kept and needs it, or none follows."""
        self.drop_heading()
        self._heading = [(line, what)]

    def step(self, line: str) -> None:
        """It stays or goes with its heading."""
        if 0 < len(self._heading) < MAX_STEPS:
            self._heading.append((line, ""))
        else:
            self.omit(line)

    def forget_heading(self) -> None:
        """For one whose words the next line repeats."""
        self._heading = []
        self.skip()

    def drop_heading(self) -> None:
        if heading := self._heading:
            self._heading = []
            for line, what in heading:
                self.omit(line, what)

    def note(self, text: str) -> None:
        """Add a mark of its own, if the gaps so far have saved enough to pay for it."""
        self.close_gap()
        if len(mark := f"[scrimp: {text}]") + MIN_SAVING < self._saved:
            self._saved -= len(mark) + 2
            self._sheet.fixed(mark)

    def close_gap(self) -> None:
        if self._lines:
            for line in self._marked():
                self._sheet.fixed(line)
            self._gap, self._spared, self._counts = [], [], {}
            self._size = self._lines = 0
        if heading := self._heading:
            self._heading = []
            for line, _ in heading:
                self._sheet.fixed(line)

    def _marked(self) -> list[str]:
        counts = self._counts or {"line|lines": self._lines}
        said = (f"{n} {what.split('|')[0 if n == 1 else -1]}" for what, n in counts.items())
        mark = f"[scrimp: {', '.join(said)}]"
        if self._size < len(mark) + MIN_SAVING:
            return self._gap
        self._saved += self._size - len(mark) - 2
        self._sheet.omitted += self._lines
        self._sheet.transforms[self.family] = None
        return [*self._spared, mark]
