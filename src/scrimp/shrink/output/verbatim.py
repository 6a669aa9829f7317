"""Finds the stretches that must stay exact whatever they quote: patches, strings, fences."""

import re

_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
#: Patches whose end cannot be counted out: mailed, binary, combined, context and normal ones.
_TO_THE_END = re.compile(
    r"From [0-9a-f]{40,64} Mon Sep 17|GIT binary patch$|@@@ -\d|\*{15}$|\*\*\* Begin Patch"
    r"|\d+(?:,\d+)?[acd]\d+(?:,\d+)?$"
)
_PATCH_STARTS = frozenset("FG@*0123456789")
_HINT = re.compile(r"""[`"'<~*]""")
_OPENING = re.compile(
    r"""(?P<same>\"\"\"|'''|^ {0,3}```|^ {0,3}~~~|(?:^|[=(,:{\[+]|return)[ \t]{0,40}`)"""
    r"""|(?<![<\w])<<[-~]?[ ]?["']?(?P<word>[A-Z_]{2,40})\b"""
    r"""|(?P<raw>\br#+"|[=(] ?[@r]?"\\?$|\bR"\w{0,16}\()|(?P<comment>^/\*)|(?P<pre><pre\b)"""
)
_CLOSING = {"raw": '"', "comment": "*/", "pre": "</pre>"}


class Verbatim:
    def __init__(self) -> None:
        self.open = False
        self._old = self._new = 0  # the lines left in a hunk
        self._closing = ""

    def continues(self, line: str) -> bool:
        """Whether an open stretch takes this line."""
        if self._closing:
            if (end := line.find(self._closing)) >= 0:
                end += len(self._closing)
                self._closing, self.open = "", False
                self._quotes(line, end)
        elif self._old > 0 or self._new > 0:
            sign = line[:1]
            if sign not in " +-\\":  # the patch was cut short
                self._old = self._new = 0
                self.open = False
                return False
            self._old -= sign in " -"
            self._new -= sign in " +"
            self.open = self._old > 0 or self._new > 0
        return True

    def opens(self, line: str) -> bool:
        if line[:1] in _PATCH_STARTS:
            if hunk := _HUNK.match(line):
                self._old, self._new = int(hunk[1] or 1), int(hunk[2] or 1)
                self.open = self._old > 0 or self._new > 0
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
