"""Text that reaches one agent twice, found by the runs of words that two places share."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from scrimp.audit.discovery import is_within
from scrimp.audit.documents import Document, blanked
from scrimp.audit.loading import Loaded

RUN = 6  # words in a row that must agree
MAX_GAP = 6  # words that may differ between two such runs
LEAST_WORDS = 25
LEAST_SHARE = 0.8  # of a passage's words
NEAR = 300  # characters
MAX_CHARACTERS = 1_000_000  # of one file that are compared

#: An address is one word. Scripts that are written without spaces count two characters as one.
_WORD = re.compile(r"https?://[^\s)>]+|[\u3040-\u9fff]{1,2}|[^\W_\u3040-\u9fff]+")
_TAG = re.compile(r"</?[a-z]+(?: [^<>\n]{0,500})?/?>")

_Seen = dict[int, list[tuple[Loaded, int]]]
#: Where each shared run starts among the words, and the file and offset that had it first.
_Hits = list[tuple[int, Loaded, int]]


class Repeat(NamedTuple):
    entry: Loaded
    start: int
    end: int
    first: Loaded
    first_start: int


def repeats(loaded: list[Loaded]) -> Iterator[Repeat]:
    """Two scoped files may never meet, so each is compared only with those that are sure to."""
    seen: _Seen = {}
    rules = [e for e in loaded if e.item.kind in ("instructions", "import")]
    for entry in sorted(rules, key=lambda each: each.item.loading != "always"):
        if entry.document and entry.item.loading in ("always", "subtree", "glob"):
            yield from _repeats_in(entry, entry.document, seen)


def _repeats_in(entry: Loaded, document: Document, seen: _Seen) -> Iterator[Repeat]:
    text = blanked(entry.text[:MAX_CHARACTERS], [(0, document.body_start)])
    text = blanked(text, [tag.span() for tag in _TAG.finditer(text)])
    outside_code = blanked(text, document.fences)
    found = list(_WORD.finditer(text))
    words = [word[0].lower() for word in found]
    passages: list[_Hits] = []
    for place in range(len(words) - RUN + 1):
        offset = found[place].start()
        earlier = seen.setdefault(hash(tuple(words[place : place + RUN])), [])
        first = next((each for each in earlier if _accompanies(each[0], entry)), None)
        if first is None:
            earlier[:] = [*earlier[-8:], (entry, offset)]
        # Examples in one file repeat each other on purpose.
        elif first[0] is not entry or outside_code[offset] != " ":
            if not passages or place - passages[-1][-1][0] > RUN + MAX_GAP:
                passages.append([])
            passages[-1].append((place, *first))
    for hits in map(_from_its_source, passages):
        begin, end = hits[0][0], hits[-1][0] + RUN
        shared = len({place + step for place, _, _ in hits for step in range(RUN)})
        if shared >= max(LEAST_WORDS, LEAST_SHARE * (end - begin)):
            yield Repeat(entry, found[begin].start(), found[end - 1].end(), *hits[0][1:])


def _from_its_source(hits: _Hits) -> _Hits:
    """Drops a stray phrase at its start that comes from somewhere else."""
    for index, (one, later) in enumerate(zip(hits, hits[RUN:], strict=False)):
        if one[1] is later[1] and 0 < later[2] - one[2] < NEAR:
            return hits[index:]
    return hits


def _accompanies(first: Loaded, second: Loaded) -> bool:
    nested = first.item.loading == second.item.loading == "subtree"
    always = first.item.loading == "always"
    return first is second or always or (nested and is_within(second.folder, first.folder))
