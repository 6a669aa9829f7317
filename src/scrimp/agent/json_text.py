"""Adds to and removes from JSON text, and leaves every other character as it was.

Removing what was added gives back the same text, except for the space inside a container that was
empty, which `source` and `replace` can restore.
"""

import json
import re
from typing import Any, NamedTuple

from scrimp.core.jsonish import STRING_OR_COMMENT

#: Keys and indexes, from the top.
Place = tuple[str | int, ...]

_BETWEEN = re.compile(r"[ \t\r\n,:]*")
_INDENT = re.compile(r"[ \t]*")
_SPACE = " \t\r\n"
_DECODER = json.JSONDecoder()


class Span(NamedTuple):
    key: str | int
    start: int  # of the key, if it has one
    value: int
    end: int


class JsonText:
    """Raises ValueError or RecursionError for text that is not JSON."""

    def __init__(self, text: str, comments: bool) -> None:
        self._comments = comments
        self._set(text)

    def get(self, place: Place) -> Any:
        """None if there is no such place."""
        value = self._value
        for key in place:
            if isinstance(value, list) and isinstance(key, int):
                value = value[key]
            else:
                value = value.get(key) if isinstance(value, dict) else None
        return value

    def source(self, place: Place) -> str:
        span = self._span(place)
        return self.text[span.value : span.end]

    def is_bare(self, place: Place) -> bool:
        """An empty object or list, without even a comment."""
        return self.get(place) in ({}, []) and not self.source(place)[1:-1].strip()

    def replace(self, place: Place, source: str) -> None:
        span = self._span(place)
        self._set(self.text[: span.value] + source + self.text[span.end :])

    def add(self, place: Place, key: str | None, value: object) -> None:
        """As the last member of an object, or of a list when `key` is None."""
        text, span = self.text, self._span(place)
        members = self._members(span)
        at = len(text[: span.end - 1].rstrip(_SPACE))
        label = "" if key is None else f"{json.dumps(key)}: "
        spread = "\n" in text[span.value : span.end]
        if not spread and (members or ("\n" not in text.strip() and self._value)):
            new = label + json.dumps(value)
        else:
            unit, newline = self._unit(), "\r\n" if "\r\n" in text else "\n"
            outer = self._indent(span.start)
            inner = self._indent(members[-1].start) if members else outer + unit
            new = f"\n{label}{json.dumps(value, indent=unit)}".replace("\n", newline + inner)
            new += newline + outer if not spread and self.is_bare(place) else ""
        last = members[-1].end if members else at
        self._set(text[:last] + "," * bool(members) + text[last:at] + new + text[at:])

    def remove(self, place: Place) -> None:
        text, span = self.text, self._span(place)
        members = self._members(self._span(place[:-1]))
        index, start = members.index(span), len(text[: span.start].rstrip(_SPACE))
        rest = text[span.end :]
        if self._ends_line_comment(start) and rest.lstrip(", \t")[0] not in "\r\n":
            start = span.start  # What follows must not join the line of a comment.
        if span != members[-1]:
            comma = self._plain.index(",", span.end)
            self._set(text[:start] + text[span.end : comma] + text[comma + 1 :])
        elif index:
            comma = self._plain.index(",", members[index - 1].end)
            self._set(text[:comma] + text[comma + 1 : start] + rest)
        else:
            self._set(text[:start] + rest)

    def _ends_line_comment(self, at: int) -> bool:
        found = re.finditer(STRING_OR_COMMENT, self.text[:at])
        return any(each.end() == at and each[0].startswith("//") for each in found)

    def _set(self, text: str) -> None:
        # The same text with spaces for comments and a byte order mark, so that offsets agree.
        plain = re.sub(STRING_OR_COMMENT, _blanked, text) if self._comments else text
        plain = f" {plain[1:]}" if plain.startswith("\ufeff") else plain
        self._value = json.loads(plain)
        self.text, self._plain = text, plain

    def _span(self, place: Place) -> Span:
        start = self._next(0)
        span = Span("", start, start, len(self._plain.rstrip(_SPACE)))
        for key in place:  # Of two equal keys, the last counts.
            span = [member for member in self._members(span) if member.key == key][-1]
        return span

    def _members(self, container: Span) -> list[Span]:
        members: list[Span] = []
        at = self._next(container.value + 1)
        while at < container.end - 1:
            key, value = len(members), at
            if self._plain[container.value] == "{":
                key, end = _DECODER.raw_decode(self._plain, at)
                value = self._next(end)
            members.append(Span(key, at, value, _DECODER.raw_decode(self._plain, value)[1]))
            at = self._next(members[-1].end)
        return members

    def _next(self, at: int) -> int:
        return found.end() if (found := _BETWEEN.match(self._plain, at)) else at

    def _indent(self, at: int) -> str:
        return (
            found[0]
            if (found := _INDENT.match(self.text, self.text.rfind("\n", 0, at) + 1))
            else ""
        )

    def _unit(self) -> str:
        first = self._members(self._span(()))[:1]
        return (first and self._indent(first[0].start)) or "  "


def _blanked(found: re.Match[str]) -> str:
    return found[1] or re.sub(r"[^\n]", " ", found[0])
