"""Decodes JSON as agents really write it."""

import re
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

#: What decoding untrusted JSON, and computing with what it held, can raise.
BAD_DATA = (ValueError, OverflowError, RecursionError)

_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_STRING = r'("(?:[^"\\]|\\.)*+")'
_COMMENTS = re.compile(rf"{_STRING}|//[^\n]*|/\*[\s\S]*?\*/")
_LAST_COMMAS = re.compile(rf"{_STRING}|,(?=\s*[]}}])")


def decode(decoder: msgspec.json.Decoder[T], data: bytes | msgspec.Raw) -> T:
    """Node writes half a surrogate pair when it cuts a string mid-emoji, which msgspec refuses."""
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        raise
    except ValueError:
        text = _SURROGATE.sub(rb"\\ufffd", bytes(data)).decode("utf-8-sig", "replace")
        return decoder.decode(text)


def json_with_comments(text: str) -> dict[str, Any]:
    plain = _LAST_COMMAS.sub(r"\1", _COMMENTS.sub(r"\1", text))
    return msgspec.json.decode(plain.strip() or "{}", type=dict[str, Any])


def problem_of(error: Exception) -> str:
    """One of `BAD_DATA`, for someone who wrote the JSON by hand."""
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8; save it as UTF-8"
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return str(error).replace("`$.", "`").replace("Object contains ", "")[:300]
