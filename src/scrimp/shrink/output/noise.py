"""What a terminal would not have shown, and which repeated lines are safe to count."""

import re
from itertools import filterfalse

from scrimp.shrink.escapes import CODE, LINE_START

#: Words that tell of something gone wrong.
TROUBLE = (
    r"(?i:error|fail|fatal|panic|warn|exception|denied|refused|timed? ?out|abort|crash|killed"
    r"|\bfault|segfault|core dump|traceback|not found|no such|no space|out of memory|invalid"
    r"|unable|can(?:no|')t|could(?: no|n')t)"
)

_ESCAPE = re.compile(rf"{CODE}|\x1b\][^\x07\x1b\n]{{0,2000}}+(?:\x07|\x1b\\)")
_LINE_START = re.compile(LINE_START)
_COUNTED_TROUBLE = rf"(?<!\b0 ){TROUBLE}(?!\w*[:=] ?0\b)"  # "0 failed" is none
_PROGRESS = re.compile(r"\d ?%|\d ?/ ?\d|\d ?[kKMG]i?B|[\u2800-\u28ff█━]|[#=]{3}|\.\.\.|^\W*$")
_CODE = re.compile(r"""^(?:[\s{"'<|#/*]|\[[\[{"])|[,;:{}\[\\]$|\w\(.*\)$| [-+]?= |\t|\S,\S""")
_SOURCE = re.compile(
    r"#!/|#include |package [\w.]+;?$|import [\w{(\"*]|from [\w.]+ import |use \w+::|<\?"
    r"|(?:def|func|fn|function|class|const|export|let|var|pub|public) [\w(]"
)
_WORDS = re.compile(r"[^\W\d]{2}")


def without_escapes(line: str) -> str:
    return _ESCAPE.sub("", _LINE_START.sub("\r", line))


def cleaned(line: str) -> str:
    """Of what precedes a carriage return only progress goes: the rest may be a file's lines."""
    line = without_escapes(line)
    if "\r" not in line:
        return line
    *earlier, last = line.rstrip("\r").split("\r")
    return "\r".join([*filterfalse(_is_progress, earlier), last])


def _is_progress(part: str) -> bool:
    return bool(_PROGRESS.search(part)) and not re.search(_COUNTED_TROUBLE, part)


def is_source(line: str) -> bool:
    return bool(_SOURCE.match(line))


def is_prose(line: str) -> bool:
    """A message, and not a line of code or a row of data."""
    return len(line) < 1000 and bool(_WORDS.search(line)) and not _CODE.search(line)
