"""Runs tree-sitter within limits. Its grammars are C, and some text can stall or crash them."""

import re
from collections.abc import Callable
from itertools import cycle
from time import monotonic, thread_time

from tree_sitter import Node, Parser, Point

from scrimp.shrink.languages import grammar

#: Seconds of processor time: ten times what real code takes.
_ALLOWED, _ALLOWED_PER_BYTE = 0.5, 3e-6
_CHUNK = 4096

_INDENTS = re.compile(rb"[\n\r\f](?:[ \t]++|\\\r?\n)*+").findall
_STARRED = re.compile(rb"\*\W*+").findall
_HERE_DOCUMENTS = re.compile(rb"<<[-~]?(?:\w+|['\"`].*)").findall


def time_limit(source: bytes) -> Callable[..., bool]:
    """Starts the clock, and gives a function that says whether the time is up."""
    allowed = _ALLOWED + _ALLOWED_PER_BYTE * len(source)
    earliest, deadline = monotonic() + allowed, thread_time() + allowed
    return lambda *_: monotonic() >= earliest and thread_time() >= deadline  # the first is cheap


def parse(source: bytes, language: str, late: Callable[..., bool]) -> Node | None:
    """The tree's root, or None past a limit."""
    if _is_hazard(source, language):
        return None
    source += b"\n"  # Without it, Kotlin's scanner never returns from a final annotation.
    ending = cycle((b"\n", b""))

    def read(offset: int, _: Point) -> bytes:
        # A scanner reports no progress, so it is stopped by ending its input.
        return next(ending) if late() else source[offset : offset + _CHUNK]

    try:
        root = Parser(grammar(language)).parse(read, progress_callback=late).root_node
    except ValueError:  # It was stopped.
        return None
    return None if late() else root


def _is_hazard(source: bytes, language: str) -> bool:
    """These scanners overrun their 1 KB of state, and stars can stall Python's parser mid-step."""
    if language == "python":
        stars = (run.count(b"*") for run in _STARRED(source))
        return len(set(_INDENTS(source))) > 300 or max(stars, default=0) > 500
    return language == "ruby" and sum(len(word) + 2 for word in _HERE_DOCUMENTS(source)) > 900
