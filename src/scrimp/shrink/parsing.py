"""Runs tree-sitter within limits. Its grammars are C, and some text can stall or crash them."""

import re
from time import thread_time

from tree_sitter import Node, Parser, Point, QueryCursor

from scrimp.shrink.languages import compiled

MAX_DEPTH = 400  # of the syntax tree
#: Seconds of processor time: ten times what real code takes.
_ALLOWED, _ALLOWED_PER_BYTE = 0.5, 3e-6
_CHUNK = 1024

_INDENTS = re.compile(rb"[\n\r\f](?:[ \t]++|\\\r?\n)*+").findall
_HERE_DOCUMENTS = re.compile(rb"<<[-~]?(?:\w+|['\"`].*)").findall


def parse(source: bytes, language: str) -> tuple[Node, dict[str, list[Node]]] | None:
    """The tree's root and what the language's query captures, or None past a limit."""
    if _overflows(source, language):
        return None
    grammar, query = compiled(language)
    source += b"\n"  # Without it, Kotlin's scanner never returns from a final annotation.
    deadline = thread_time() + _ALLOWED + _ALLOWED_PER_BYTE * len(source)

    def read(offset: int, _: Point) -> bytes:
        chunk = source[offset : offset + _CHUNK]
        return chunk if thread_time() < deadline else b"\n" * len(chunk)

    root = Parser(grammar).parse(read).root_node
    if thread_time() >= deadline:
        return None
    cursor = QueryCursor(query)
    cursor.set_max_start_depth(MAX_DEPTH)
    found = cursor.captures(root, progress_callback=lambda _: thread_time() >= deadline)
    return (root, found) if thread_time() < deadline else None


def _overflows(source: bytes, language: str) -> bool:
    """These two scanners write past their 1 KB of state."""
    if language == "python":
        return len(set(_INDENTS(source))) > 300
    return language == "ruby" and sum(len(word) + 2 for word in _HERE_DOCUMENTS(source)) > 900
