"""The lines of files that a hook's event is about to put in the context."""

import os
import re
from collections import deque
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from scrimp.shrink.redaction import Redactor

MAX_BYTES = 2_000_000  # Agents cut a longer read well before this.
MAX_ATTACHED = 100

_LEAD_LINES = 200  # enough to reach the first line of a private key from its last
_MENTION = r'(?<!\S)@(?:"([^"\n]+)"|(\S+)\b)'
_PLACE = r"([^#]*)(?:#L(\d{1,9})(?:-(\d{1,9}))?)?"


class Excerpt(NamedTuple):
    path: str
    start: int = 0  # lines that come before it
    stop: int | None = None

    def secrets(self, redactor: Redactor) -> list[str]:
        """Their kinds. It may take earlier lines to show that one is a secret."""
        lead, text = b"", bytearray()
        if os.path.isfile(self.path):
            with suppress(OSError), open(self.path, "rb") as file:
                lines = islice(iter(lambda: file.readline(MAX_BYTES), b""), self.stop)
                lead = b"".join(deque(islice(lines, self.start), _LEAD_LINES))[-MAX_BYTES:]
                while len(text) < MAX_BYTES and (line := next(lines, b"")):
                    text += line
        return [found.kind for found in redactor.find(lead + text) if found.end > len(lead)]


def to_read(event: dict[str, Any]) -> Excerpt | None:
    """None unless the event is a call that reads a file."""
    tool, given = event.get("tool_name"), event.get("tool_input")
    if tool not in ("Read", "read_file") or not isinstance(given, dict):
        return None
    path = _located(event, str(given.get("file_path")))
    if tool == "read_file":
        return _lines(path, given.get("start_line"), given.get("end_line"))
    whole, count = _lines(path, given.get("offset"), None), _number(given.get("limit"))
    return whole._replace(stop=whole.start + count) if count else whole


def attached(event: dict[str, Any]) -> list[Excerpt]:
    """What Claude Code makes of `@file`, `@"a file"` and `@file#L3-9` in a prompt."""
    found = []
    for quoted, bare in dict.fromkeys(re.findall(_MENTION, str(event.get("prompt", "")))):
        if place := re.match(_PLACE, quoted or bare):
            name, first, last = place.groups()
            found.append(_lines(_located(event, name), first, last or first))
    return list(islice((each for each in found if os.path.isfile(each.path)), MAX_ATTACHED))


def _located(event: dict[str, Any], name: str) -> str:
    with suppress(ValueError):  # It is no user's name.
        name = os.path.expanduser(name)
    return os.path.join(str(event.get("cwd", "")), name)


def _lines(path: str, first: object, last: object) -> Excerpt:
    start, stop = max(_number(first) - 1, 0), _number(last)
    return Excerpt(path, start, stop if stop > start else None)


def _number(given: object) -> int:
    """0 for anything but a line's number, which a model may write as text."""
    text = str(given)
    return int(text) if text.isdecimal() and len(text) < 10 else 0
