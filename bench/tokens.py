"""Measures the token estimator against real tokenizers: tokens.py [--fit] FOLDER...

It needs `pip install ctok tiktoken numpy`. Samples are the Markdown, source, JSON and gettext
files under the folders. Half of the files, by a hash of their names, are held out: `--fit`
rewrites data/tokens.json from the others, and the errors are measured on those held out.
"""

import gettext
import json
import sys
from collections import defaultdict
from pathlib import Path
from random import Random
from zlib import crc32

import ctok
import numpy as np
import tiktoken

from scrimp.core.tokens import features

DATA = Path(__file__).parents[1] / "src/scrimp/data/tokens.json"
SAMPLE_CHARACTERS, SAMPLES = 2000, 120
SUFFIXES = {
    "prose": (".md", ".rst"),
    "code": (".py", ".ts", ".js", ".h", ".sh"),
    "JSON": (".json",),
}
LANGUAGES = {
    "CJK": ("zh_CN", "zh_TW", "ja", "ko"),
    "other languages": ("de", "fr", "es", "ru", "uk", "hi", "th"),
}
O200K = tiktoken.get_encoding("o200k_base")
COUNTERS = {
    "claude-3": lambda text: ctok.token_count(text, "3.0") - 7,  # less the message's frame
    "claude-4.7": lambda text: ctok.token_count(text, "4.8") - 6,
    "o200k": lambda text: len(O200K.encode_ordinary(text)),
}


def kind_of(path):
    if path.suffix == ".mo" and not path.name.startswith("iso"):
        return next((k for k, names in LANGUAGES.items() if path.parts[-3] in names), None)
    return next((kind for kind, ends in SUFFIXES.items() if path.suffix in ends), None)


def text_of(path):
    if path.suffix != ".mo":
        return path.read_text("utf-8")
    with path.open("rb") as file:
        return "\n".join(gettext.GNUTranslations(file)._catalog.values())


def samples(folders):
    """By kind, and by whether they are held out. A file gives at most one."""
    rng, found, seen = Random(0), defaultdict(list), set()
    paths = sorted(path for folder in folders for path in Path(folder).rglob("*") if kind_of(path))
    rng.shuffle(paths)
    for path in paths:
        key = kind_of(path), bool(crc32("/".join(path.parts[-2:]).encode()) & 1)
        if len(found[key]) < SAMPLES:
            try:
                text = text_of(path)
            except OSError, ValueError, IndexError:
                continue
            if len(text) >= SAMPLE_CHARACTERS and text not in seen:
                seen.add(text)
                start = rng.randint(0, len(text) - SAMPLE_CHARACTERS)
                found[key].append(text[start : start + SAMPLE_CHARACTERS])
    return found


def json_size(text):
    return len(json.dumps(text, ensure_ascii=False).encode())


def fit(family, found):
    """Least squares of the relative error, with no negative weight."""
    count = COUNTERS[family["name"]]
    rows = [(k, t, count(t)) for (k, held), texts in found.items() if not held for t in texts]
    table = np.array([[n / tokens for n in features(t).values()] for _, t, tokens in rows])
    used = np.ones(table.shape[1], bool)
    while (weights := np.linalg.lstsq(table * used, np.ones(len(rows)))[0]).min() < -1e-9:
        used[weights.argmin()] = False
    family["weights"] = dict(zip(features(""), abs(weights).round(3).tolist(), strict=True))
    ratios = [tokens / json_size(text) for kind, text, tokens in rows if kind in SUFFIXES]
    family["bytes_per_token"] = round(1 / np.median(ratios).item(), 2)


def errors(family, texts):
    true = np.array([COUNTERS[family["name"]](text) for text in texts])
    for guess in (
        lambda text: sum(family["weights"][name] * n for name, n in features(text).items()),
        lambda text: json_size(text) / family["bytes_per_token"],
        lambda text: len(text) / 4,
    ):
        off = abs(np.array([guess(text) for text in texts]) / true - 1)
        yield f"{np.median(off):.0%} / {np.percentile(off, 90):.0%}"


def main(arguments):
    found = samples([folder for folder in arguments if folder != "--fit"])
    families = json.loads(DATA.read_text())
    if "--fit" in arguments:
        for family in families:
            fit(family, found)
        DATA.write_text(json.dumps(families, indent=2) + "\n")
    print("| Family | Text | Samples | From text | From size | Characters / 4 |")
    for family in families:
        for kind in (*SUFFIXES, *LANGUAGES):
            texts = found[kind, True]
            print(
                "|",
                " | ".join([family["name"], kind, str(len(texts)), *errors(family, texts)]),
                "|",
            )


if __name__ == "__main__":
    main(sys.argv[1:])
