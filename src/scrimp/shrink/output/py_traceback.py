"""Python's own tracebacks, in a test runner's output: libraries' frames go, but for the last."""

import re

from scrimp.shrink.output.page import Page

_FRAME = re.compile(r'  File "(.*)", line \d+')
_LIBRARY = re.compile(r"-packages[/\\]|[/\\][Ll]ib[/\\]python3|[/\\]Lib[/\\]|<frozen ")
MAX_FRAME_LINES = 20


def is_library(path: str) -> bool:
    return bool(_LIBRARY.search(path))


class Frames:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._held: list[str] = []

    def takes(self, line: str) -> bool:
        if frame := _FRAME.match(line):
            for number, held in enumerate(self._held):
                self._page.omit(held, "" if number else "library frame|library frames")
            self._held = [line] if is_library(frame[1]) else []
            return bool(self._held)
        if 0 < len(self._held) < MAX_FRAME_LINES and line.startswith("    "):
            self._held.append(line)
            return True
        self.flush()
        return False

    def flush(self) -> None:
        for line in self._held:
            self._page.keep(line)
        self._held = []
