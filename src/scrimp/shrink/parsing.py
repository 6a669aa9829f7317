"""Runs tree-sitter within limits. Its grammars are C, and some text can stall or crash them."""

import re
from itertools import cycle
from time import thread_time

from tree_sitter import Node, Parser, Point, QueryCursor

from scrimp.shrink.languages import compiled

MAX_DEPTH = 400  # of the syntax tree
#: Seconds of processor time: ten times what real code takes.
_ALLOWED, _ALLOWED_PER_BYTE = 0.5, 3e-6
_CHUNK = 1024

_INDENTS = re.compile(rb"[\n\r\f](?:[ \t]++|\\\r?\n)*+").findall
_STARRED = re.compile(rb"\*\W*+").findall
_HERE_DOCUMENTS = re.compile(rb"<<[-~]?(?:\w+|['\"`].*)").findall


def parse(source: bytes, language: str) -> tuple[Node, dict[str, list[Node]]] | None:
    """The tree's root and what the language's query captures, or None past a limit."""
    if _is_hazard(source, language):
        return None
    grammar, query = compiled(language)
    source += b"\n"  # Without it, Kotlin's scanner never returns from a final annotation.
    deadline = thread_time() + _ALLOWED + _ALLOWED_PER_BYTE * len(source)
    ending = cycle((b"\n", b""))

    def late(*_: object) -> bool:
        return thread_time() >= deadline

    def read(offset: int, _: Point) -> bytes:
        # A scanner reports no progress, so it is stopped by ending its input.
        return next(ending) if late() else source[offset : offset + _CHUNK]

    try:
        root = Parser(grammar).parse(read, progress_callback=late).root_node
    except ValueError:  # It was stopped.
        return None
    cursor = QueryCursor(query)
    cursor.set_max_start_depth(MAX_DEPTH)
    found = cursor.captures(root, progress_callback=late)
    return None if late() else (root, found)


def _is_hazard(source: bytes, language: str) -> bool:
    """These scanners overrun their 1 KB of state, and stars can stall Python's parser mid-step."""
    if language == "python":
        stars = (run.count(b"*") for run in _STARRED(source))
        return len(set(_INDENTS(source))) > 300 or max(stars, default=0) > 500
    return language == "ruby" and sum(len(word) + 2 for word in _HERE_DOCUMENTS(source)) > 900
