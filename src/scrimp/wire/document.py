"""Edits a JSON body while every value that is not edited keeps its exact bytes."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import astuple

#: A JSON object whose values have not been decoded.
Fields = dict[str, Raw]

encode = msgspec.json.Encoder().encode
as_fields = msgspec.json.Decoder(Fields).decode
as_list = msgspec.json.Decoder(list[Raw]).decode

_ESCAPES = re.compile(rb"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u([dD][89a-fA-F]\w\w)")
_STAND_IN = b"~scrimp~half~"
_STAND_INS = re.compile(_STAND_IN + rb"(\w{4})")
_shapes: dict[str, tuple[str, ...]] = {}


class Document:
    """Node cuts strings mid-emoji and msgspec refuses the result, so halves travel in disguise."""

    def __init__(self, body: bytes, listed: str = "") -> None:
        """`items` gets the elements of the field that `listed` names, in place of `fields`."""
        self._disguised = False
        try:
            self.fields, self.items = _split(body, listed)
        except msgspec.DecodeError:
            if _STAND_IN in body:
                raise
            body = _ESCAPES.sub(lambda found: _STAND_IN + found[1] if found[1] else found[0], body)
            (self.fields, self.items), self._disguised = _split(body, listed), True
        self.source = body

    def body(self, **changes: Any) -> bytes:
        body = encode(self.fields | changes)
        return _STAND_INS.sub(rb"\\u\1", body) if self._disguised else body


def _split(body: bytes, listed: str) -> tuple[Fields, list[Raw]]:
    """A client's requests all have the same fields, so once those are known one pass is enough."""
    if names := _shapes.get(listed):
        with suppress(msgspec.ValidationError):
            values = zip(names, astuple(_shaped(names, listed).decode(body)), strict=True)
            fields = {name: value for name, value in values if value is not msgspec.UNSET}
            items = fields.get(listed, [])
            return fields | ({listed: Raw(b"[]")} if listed in fields else {}), items
    fields = as_fields(body)
    if listed not in fields:
        return fields, []
    items = as_list(fields[listed])
    if len(fields) < 100 and all(name.isidentifier() for name in fields):
        _shapes[listed] = tuple(fields)
    return fields | {listed: Raw(b"[]")}, items


@lru_cache(maxsize=32)
def _shaped(names: tuple[str, ...], listed: str) -> msgspec.json.Decoder[Any]:
    fields = [
        (
            f"field{n}",
            list[Raw] if name == listed else Raw,
            msgspec.field(default=msgspec.UNSET, name=name),
        )
        for n, name in enumerate(names)
    ]
    return msgspec.json.Decoder(msgspec.defstruct("Shape", fields, forbid_unknown_fields=True))


def raw(value: Any) -> Raw:
    return Raw(encode(value))


def starts_with(value: Raw, character: bytes) -> bool:
    return memoryview(value)[:1] == character
