"""Follows the hunks of a unified diff, whose lines are those of the files that it changes."""

import re
from collections.abc import Iterator

#: Put inside a hunk, where `git apply` and `patch` refuse it rather than write a placeholder.
REFUSAL = "[scrimp: a secret was redacted, so this patch cannot be applied]"

_HEADER = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_HEADER_BYTES = 60


class Hunk:
    def __init__(self) -> None:
        self.open = False
        self._old = self._new = 0  # the lines left

    def opens(self, line: str) -> bool:
        if header := _HEADER.match(line):
            self._old, self._new = int(header[1] or 1), int(header[2] or 1)
            self.open = self._old > 0 or self._new > 0
        return bool(header)

    def takes(self, sign: str) -> bool:
        """Whether an open hunk takes a line that starts so. If not, the patch was cut short."""
        taken = sign in " +-\\"
        self._old -= sign in " -"
        self._new -= sign in " +"
        self.open = taken and (self._old > 0 or self._new > 0)
        return taken


class Splitter:
    """Holds nothing back, and how the input is split makes no difference."""

    def __init__(self) -> None:
        self._hunk = Hunk()
        self._inside = False
        self._line = b""  # the start of an unfinished one

    def split(self, chunk: bytes) -> Iterator[tuple[bool, bytes]]:
        """The chunk in parts, each with whether it is inside a hunk."""
        start = at = 0
        if not (self._inside or self._hunk.open or self._line[:1] == b"@" or b"@@ -" in chunk):
            at = chunk.rfind(b"\n") + 1
            self._line = b"" if at else self._line
        while at < len(chunk):
            end = chunk.find(b"\n", at) + 1 or len(chunk)
            if not self._line:
                sign = chunk[at : at + 1].strip(b"\r\n").decode("latin-1")
                if (self._hunk.open and self._hunk.takes(sign)) != self._inside:
                    yield self._inside, chunk[start:at]
                    start, self._inside = at, not self._inside
            self._line = (self._line + chunk[at:end])[:_HEADER_BYTES]
            if chunk[end - 1] == ord("\n"):
                if not self._inside:
                    self._hunk.opens(self._line.decode("latin-1"))
                self._line = b""
            at = end
        yield self._inside, chunk[start:]
