"""Replaces each secret in text with a placeholder that names its kind."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from scrimp.shrink.escapes import CODE, LINE_START
from scrimp.shrink.private_keys import PrivateKeys
from scrimp.shrink.secret_rules import (
    MASK,
    Finding,
    Rule,
    matches_through_colour,
    survey,
    user_rules,
)

#: A match anywhere in a block has all of it read again, and a coloured one twice.
BLOCK, COLOURED_BLOCK = 65 << 10, 17 << 10  # One holds a full pipe, or four do.
PIECE = 2 << 10  # of a coloured block; only those that match get a closer look
#: Coloured bytes, after which it pays to compile the rules that read through colour codes.
MUCH_COLOUR = 256 << 10
WINDOW = 256 << 10  # a longer line is read in windows that overlap
OVERLAP = 16 << 10  # so this is the longest secret that is sure to be found whole in such a line

_COLOUR = re.compile(f"({CODE})".encode())
_LINE_START = re.compile(LINE_START.encode())
_LAST_WORD = re.compile(rb"(?<!\S)(\S++)\Z")
_HARMLESS = re.compile(rb"[.sxFE]+|[A-Za-z]{1,12}\.*|.{0,24}[:?>\])%$#]|[^A-Za-z0-9]+")
_PLACEHOLDER = re.compile(rb"\[redacted:[a-z-]{1,24}\]")


class Redactor:
    """Holds no state, so one serves any number of threads and streams."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._rules = user_rules(patterns)

    def text(self, text: str) -> str:
        return self.data(text.encode(errors="replace")).decode(errors="replace")

    def data(self, data: bytes) -> bytes:
        stream = self.stream()
        return stream.feed(data) + stream.close()

    def find(self, data: bytes) -> list[Finding]:
        """The byte ranges that `data` would replace, in order."""
        found = []
        offset = 0
        for piece, kind in self.stream().pieces(data, last=True):
            if kind:
                found.append(Finding(offset, offset + len(piece), kind))
            offset += len(piece)
        return found

    def kinds(self, data: bytes) -> list[str]:
        """Each kind of secret present, once, in order of appearance."""
        return list(dict.fromkeys(finding.kind for finding in self.find(data)))

    def stream(self) -> Stream:
        return Stream(self._rules)


class Stream:
    """Gives back each line when it ends. How the input is split makes no difference."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.secrets = 0  # how many were replaced
        self._rules = rules
        self._keys = PrivateKeys()
        self._due: dict[Rule, int] = {}  # a secret was named, and the next line may hold it
        self._coloured = 0
        self._held = bytearray()
        self._given = 0  # held bytes that were given back already, and are kept as context

    def feed(self, chunk: bytes) -> bytes:
        return _redacted(self.pieces(chunk, last=False))

    def pause(self) -> bytes:
        """The unfinished line, such as a prompt, less a last word that could become a secret."""
        end = len(self._held)
        word = _LAST_WORD.search(self._held, max(end - OVERLAP, 0))
        if word and not _HARMLESS.fullmatch(word[1]):
            end = word.start(1)
        if end <= self._given or self._keys.open:
            return b""
        due = self._due
        shown = _redacted(self._settle(len(self._held), end, 0))
        self._keys, self._due = PrivateKeys(), due  # the line is read again when it ends
        return shown

    def close(self) -> bytes:
        return _redacted(self.pieces(b"", last=True))

    def pieces(self, chunk: bytes, last: bool) -> Iterator[tuple[bytes, str]]:
        """The input that is now settled, each piece with its kind of secret or with none."""
        held = self._held
        for start in range(0, len(chunk), WINDOW):
            part = chunk[start : start + WINDOW]
            held += part
            if len(held) >= WINDOW or b"\n" in part or b"\r" in part:
                yield from self._drain()
        if last and held:
            yield from self._settle(len(held), len(held), len(held))

    def _drain(self) -> Iterator[tuple[bytes, str]]:
        while True:
            block = COLOURED_BLOCK if self._coloured else BLOCK
            if end := _lines_end(self._held, block) or _lines_end(self._held, WINDOW):
                yield from self._settle(end, end, end)
            elif len(self._held) >= WINDOW:
                yield from self._settle(WINDOW, WINDOW - OVERLAP, WINDOW - 2 * OVERLAP)
                self._keys = PrivateKeys()  # an open key is met again in the overlap
            else:
                return

    def _settle(self, read: int, give: int, drop: int) -> Iterator[tuple[bytes, str]]:
        block = bytes(self._held[:read])
        position = self._given
        for start, end, kind in self._find(block):
            if start < give and end > position:
                yield block[position:start], ""
                yield block[max(start, position) : end], kind
                self.secrets += 1
                position = end
        yield block[position:give], ""
        self._given = max(position, give) - drop
        del self._held[:drop]

    def _find(self, block: bytes) -> list[Finding]:
        """Removing colour codes costs twice the search, so it is done only near a match."""
        coloured = b"\x1b" in block
        self._coloured += coloured * len(block)
        if self._rules or not coloured or self._coloured < MUCH_COLOUR:
            return self._look(block)
        lines = block.replace(b"\r", b"\n")
        if not self._may_hold(lines):
            return []
        found: list[Finding] = []
        at = 0
        while at < len(block):
            end = lines.find(b"\n", at + PIECE) + 1 or len(block)
            if end - at == len(block) or self._may_hold(lines[at:end]):
                found += (Finding(at + a, at + b, kind) for a, b, kind in self._look(block[at:end]))
            at = end
        return found

    def _may_hold(self, lines: bytes) -> bool:
        return self._keys.open or bool(self._due) or matches_through_colour(lines)

    def _look(self, block: bytes) -> list[Finding]:
        plain = block
        if b"\x1b" in block:
            block = _LINE_START.sub(lambda code: b"\n" * len(code[0]), block)
            plain = _COLOUR.sub(b"", block)
        lines = plain.replace(b"\r", b"\n")
        seen = survey(lines)
        if seen.placeholder:
            lines = _PLACEHOLDER.sub(lambda match: MASK * len(match[0]), lines)
            seen = survey(lines)
        found = self._keys.find(lines) if seen.private_key or self._keys.open else []
        for rule in (*seen.rules, *self._rules):
            if not rule.after:
                found += rule.find(lines)
        due, self._due = self._due, {}
        for rule in dict.fromkeys([*due, *(rule for rule in seen.rules if rule.after)]):
            named, column = rule.find_after(lines, due.get(rule))
            found += named
            if column is not None:
                self._due[rule] = column
        found = _merged(found)
        return _among_colours(found, block) if found and len(plain) < len(block) else found


def _lines_end(data: bytearray, limit: int) -> int:
    return max(data.rfind(b"\n", 0, limit), data.rfind(b"\r", 0, limit)) + 1


def _merged(found: list[Finding]) -> list[Finding]:
    merged: list[Finding] = []
    for finding in sorted(found, key=lambda finding: finding.start):
        if merged and finding.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, finding.end))
        else:
            merged.append(finding)
    return merged


def _among_colours(found: list[Finding], block: bytes) -> list[Finding]:
    """Turns offsets in the text without its colour codes into offsets in `block`."""
    sizes = list(map(len, _COLOUR.split(block)))  # text and codes by turns
    places = list(accumulate(sizes[:-1:2]))
    shifts = [0, *accumulate(sizes[1::2])]
    return [
        Finding(
            start + shifts[bisect_right(places, start)],
            end + shifts[bisect_left(places, end)],
            kind,
        )
        for start, end, kind in found
    ]


def _redacted(pieces: Iterator[tuple[bytes, str]]) -> bytes:
    # Colour codes from inside a secret follow its placeholder, so later text keeps its colour.
    return b"".join(
        b"[redacted:%s]%s" % (kind.encode(), b"".join(_COLOUR.findall(piece))) if kind else piece
        for piece, kind in pieces
    )
