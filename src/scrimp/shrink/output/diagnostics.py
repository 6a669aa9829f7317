"""Compilers' diagnostics. Each keeps its place, and a message that repeats the last says so."""

import re

from scrimp.shrink.output.family import MAX_LINE, Family
from scrimp.shrink.output.page import MAX_HELD, Page

SAME = "[scrimp: as above]"
MIN_MESSAGE = 50  # characters; a shorter one is easier to read again than to look up

_PLACE = re.compile(r"\s*+\S+?\.(?:go:\d+(?::\d+)?:|[cm]?tsx?\(\d+,\d+\): error TS\d+:) ")


class Rules(Family):
    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._place = ""
        self._message: list[str] = []
        self._last: list[str] = []

    def take(self, line: str) -> None:
        if not self.takes(line):
            self._last = []
            self.page.loose(line)

    def takes(self, line: str) -> bool:
        """Whether this line starts or continues a diagnostic."""
        if self._place and len(self._message) < MAX_HELD and _is_deeper(line, self._place):
            self._message.append(line)
            return True
        self.flush()
        if place := _PLACE.match(line, 0, MAX_LINE):
            self._place, self._message = place[0], [line[place.end() :]]
        return bool(place)

    def flush(self) -> None:
        if not self._place:
            return
        first, *rest = message = self._message
        if message == self._last and sum(map(len, message)) >= MIN_MESSAGE:
            self.page.replace(self._place + SAME, len(message))
        else:
            for line in (self._place + first, *rest):
                self.page.keep(line)
        self._place, self._message, self._last = "", [], message


def _is_deeper(line: str, place: str) -> bool:
    return len(line) - len(line.lstrip()) > len(place) - len(place.lstrip())
