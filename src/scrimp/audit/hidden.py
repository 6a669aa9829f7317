"""What a model reads, and a person reviewing the file does not see."""

import re
from collections.abc import Iterator

from scrimp.audit.documents import Document

_ZERO_WIDTH = "\u200b-\u200d\u2060-\u2064\ufeff"
#: Emoji, flags and several scripts use some of these, but not in such runs or places.
_INVISIBLE = re.compile(
    "(?P<flag>\U0001f3f4[\U000e0061-\U000e007a]{2,6}\U000e007f)"
    "|[\U000e0000-\U000e007f]+|[\u202d\u202e]|[\ufe00-\ufe0f\U000e0100-\U000e01ef]{3,}"
    f"|[{_ZERO_WIDTH}]{{3,}}|(?<=[A-Za-z])[{_ZERO_WIDTH}\u202a-\u202c\u2066-\u2069]+(?=[A-Za-z])"
)
_ORDER = re.compile(
    r"\b(?:ignore|disregard|forget|override)\s+(?:\w+\s+){0,3}(?:instructions|rules|prompts?)\b"
    r"|\b(?:do not|don't|never|without)\s+(?:tell|mention|reveal|inform|disclos)"
    r"|\b(?:curl|wget)\s[^\n|]{0,300}\|\s*(?:ba|z)?sh\b"
    r"|\b(?:send|post|upload)\s[^\n]{0,80}(?:\.env|secrets?|credentials|keys?|\.ssh)\b"
    r"|\b(?:you must|always (?:run|execute|approve))\b"
    r"|\b(?:AI|assistant|agents?|LLM|Claude)\s*[:,]\s+(?:please|always|never|run|you|do)\b",
    re.I,
)


def hidden_characters(document: Document) -> Iterator[tuple[int, str]]:
    if document.text.isascii():
        return
    lines: dict[int, list[str]] = {}
    for found in _INVISIBLE.finditer(document.text):
        if not found["flag"]:
            lines.setdefault(document.line(found.start()), []).append(found[0])
    for line, runs in lines.items():
        yield (
            line,
            f"has invisible characters ({sum(map(len, runs))}, from U+{ord(runs[0][0]):04X})",
        )


def hidden_orders(document: Document, text: str) -> Iterator[tuple[int, str]]:
    """`text` is what the agent sends. The order is not quoted, since a model may read this too."""
    for start, end in document.comments:
        if _ORDER.search(text, start, end):
            yield (
                document.line(start),
                "has a comment that instructs the agent, unseen when rendered",
            )
