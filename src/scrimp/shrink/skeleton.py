"""Source code without its bodies. Only whole lines go, so each line that stays is exact."""

import re
from collections.abc import Callable, Iterator
from io import StringIO
from itertools import groupby
from typing import TYPE_CHECKING

from scrimp.core.formats import plural
from scrimp.shrink.languages import Language, language_of, languages

if TYPE_CHECKING:
    from scrimp.shrink.bodies import Cut

MAX_CHARACTERS = 2_000_000

#: `skeleton`, or something that runs it where a crash does no harm.
Skeleton = Callable[[str, str, bool, bool], str]

#: A mark takes more tokens than code of its length, so a cut must beat it by this many characters.
_MARGIN = 12
_GUTTER = r" {0,9}+([0-9]{1,9}+)(?:[\t→]|(?=\r?$))"
_NUMBER = re.compile(_GUTTER, re.M).match
_LATER_NUMBERS = re.compile(r"\n" + _GUTTER, re.M).findall


def skeleton(
    text: str, path_or_language: str, docstrings: bool = False, class_attrs: bool = True
) -> str:
    """`text` itself if its language is unknown, it is too large, or there is nothing to cut."""
    if len(text) > MAX_CHARACTERS or not (language := language_of(path_or_language)):
        return text
    from scrimp.shrink.bodies import find_cuts

    lines = _lines(text)
    pieces: list[str] = []
    done = 0
    for offset, code, gutter in _listings(text, lines):
        source = (text if code is lines else "".join(code)).encode(errors="replace")
        for cut in _merged(find_cuts(source, language, docstrings, class_attrs), code):
            mark = _mark(cut, code, languages()[language])
            if len(mark) + _MARGIN < sum(map(len, code[cut.start : cut.stop])):
                pieces += [*lines[done : offset + cut.start], gutter, mark]
                done = offset + cut.stop
    return "".join(pieces + lines[done:])


def numbered(text: str) -> str:
    """With a number and a tab before each line."""
    return "".join(f"{number}\t{line}" for number, line in enumerate(_lines(text), 1))


def _lines(text: str) -> list[str]:
    return StringIO(text, newline="\n").readlines()


def _listings(text: str, lines: list[str]) -> Iterator[tuple[int, list[str], str]]:
    """Each stretch of code: where it starts, its lines without numbers, and a blank number."""
    if not _NUMBER(text) and len(_LATER_NUMBERS(text)) * 2 <= len(lines):
        yield 0, lines, ""
        return
    listed = ((row, found) for row, found in enumerate(map(_NUMBER, lines)) if found)
    # Lines are consecutive while their numbers and their places rise together.
    for _, group in groupby(enumerate(listed), lambda x: (x[1][0] - x[0], int(x[1][1][1]) - x[0])):
        run = [pair for _, pair in group]
        if len(run) > 1:
            number = run[0][1][0]
            gutter = " " * len(number) if number.endswith("→") else "\t"
            yield run[0][0], [lines[row][found.end() :] for row, found in run], gutter


def _merged(cuts: list[Cut], lines: list[str]) -> list[Cut]:
    """Cuts that overlap, or have only blank lines between them, become one."""
    merged = cuts[:1]
    for cut in cuts:
        last = merged[-1]
        if cut.start > last.stop and not all(map(str.isspace, lines[last.stop : cut.start])):
            merged.append(cut)
        elif cut.stop > last.stop:
            last.stop, last.code = cut.stop, cut.code if last.code is None else last.code
    return merged


def _mark(cut: Cut, lines: list[str], language: Language) -> str:
    model = lines[cut.start if cut.code is None else cut.code]
    indent = model[: len(model) - len(model.lstrip(" \t"))]
    placeholder = "" if cut.code is None else language.placeholder
    last = lines[cut.stop - 1]
    ending = last[len(last.rstrip("\r\n")) :]
    count = plural(cut.stop - cut.start, "line")
    return f"{indent}{placeholder}{language.comment} [scrimp: {count}]{ending}"
