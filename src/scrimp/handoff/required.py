"""The files that a task requires, with the project's own files that they import."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from scrimp.handoff.source import file_hash
from scrimp.system.repository import is_inside

MAX_FILES = 500
_HEAD_BYTES = 100_000

_PYTHON = re.compile(
    r"^[ \t]*+(?:from (\.*+)([\w.]*+) import (\([\w\s,]*+|[\w ,]*+)|import ([\w.]++))", re.M
)
_SCRIPT = re.compile(r"""\b(?:from|import|require)[ (]{0,3}["'](\.\.?/[^"'\n\0]{1,200})["']""")
_SCRIPTS = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs")


def closure(root: Path, required: Sequence[str]) -> dict[str, str]:
    """Each one's hash, which is empty if it is missing."""
    names = list(dict.fromkeys(required))
    for name in names:  # It grows meanwhile.
        for other in map(posixpath.normpath, _candidates(root, name)):
            if len(names) < MAX_FILES and other not in names and _is_file(root, other):
                names.append(other)
    return {name: hash_inside(root, name) for name in names}


def hash_inside(root: Path, name: str) -> str:
    return file_hash(root, name) if is_inside(root / name, root) else ""


def _is_file(root: Path, name: str) -> bool:
    return os.path.isfile(root / name) and is_inside(root / name, root)


def _candidates(root: Path, name: str) -> Iterator[str]:
    if not name.endswith((".py", *_SCRIPTS)) or not _is_file(root, name):
        return
    with open(root / name, "rb") as file:
        text = file.read(_HEAD_BYTES).decode("utf-8-sig", "replace")
    folder = posixpath.dirname(name) or "."
    if name.endswith(".py"):
        for dots, package, members, module in _PYTHON.findall(text):
            bases = [folder + "/.." * (len(dots) - 1)] if dots else [folder, ".", "src"]
            for member in ("", *re.findall(r"\w+", members)):
                path = f"{package or module}/{member}".replace(".", "/").strip("/")
                yield from (f"{b}/{path}{end}" for b in bases for end in (".py", "/__init__.py"))
        return
    for target in _SCRIPT.findall(text):
        stem = f"{folder}/{target.removesuffix('.js')}"
        yield f"{folder}/{target}"
        yield from (f"{stem}{index}{end}" for index in ("", "/index") for end in _SCRIPTS)
