"""Edits a JSON body while every value that is not edited keeps its exact bytes."""

import re
from typing import Any

import msgspec
from msgspec import Raw

#: A JSON object whose values have not been decoded.
Fields = dict[str, Raw]

encode = msgspec.json.Encoder().encode
as_fields = msgspec.json.Decoder(Fields).decode
as_list = msgspec.json.Decoder(list[Raw]).decode

_ESCAPES = re.compile(rb"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u([dD][89a-fA-F]\w\w)")
_STAND_IN = b"~scrimp~half~"
_STAND_INS = re.compile(_STAND_IN + rb"(\w{4})")


class Document:
    """Node cuts strings mid-emoji and msgspec refuses the result, so halves travel in disguise."""

    def __init__(self, body: bytes) -> None:
        self._disguised = False
        try:
            self.fields = as_fields(body)
        except msgspec.DecodeError:
            if _STAND_IN in body:
                raise
            body = _ESCAPES.sub(lambda found: _STAND_IN + found[1] if found[1] else found[0], body)
            self.fields, self._disguised = as_fields(body), True
        self.source = body

    def body(self, **changes: Any) -> bytes:
        body = encode(self.fields | changes)
        return _STAND_INS.sub(rb"\\u\1", body) if self._disguised else body


def raw(value: Any) -> Raw:
    return Raw(encode(value))


def starts_with(value: Raw, character: bytes) -> bool:
    return memoryview(value)[:1] == character
