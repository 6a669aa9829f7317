"""Finds, adds and changes the cache markers of an Anthropic request."""

import re
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Raw, Struct

from scrimp.wire.document import Document, Fields, as_fields, as_list, raw, starts_with

#: The tools and the system prompt. A message's place is its index.
PREAMBLE = -1

_KEY = "cache_control"
_QUOTED_KEY = b'"cache_control"'
#: The types of content that take a marker. On any other, a marker may get the request refused.
_MARKABLE = re.compile(
    rb'"(text|image|document|search_result|container_upload|compaction|\w*tool_(use|result))"'
).fullmatch
_UNTIL_NEXT_TURN = b'"next_user_message"'
_RUNS = ("tool_use", "tool_result")
_EMPTY = (b'""', b"null", b"[]", b"")
_MAX_DEPTH = 8  # The API has three: a message's content, a tool result's, and a search result's.

_Marker = dict[str, Any]
#: Given a marker, returns what replaces it, or None to remove it.
_Change = Callable[[_Marker], _Marker | None]


class _Typed(Struct, gc=False):
    type: str = ""


class _Types(Struct, gc=False):
    content: list[_Typed] | str = ""


_TYPES = msgspec.json.Decoder(_Types)
_MARKER = msgspec.json.Decoder(dict[str, Any] | None)


class MarkedRequest:
    """Raises one of `BAD_DATA` wherever the body is not shaped as the API wants."""

    def __init__(self, body: bytes) -> None:
        self.document = Document(body, "messages")
        self.messages = self.document.items
        counts = {n: bytes(v).count(_QUOTED_KEY) for n, v in self.document.fields.items()}
        self._marked_fields = {name for name, count in counts.items() if count}
        self._marked = self._find_marked(sum(counts.values()))

    def preamble(self) -> list[Raw]:
        fields = self.document.fields
        return [fields[name] for name in ("tools", "system") if name in fields]

    def markers(self) -> list[tuple[int, bool]]:
        """The place of each, and whether its lifetime is the long one."""
        found: list[tuple[int, bool]] = []

        def note(place: int, marker: _Marker) -> _Marker:
            found.append((place, marker.get("ttl") == "1h"))
            return marker

        self._change(note)
        return found

    def lengthen(self, through: int) -> None:
        self._change(lambda place, m: m | {"ttl": "1h"} if place <= through else m)

    def drop_first(self) -> None:
        first = iter([True])
        self._change(lambda _, marker: None if next(first, False) else marker)

    def mark(self, place: int, long: bool) -> bool:
        """Mark the last block at `place` that can take a marker. Returns whether there was one.

        A system message may be empty, or last one turn only. The message before it then serves.
        """
        marker = raw({"type": "ephemeral", "ttl": "1h"} if long else {"type": "ephemeral"})
        if place == PREAMBLE:
            self._marked_fields |= {"system", "tools"}
            return any(_mark(self.document.fields, name, marker) for name in ("system", "tools"))
        message = as_fields(self.messages[place])
        lasts = bytes(message.get("clear_at", b"")) != _UNTIL_NEXT_TURN
        if lasts and _mark(message, "content", marker):
            self.messages[place] = raw(message)
            self._marked = sorted({*self._marked, place})
            return True
        is_system = bytes(message.get("role", b"")) == b'"system"'
        has_room = place > 0 and place - 1 not in self._marked
        return is_system and has_room and self.mark(place - 1, long)

    def positions_after(self, place: int) -> int:
        """A run of calls, or of results, is one position."""
        contents = [_TYPES.decode(message).content for message in self.messages[place + 1 :]]
        types = [b.type for c in contents for b in (c if isinstance(c, list) else [_Typed()])]
        return sum(1 if kind in _RUNS else len(list(run)) for kind, run in groupby(types))

    def body(self) -> bytes:
        return self.document.body(messages=self.messages)

    def _find_marked(self, elsewhere: int) -> list[int]:
        """The messages that mention a marker. They are near the end, so the search stops early."""
        left = self.document.source.count(_QUOTED_KEY) - (_KEY in self.document.fields) - elsewhere
        marked = []
        for index in reversed(range(len(self.messages))):
            if left <= 0:
                break
            if count := bytes(self.messages[index]).count(_QUOTED_KEY):
                marked.append(index)
                left -= count
        return marked[::-1]

    def _change(self, change: Callable[[int, _Marker], _Marker | None]) -> None:
        """Visit every marker in the order in which the provider reads them."""
        fields = self.document.fields
        for name in ("tools", "system"):
            if name in self._marked_fields:
                _change_in(fields, name, partial(change, PREAMBLE))
        for index in self._marked:
            message = as_fields(self.messages[index])
            if _change_in(message, "content", partial(change, index)):
                self.messages[index] = raw(message)
        _change_own(fields, partial(change, len(self.messages) - 1))


def _change_in(holder: Fields, name: str, change: _Change, depth: int = 0) -> bool:
    """The markers on the blocks of `holder[name]`, and inside those. Says whether any changed."""
    value = holder.get(name)
    if value is None or not starts_with(value, b"[") or _QUOTED_KEY not in bytes(value):
        return False
    if depth == _MAX_DEPTH:
        raise ValueError(f"its content is nested more than {_MAX_DEPTH} deep")
    blocks, changed = as_list(value), False
    for index, block in enumerate(blocks):
        if _QUOTED_KEY in bytes(block):
            fields = as_fields(block)
            if _change_in(fields, "content", change, depth + 1) | _change_own(fields, change):
                blocks[index], changed = raw(fields), True
    if changed:
        holder[name] = raw(blocks)
    return changed


def _change_own(fields: Fields, change: _Change) -> bool:
    marker = _MARKER.decode(fields.get(_KEY, b"null"))
    if not marker or (changed := change(marker)) == marker:
        return False
    if changed is None:
        del fields[_KEY]
    else:
        fields[_KEY] = raw(changed)
    return True


def _mark(holder: Fields, name: str, marker: Raw) -> bool:
    value = holder.get(name, Raw())
    if bytes(memoryview(value)[:5]) in _EMPTY:
        return False
    # The API reads a string as one text block.
    blocks = [raw({"type": "text", "text": value})] if starts_with(value, b'"') else as_list(value)
    for index in reversed(range(len(blocks))):
        block = as_fields(blocks[index])
        if (
            (name == "tools" or _MARKABLE(bytes(block.get("type", b'"text"'))))
            and bytes(block.get("text", b"-")).strip(b'" ') != b""
            and bytes(block.get("defer_loading", b"")) != b"true"
        ):
            blocks[index] = raw(block | {_KEY: marker})
            holder[name] = raw(blocks)
            return True
    return False
