"""Turns the bytes of a reply, split anywhere, into a meter's events."""

import re

from scrimp.core.jsonish import BAD_DATA
from scrimp.wire.api import Meter
from scrimp.wire.encodings import Decompressor

_STRUCTURE = re.compile(rb'\\.?|["{}]', re.S)


class _Elements:
    """Finds each object of a JSON array as soon as it ends. Gemini streams them this way."""

    def __init__(self) -> None:
        self.unfinished: list[bytes] = []
        self._depth = 0
        self._quoted = self._escaped = False

    def feed(self, chunk: bytes) -> list[bytes]:
        ended, start = [], 0
        skip, self._escaped = self._escaped, self._escaped and not chunk
        for found in _STRUCTURE.finditer(chunk, skip):
            mark = found[0]
            self._escaped = mark == b"\\"
            self._quoted ^= mark == b'"'
            if mark == b"{" and not self._quoted:
                start = start if self._depth else found.start()
                self._depth += 1
            elif mark == b"}" and not self._quoted and self._depth:
                self._depth -= 1
                if not self._depth:
                    ended.append(b"".join([*self.unfinished, chunk[start : found.end()]]))
                    self.unfinished = []
        if self._depth:
            self.unfinished.append(chunk[start:])
        return ended


class ReplyReader:
    """Gateways mislabel replies, so the first byte decides between JSON and server-sent events.

    Nothing in a reply makes it raise: the first thing wrong is kept in `problem`.
    """

    def __init__(self, meter: Meter, encoding: str = "") -> None:
        self.problem = ""
        self.head = b""  # the start of the body, for an error that is not JSON
        self._meter, self._decompressor = meter, Decompressor(encoding)
        self._pending: list[bytes] = []  # an unfinished line, or the whole of a JSON body
        self._data: list[bytes] = []
        self._is_json: bool | None = None
        self._elements: _Elements | None = None
        self._after_return = self._unreadable = False

    def feed(self, chunk: bytes) -> None:
        if self._unreadable:
            return
        try:
            chunk = self._decompressor.feed(chunk)
        except ValueError as error:
            self.problem, self._unreadable = self.problem or str(error), True
            return
        if len(self.head) < 1000:
            self.head = (self.head + chunk)[:1000]
        if self._is_json is None:
            if not (chunk := chunk.lstrip(b" \t\r\n\xef\xbb\xbf")):
                return
            self._is_json = chunk[0] in b"{["
            self._elements = _Elements() if chunk.startswith(b"[") else None
        if self._elements:
            for element in self._elements.feed(chunk):
                self.event(element)
        elif self._is_json:
            self._pending.append(chunk)
        elif chunk:
            self._lines(chunk)

    def close(self) -> None:
        if self._is_json:
            self.event(b"".join(self._elements.unfinished if self._elements else self._pending))
        else:
            self._lines(b"\n\n\n")
        self._pending = []
        self._meter.close()

    def _lines(self, chunk: bytes) -> None:
        if self._after_return or b"\r" in chunk:
            chunk, self._after_return = (
                chunk.removeprefix(b"\n") if self._after_return else chunk,
                chunk.endswith(b"\r"),
            )
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        *lines, rest = chunk.split(b"\n")
        if lines and self._pending:
            lines[0], self._pending = b"".join([*self._pending, lines[0]]), []
        if rest:
            self._pending.append(rest)
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif not line and self._data:
                data, self._data = b"\n".join(self._data).strip(), []
                self.event(data)

    def event(self, data: bytes) -> None:
        try:
            if data == b"[DONE]":
                self._meter.complete = True
            elif data:
                self._meter.event(data)
        except BAD_DATA as error:
            self.problem = self.problem or str(error)
