"""Finds the body of PEM, OpenSSH and PGP private keys, as their lines go by.

Only the base64 is secret. What surrounds it stays, be it a line number, a diff's sign or a quote,
and so does the output after a key that was cut short or a marker that was only mentioned.
"""

import re

from scrimp.shrink.secret_rules import Finding

MAX_GAP = 512  # bytes without base64 that end a key: room for its headers and line prefixes
MIN_ROW = 40

_BEGIN = rb"BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_OPENING = re.compile(_BEGIN)
#: A patch's next file ends a key too, since a long path looks like a row.
_WORD = re.compile(rb"(%s)|(-----END |^diff -)|(?<!\\)(?:[A-Za-z0-9+/=]|\\/)++" % _BEGIN, re.M)
_JOINT = re.compile(rb"(?:\\{1,8}[rn]| ){1,16}")
_ROW_END = re.compile(rb"""["',;+ ]{0,8}(?:\n|\\|-----END |\Z)""")
_PLAIN = re.compile(rb"[+=]*(?:[A-Z]?[a-z]*|[A-Z]*|[0-9]*)")


class PrivateKeys:
    def __init__(self) -> None:
        self._reach = -1  # the offset by which an open key must go on; negative when none is open
        self._after_row = False

    @property
    def open(self) -> bool:
        return self._reach >= 0

    def find(self, lines: bytes) -> list[Finding]:
        found: list[Finding] = []
        position = 0
        while word := (_WORD if self.open else _OPENING).search(lines, position):
            position = word.end()
            if not self.open or word[1]:
                self._reach, self._after_row = position + MAX_GAP, False
            elif word[2] or word.start() > self._reach:
                self._reach, position = -1, word.start()
            elif self._is_body(word):
                start = word.start()
                if found and _JOINT.fullmatch(lines, found[-1].end, start):
                    start = found.pop().start
                found.append(Finding(start, position, "private-key"))
                self._reach = position + MAX_GAP
        self._reach -= len(lines)
        return found

    def _is_body(self, word: re.Match[bytes]) -> bool:
        if len(word[0]) >= MIN_ROW and word[0] != word[0].lower():
            self._after_row = True
            return True
        if self._after_row and word[0] != b"+" and _ROW_END.match(word.string, word.end()):
            self._after_row = False  # only the last row is short
            return not _PLAIN.fullmatch(word[0])
        return False
