"""Token counts estimated offline, for when no provider reports them. See docs/tokens.md."""

import re
import string
from functools import cache, lru_cache

import msgspec
from msgspec import Struct

from scrimp import data


class Family(Struct):
    name: str
    models: str  # a regular expression; the first family that matches is the model's
    bytes_per_token: float
    weights: dict[str, float]  # tokens for each thing that `features` counts


#: A byte's class. A character outside ASCII goes by the first byte of its UTF-8.
_CLASSES = {
    "a": string.ascii_lowercase.encode(),
    "A": string.ascii_uppercase.encode(),
    "0": string.digits.encode(),
    ".": string.punctuation.encode(),
    " ": b" \t",
    "n": b"\n",
    "l": bytes(range(0xC2, 0xCE)),  # accented Latin
    "c": bytes(range(0xCE, 0xE0)),  # Greek, Cyrillic, Hebrew, Arabic
    "i": b"\xe0\xe1",  # Indic scripts, Thai, Vietnamese
    "k": b"\xe3",  # kana, and CJK punctuation
    "h": bytes(range(0xE4, 0xEA)),  # Han
    "g": bytes(range(0xEA, 0xEE)),  # Hangul
    "s": b"\xe2\xee\xef\xf0\xf1\xf2\xf3\xf4" + bytes([*range(9), *range(14, 32)]),  # symbols
}
_TABLE = bytes(
    ord(next((c for c, each in _CLASSES.items() if byte in each), "_")) for byte in range(256)
)
#: Each feature counts these strings of classes.
_FEATURES = {
    "letters": (b"a",),
    "capitals": (b"A",),
    "words": (b" a", b" A"),
    "joined_words": (b".a", b".A", b"na", b"nA"),
    "humps": (b"aA",),
    "digits": (b"0",),
    "numbers": (b" 0", b".0", b"n0"),
    "digit_joins": (b"a0", b"A0", b"0a", b"0A"),
    "marks": (b".",),
    "mark_runs": (b"a.", b"A.", b"0.", b" .", b"n."),
    "lines": (b"n",),
    "indents": (b"n ",),
    "space_pairs": (b"  ",),
    "latin": (b"l",),
    "cyrillic": (b"c",),
    "indic": (b"i",),
    "kana": (b"k",),
    "han": (b"h",),
    "hangul": (b"g",),
    "symbols": (b"s",),
}


def estimate(size: int, model: str) -> int:
    """Tokens in `size` bytes of a conversation, as JSON, whose text is not at hand."""
    return round(size / family(model).bytes_per_token)


def estimate_text(text: str, model: str) -> int:
    weights = family(model).weights
    tokens = sum(weights[name] * count for name, count in features(text).items())
    return max(round(tokens), bool(text))


def features(text: str) -> dict[str, int]:
    classes = b"n" + text.encode(errors="replace").translate(_TABLE)
    counts = {name: sum(map(classes.count, found)) for name, found in _FEATURES.items()}
    return counts | {"lines": counts["lines"] - 1}


@lru_cache(256)
def family(model: str) -> Family:
    return next(each for each in _families() if re.search(each.models, model.lower()))


@cache
def _families() -> list[Family]:
    return msgspec.json.decode(data.read("tokens.json"), type=list[Family])
