"""The files that a shell command plainly edits: by `sed -i`, or by redirecting text into them."""

import posixpath
import re
import shlex
from contextlib import suppress

MAX_COMMAND = 200_000

_DOCUMENT = re.compile(r"""<<-?\s*['"]?(\w+)['"]?([^\n]{0,500}+)\n.*?(?:^\s*\1$|\Z)""", re.S | re.M)
_COMMANDS = re.compile(r"""(?:'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.|[^;&|\n'"\\])++""", re.S).findall
_TARGET = re.compile(r"""'[^']*+'|"(?:[^"\\]|\\.)*+"|(?<![\d>])>>?\s*('[^']*'|"[^"]*"|[^\s<>]+)""")
_UNKNOWN = re.compile(r"[$`*?{~]|^/dev/").search


def written_by(command: str) -> list[str]:
    if len(command) > MAX_COMMAND or not (">" in command or "sed " in command):
        return []
    folder, names = "", list[str]()
    for part in _COMMANDS(_DOCUMENT.sub(r"\2", command)):
        with suppress(ValueError):
            program, *words = shlex.split(part)
            if program == "cd" and words:
                folder = posixpath.join(folder, words[0])
            elif program == "sed":
                names += [posixpath.join(folder, name) for name in _in_place(words)]
            elif program in ("cat", "echo", "printf"):
                targets = filter(None, _TARGET.findall(part))
                names += [posixpath.join(folder, name.strip("'\"")) for name in targets]
    return [name for name in names if not _UNKNOWN(name)]


def _in_place(words: list[str]) -> list[str]:
    if not any(re.match(r"-[Ern]*i|--in-place", word) for word in words):
        return []
    pairs = zip(["", *words], words, strict=False)
    plain = [w for before, w in pairs if w and w[0] != "-" and ">" not in w[:2] and before != "-e"]
    return plain if "-e" in words else plain[1:]
