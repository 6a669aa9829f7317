"""The names in some text, which are what a reader most often goes back to it for."""

import re
from collections import Counter
from collections.abc import Iterable

_WORDS = re.compile(r"[\w-]{3,}\.[a-z]{1,4}\b|[A-Za-z]\w{9,63}\b", re.A)
_COMPOUND = re.compile(r"[a-z][A-Z]|[_.]").search


def names(text: str) -> list[str]:
    """File names, and identifiers made of several words, with repeats."""
    # The pattern is tried at every letter, so sparing it the short words is several times faster.
    return _WORDS.findall(" ".join([w for w in text.split() if len(w) > 9 or "." in w]))


def compound_names(text: str) -> list[str]:
    """Those that no dictionary has."""
    return list(filter(_COMPOUND, names(text)))


def outline(texts: Iterable[str], known: set[str], most_bytes: int) -> str:
    """Those not `known` already. If not all fit, the frequent and the late ones do."""
    weights = Counter[str]()
    for position, text in enumerate(texts, 1):
        for name, count in Counter(names(text)).items():
            weights[name] += position * min(count, 3)
    chosen, size = set(), 0
    for name, _ in weights.most_common():
        if name not in known and _COMPOUND(name):
            if (size := size + len(name) + 1) > most_bytes:
                break
            chosen.add(name)
    return " ".join(name for name in weights if name in chosen)
