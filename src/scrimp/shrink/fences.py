"""Splits a chat message into its prose and its fenced blocks, and finds each block's label."""

import re
from typing import NamedTuple

from scrimp.shrink.languages import language_of

_FENCE = re.compile(r"^([ \t]*)(`{3,}+|~{3,}+)([^`\n]*+)$", re.M)
_PATH = r"(?:[A-Za-z]:)?[\w./\\@~+\[\]()$-]{1,300}"
_FILE = rf"{_PATH}\.[A-Za-z][\w+]{{0,9}}"
_DRESS = r"[\s#*`'\"/<!;>-]{0,20}"
_NAMED = re.compile(
    rf"{_DRESS}(?:file(?:name|path)?|module|path)\**:[\s*`'\"]{{0,9}}"
    rf"({_PATH}(?: {_PATH}){{0,3}}?\.\w{{1,10}}|{_PATH}?)[\s*`'\":]{{0,9}}(?:\*/|-->)?",
    re.I,
).fullmatch
_BARE = re.compile(rf"[\s#*`]{{0,9}}({_FILE})[\s*`:]{{0,9}}").fullmatch
_INFO_WORDS = re.compile(r"[\s:=\"'{},]+").split
_IS_FILE = re.compile(_FILE).fullmatch
_MAX_LABEL = 400


class Block(NamedTuple):
    path: str  # empty if it has no label
    tag: str
    start: int  # of its code, which follows any label inside the fence
    stop: int


def split_fences(text: str) -> tuple[str, list[Block]]:
    """The prose leaves out the labels. A fence that is never closed counts as prose."""
    prose, blocks, done = [], [], 0
    opening = None
    for fence in _FENCE.finditer(text):
        if not opening:
            opening = fence
        elif _closes(fence, opening):
            before, _, above = text[done : opening.start()].rstrip().rpartition("\n")
            label = _label(above, bare=True)
            prose += [before] if label else [before, above]
            blocks.append(_block(text, opening, fence.start(), label))
            done, opening = fence.end(), None
    return "\n".join([*prose, text[done:]]), blocks


def _closes(fence: re.Match[str], opening: re.Match[str]) -> bool:
    shallow = len(fence[1].expandtabs(4)) < len(opening[1].expandtabs(4)) + 4
    return shallow and fence[2].startswith(opening[2]) and not fence[3].strip()


def _block(text: str, opening: re.Match[str], stop: int, above: str) -> Block:
    start = opening.end() + 1
    words = _INFO_WORDS(opening[3][:_MAX_LABEL].strip())
    first_line = text[start : text.find("\n", start, stop) + 1]
    if inside := _label(first_line, bare=False):
        start += len(first_line)
    return Block(inside or next(filter(_IS_FILE, words), above), words[0].lower(), start, stop)


def _label(line: str, bare: bool) -> str:
    if len(line) > _MAX_LABEL:
        return ""
    found = _NAMED(line.strip()) or (_BARE(line.strip()) if bare else None)
    if not found:
        return ""
    is_dotted = "module" in found.string[: found.start(1)].lower() and not language_of(found[1])
    return found[1].replace(".", "/") if is_dotted else found[1]
