"""Replaces runs of lines that the reader has already been shown with a pointer to them."""

import re
from collections.abc import Callable, Iterable
from itertools import takewhile
from operator import eq

MIN_LINES = 3
MIN_BYTES = 200  # A pointer costs less than half of this.
_NUMBER = re.compile(r" *(\d{1,9})[\t→]")
_NUMBERED = re.compile(f"\n{_NUMBER.pattern}")  # Found several times faster than by `^`.


def shared_length(one: Iterable[str], other: Iterable[str]) -> int:
    """For how many items they start alike."""
    return sum(takewhile(bool, map(eq, one, other, strict=False)))


class SeenLines[Source]:
    """Line numbers are ignored, since an edit higher up a file moves them. Other numbers count."""

    def __init__(self) -> None:
        self._places: dict[int, tuple[Source, list[int], int]] = {}

    def add(self, text: str, source: Source) -> None:
        if len(text) >= MIN_BYTES:
            lines = _hashes(text)
            places = ((source, lines, index) for index in range(len(lines)))
            self._places.update(zip(_grams(lines), places, strict=False))

    def point(
        self, text: str, visible: Callable[[Source], bool], pointer: Callable[[Source, str], str]
    ) -> str:
        """`pointer` words the mark, given where the lines are and a phrase for which they are.

        The first and last line of each run stay, so that the reader can find it.
        """
        if len(text) < MIN_BYTES:
            return text
        body = text.rstrip("\n")
        lines, hashes = body.split("\n"), _hashes(body)
        grams, kept, index = _grams(hashes), [], 0
        while index < len(lines):
            place = self._places.get(grams[index]) if index < len(grams) else None
            end = index + _matching(hashes, index, *place[1:]) if place and visible(place[0]) else 0
            inner = lines[index + 1 : end - 1] if end else []
            if place and sum(map(len, inner)) >= MIN_BYTES:
                kept += [lines[index], pointer(place[0], _which(inner)), lines[end - 1]]
                index = end
            else:
                step = max(1, end - index - MIN_LINES + 1)
                kept += lines[index : index + step]
                index += step
        return "\n".join(kept) + text[len(body) :]


def _hashes(text: str) -> list[int]:
    """Without each number that is one more than the last, so that a run's ends imply the rest."""
    due = -1

    def unnumbered(line: re.Match[str]) -> str:
        nonlocal due
        number = int(line[1])
        implied, due = number == due or not line.start(), number + 1
        return "\n" if implied else line[0]

    return list(map(hash, _NUMBERED.sub(unnumbered, f"\n{text}")[1:].split("\n")))


def _grams(lines: list[int]) -> list[int]:
    return list(map(hash, zip(*(lines[n:] for n in range(MIN_LINES)), strict=False)))


def _matching(ours: list[int], start: int, theirs: list[int], their_start: int) -> int:
    count, most = 0, min(len(ours) - start, len(theirs) - their_start)
    while count < most and ours[start + count] == theirs[their_start + count]:
        count += 1
    return count


def _which(lines: list[str]) -> str:
    first, last = _NUMBER.match(lines[0]), _NUMBER.match(lines[-1])
    if first and last and int(last[1]) - int(first[1]) == len(lines) - 1:
        return f"lines {first[1]}-{last[1]}"
    return f"{len(lines)} lines"
