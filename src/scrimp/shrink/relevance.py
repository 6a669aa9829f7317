"""Which files a request is about, by BM25 over split identifiers or by meaning."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple


class File(NamedTuple):
    path: str
    text: str


#: Given a request and some files, the positions of those that are relevant to it.
Ranker = Callable[[str, Sequence[File]], set[int]]

#: In units of a word that only one file uses, and uses often.
_ENOUGH = 1.0
_SHARE_OF_BEST = 0.5
_WHOLE_NAME_WEIGHT = 4
_PATH_WEIGHT = 1.0
_K1, _B = 1.2, 0.5

_CLOSE_ENOUGH = 0.4
_SHARE_OF_CLOSEST = 0.85
_MOST_PASSAGES = 64  # in a request
_PASSAGE_NAMES = 60

_NAMES = re.compile(r"\w{3,80}").findall
_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+").findall
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|e|s)$")
#: Words of any request, whatever it is about.
_COMMON = """about add after all also and any anything are around back been before best better bug
but can change check clean code could does each else error every explain file find fix for from
function get give good has have help here how idea improve into issue its just know like look make
may module more most need new not now one only other our out over please problem project refactor
review see should show some source suggest sure tell test than thank that the their them then there
these they thing think this those through together use want was way well were what when where which
while who why will with work would write wrong you your"""


def lexical(request: str, files: Sequence[File]) -> set[int]:
    if not (asked := _terms(request).keys() - _terms(_COMMON).keys()):
        return set()
    counts = [_terms(file.text) for file in files]
    paths = [_terms(base_name(file.path).partition(".")[0]) for file in files]
    sizes = [count.total() for count in counts]
    usual = sum(sizes) / len(files) or 1
    scores = [0.0] * len(files)
    holders: dict[str, list[int]] = {}
    for place, (count, path) in enumerate(zip(counts, paths, strict=True)):
        for term in asked & (count.keys() | path.keys()):
            holders.setdefault(term, []).append(place)
    for term, places in sorted(holders.items()):
        weight = _rarity(len(places), len(files)) / _rarity(1, len(files))
        weight *= _WHOLE_NAME_WEIGHT if term[0] == "=" else 1
        for place in places:
            uses = counts[place][term]
            saturation = uses / (uses + _K1 * (1 - _B + _B * sizes[place] / usual))
            scores[place] += weight * saturation + _PATH_WEIGHT * (term in paths[place])
    # A long request shares more words with any file by chance.
    return _leaders(scores, max(_ENOUGH, math.sqrt(len(asked)) / 2), _SHARE_OF_BEST)


def by_meaning(similarity: Callable[[str, str], float]) -> Ranker:
    """`similarity` is a cosine of embeddings. A file is as close as its closest passage."""

    def rank(request: str, files: Sequence[File]) -> set[int]:
        each = _MOST_PASSAGES // len(files)
        if not each or not request.strip():
            return set()
        scores = [
            max(similarity(request.strip(), passage) for passage in _passages(file, each))
            for file in files
        ]
        return _leaders(scores, _CLOSE_ENOUGH, _SHARE_OF_CLOSEST)

    return rank


def _passages(file: File, most: int) -> list[str]:
    """Its names as plain words, each once, since the model was trained on prose."""
    names = dict.fromkeys(_NAMES(file.text))
    words = [" ".join(_PARTS(name)) for name in names]
    step = max(_PASSAGE_NAMES, math.ceil(len(words) / most))
    title = " ".join(_PARTS(base_name(file.path).partition(".")[0]))
    starts = range(0, len(words) or 1, step)
    return [" ".join([title, *words[start : start + _PASSAGE_NAMES]]) for start in starts]


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _leaders(scores: Sequence[float], enough: float, share: float) -> set[int]:
    """If the best score is `enough`, the positions of those within `share` of it."""
    best = max(scores)
    return {place for place, score in enumerate(scores) if best >= enough and score >= best * share}


def _rarity(holders: int, files: int) -> float:
    return math.log(1 + (files - holders + 0.5) / (holders + 0.5))


@lru_cache(maxsize=64)
def _terms(text: str) -> Counter[str]:
    terms = Counter[str]()
    for name, count in Counter(_NAMES(text)).items():
        for term in _split(name):
            terms[term] += count
    return terms


@lru_cache(maxsize=50_000)
def _split(name: str) -> tuple[str, ...]:
    """Its words, and after `=` the whole of a name that has several."""
    parts = [part.lower() for part in _PARTS(name)]
    words = tuple(_ENDING.sub("", part) for part in parts if len(part) > 2)
    return (*words, "=" + "".join(parts)) if len(parts) > 1 else words
