"""What a terminal would not have shown, and which repeated lines are safe to count."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]{0,2000}+(?:\x07|\x1b\\)|\(B)")
_LINE_START = re.compile(r"\x1b\[[01]?G")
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
    return "\r".join([*(part for part in earlier if not _PROGRESS.search(part)), last])


def is_source(line: str) -> bool:
    return bool(_SOURCE.match(line))


def is_prose(line: str) -> bool:
    """A message, and not a line of code or a row of data."""
    return len(line) < 1000 and bool(_WORDS.search(line)) and not _CODE.search(line)
