"""Finds the stretches that must stay exact whatever they quote: patches, strings, fences."""

import re

from scrimp.shrink.hunks import REFUSAL, Hunk

#: Patches whose end cannot be counted out: mailed, binary, combined, context and normal ones.
_TO_THE_END = re.compile(
    r"From [0-9a-f]{40,64} Mon Sep 17|GIT binary patch$|@@@ -\d|\*{15}$|\*\*\* Begin Patch"
    r"|\d+(?:,\d+)?[acd]\d+(?:,\d+)?$"
)
_PATCH_STARTS = frozenset("FG@*0123456789")
#: Part of every opening, and many times faster to look for.
_HINT = re.compile(r"""`|\"\"\"|'''|~~~|<<|<pre|#"|"\\?$|"(?<=R")|/\*""")
_OPENING = re.compile(
    r"""(?P<same>\"\"\"|'''|^ {0,3}```|^ {0,3}~~~|(?:^|[=(,:{\[+]|return)[ \t]{0,40}`)"""
    r"""|(?<![<\w])<<[-~]?[ ]?["']?(?P<word>[A-Z_]{2,40})\b"""
    r"""|(?P<raw>\br#+"|[=(] ?[@r]?"\\?$|\bR"\w{0,16}\()|(?P<comment>^/\*)|(?P<pre><pre\b)"""
)
_CLOSING = {"raw": '"', "comment": "*/", "pre": "</pre>"}


def may_open(lines: list[str]) -> bool:
    patterns = _HINT.search, _TO_THE_END.match, Hunk().opens
    return any(any(map(matches, lines)) for matches in patterns)


class Verbatim:
    def __init__(self) -> None:
        self.open = False
        self._hunk = Hunk()
        self._closing = ""

    def continues(self, line: str) -> bool:
        """Whether an open stretch takes this line."""
        if self._closing:
            if (end := line.find(self._closing)) >= 0:
                end += len(self._closing)
                self._closing, self.open = "", False
                self._quotes(line, end)
        elif self._hunk.open and line != REFUSAL:
            taken = self._hunk.takes(line[:1])
            self.open = self._hunk.open
            return taken
        return True

    def opens(self, line: str) -> bool:
        if line[:1] in _PATCH_STARTS:
            if self._hunk.opens(line):
                self.open = self._hunk.open
                return True
            self.open = bool(_TO_THE_END.match(line))
        return self.open or bool(_HINT.search(line) and self._quotes(line))

    def _quotes(self, line: str, position: int = 0) -> bool:
        while found := _OPENING.search(line, position):
            if same := found["same"]:
                closing = same[-3:] if same[-3:] == same[-1] * 3 else "`"
            else:
                closing = found["word"] or _CLOSING[found.lastgroup or ""]
            end = line.find(closing, found.end())
            if end < 0:
                self._closing, self.open = closing, True
                return True
            position = end + len(closing)
        return False
