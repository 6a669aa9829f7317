"""Content as every API writes it: one string, or a list of parts of which some have a `text`."""

import msgspec
from msgspec import Raw, Struct

from scrimp.core.jsonish import BAD_DATA
from scrimp.core.subjects import MEDIA_SIZE
from scrimp.wire.document import as_fields, as_list, raw, starts_with


class _Part(Struct, gc=False):
    text: str | None = None


class Said(Struct, frozen=True, gc=False):
    place: int
    part: int
    text: str
    by_user: bool


_CONTENT = msgspec.json.Decoder(list[_Part] | str | None)


def texts_of(content: Raw) -> list[str | None]:
    """One for each part, and None where it is not text."""
    parts = _CONTENT.decode(content) if content else None
    return [part.text for part in parts] if isinstance(parts, list) else [parts or ""]


def said_in(message: Raw, place: int) -> list[Said]:
    """The system prompt may be bare content."""
    try:
        fields = as_fields(message) if starts_with(message, b"{") else {"content": message}
        texts = texts_of(fields.get("content") or fields.get("parts") or Raw())
    except BAD_DATA:
        return []
    by_user = bytes(fields.get("role", b'"user"')) == b'"user"'
    return [Said(place, part, text, by_user) for part, text in enumerate(texts) if text]


def with_text(content: Raw, index: int, text: str) -> Raw:
    if not starts_with(content, b"["):
        return raw(text)
    parts = as_list(content)
    parts[index] = raw(as_fields(parts[index]) | {"text": raw(text)})
    return raw(parts)


def longest_text(content: Raw) -> tuple[str, int]:
    """And the size of all the rest."""
    texts = texts_of(content)
    text = "" if (longest := _longest(texts)) is None else texts[longest] or ""
    return text, sum(MEDIA_SIZE if each is None else len(each) for each in texts) - len(text)


def with_longest(content: Raw, text: str) -> Raw:
    if (longest := _longest(texts_of(content))) is None:
        return raw([*as_list(content), {"type": "text", "text": text}])
    return with_text(content, longest, text)


def _longest(texts: list[str | None]) -> int | None:
    sizes = {index: len(text) for index, text in enumerate(texts) if text is not None}
    return max(sizes, key=sizes.__getitem__, default=None)
