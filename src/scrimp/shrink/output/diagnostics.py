"""Compilers' diagnostics. Each keeps its place, and a message that repeats is said once."""

import re
from itertools import pairwise

from scrimp.shrink.output.family import MAX_LINE, Family
from scrimp.shrink.output.page import MAX_HELD, MIN_SAVING, Page

SAME = "[scrimp: as above]"
MIN_MESSAGE = 50  # characters; a shorter one is easier to read again than to look up
MAX_TOGETHER = 200  # diagnostics that are compared

_PLACE = re.compile(r"\s*+\S+?\.(?:go:\d+(?::\d+)?:|[cm]?tsx?\(\d+,\d+\): error TS\d+:) ")
#: A compiler's, and not a test's log line. The groups are the file, line, column and code.
_COMPILERS = re.compile(r"(\S+?)[:(](\d+)[:,](\d+)\)?: (.*)")


class Rules(Family):
    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._held: list[tuple[str, list[str]]] = []  # each place, and its message
        self._last: list[str] = []

    def take(self, line: str) -> None:
        if not self.takes(line):
            self._last = []
            self.page.loose(line)

    def takes(self, line: str) -> bool:
        """Whether this line starts or continues a diagnostic."""
        if self._held:
            place, message = self._held[-1]
            if len(message) < MAX_HELD and _is_deeper(line, place):
                message.append(line)
                return True
        found = _PLACE.match(line, 0, MAX_LINE)
        if not (found and _COMPILERS.match(found[0])) or len(self._held) >= MAX_TOGETHER:
            self.flush()
        if found:
            self._held.append((found[0], [line[found.end() :]]))
        return bool(found)

    def flush(self) -> None:
        held, self._held = self._held, []
        alike: dict[tuple[str, ...], list[int]] = {}
        for number, (place, message) in enumerate(held):
            if parts := _COMPILERS.match(place):
                alike.setdefault((parts[4], *message), []).append(number)
        repeats = {first: rest for first, *rest in alike.values() if rest}
        folded: set[int] = set()
        for number, (place, message) in enumerate(held):
            if number not in folded:
                self._write(place, message)
                rest = repeats.get(number, [])
                if rest and self._fold(place, [held[n][0] for n in rest], message):
                    folded.update(rest)

    def _write(self, place: str, message: list[str]) -> None:
        if message == self._last and sum(map(len, message)) >= MIN_MESSAGE:
            self.page.replace(place + SAME, len(message))
        else:
            for line in (place + message[0], *message[1:]):
                self.page.keep(line)
        self._last = message

    def _fold(self, first: str, places: list[str], message: list[str]) -> bool:
        """Lists the other places of a message. A file is named where it changes."""
        parts = [found for place in (first, *places) if (found := _COMPILERS.match(place))]
        listed = (
            f"{'' if this[1] == last[1] else this[1] + ':'}{this[2]}:{this[3]}"
            for last, this in pairwise(parts)
        )
        mark = f"[scrimp: also at {', '.join(listed)}]"
        size = sum(map(len, places)) + len(places) * sum(map(len, message))
        if pays := len(mark) + MIN_SAVING <= size:
            self.page.replace(mark, len(places) * len(message))
        return pays


def _is_deeper(line: str, place: str) -> bool:
    return len(line) - len(line.lstrip()) > len(place) - len(place.lstrip())
