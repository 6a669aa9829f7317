"""Finds the lines of some source code that its skeleton can do without."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from tree_sitter import Node, Parser, QueryCursor

from scrimp.shrink.languages import compiled

_BRACKETS = frozenset("{}()")
_BLANK = re.compile(rb"[ \t]*").fullmatch
_LINE_END = re.compile(rb"[ \t\r;]*(?:\n|\Z)").match
#: Comments that a compiler or a tool reads.
_DIRECTIVE = re.compile(rb"#!|//go:|// ?\+build|/// ?<reference|# ?frozen_string_literal").match


class Cut(NamedTuple):
    start: int  # lines, counted from 0
    stop: int
    code: int | None  # the line of its first statement, or None if it holds only comments


def find_cuts(source: bytes, language: str, docstrings: bool, class_attrs: bool) -> list[Cut]:
    """In order. One may lie inside another."""
    grammar, query = compiled(language)
    root = Parser(grammar).parse(source).root_node
    found = QueryCursor(query).captures(root)
    kept = found.get("definition", []) + (found.get("docstring", []) if docstrings else [])
    finder = _Finder(source, kept)
    cuts: list[Cut] = []
    unparsed = found.get("unparsed", [])
    for body in found.get("body", []):
        if (owner := body.parent or body).has_error:
            unparsed.append(owner)
        else:
            cuts += finder.body(body, owner)
    if root.has_error and not cuts:  # It may not be this language at all.
        return []
    loose = [] if class_attrs else list(finder.each(found.get("attribute", []), code=True))
    if not docstrings:
        loose += finder.each(found.get("docstring", []), code=True)
        comments = [n for n in found.get("comment", []) if not _DIRECTIVE(source, n.start_byte)]
        loose += finder.each(comments, code=False)
    whole = _lines_of(unparsed)
    cuts += (cut for cut in loose if cut.start not in whole)
    return sorted(cuts, key=lambda cut: (cut.start, -cut.stop, cut.code is None))


def _lines_of(nodes: list[Node]) -> set[int]:
    lines: set[int] = set()
    reached = 0
    for start, last in sorted((node.start_point[0], node.end_point[0]) for node in nodes):
        lines.update(range(max(start, reached), last + 1))
        reached = max(reached, last)
    return lines


class _Finder:
    def __init__(self, source: bytes, kept: list[Node]) -> None:
        self._source = source
        self._kept = [*sorted(node.start_byte for node in kept), len(source)]

    def body(self, body: Node, owner: Node) -> Iterator[Cut]:
        # A parser leaves the comments and here-documents at either end outside the body.
        around = owner.children
        first = last = around.index(body)
        while first and around[first - 1].is_extra:
            first -= 1
        while last + 1 < len(around) and around[last + 1].is_extra:
            last += 1
        parts = around[first : last + 1]
        place = parts.index(body)
        parts[place : place + 1] = body.children
        for stays, run in groupby(parts, self._stays):
            if not stays and (cut := self._whole_lines(list(run), code=True)):
                yield cut

    def each(self, nodes: list[Node], code: bool) -> Iterator[Cut]:
        for node in nodes:
            if not self._stays(node) and (cut := self._whole_lines([node], code)):
                yield cut

    def _stays(self, node: Node) -> bool:
        holds_kept = self._kept[bisect_left(self._kept, node.start_byte)] < node.end_byte
        return holds_kept or node.type in _BRACKETS or node.has_error

    def _whole_lines(self, run: Sequence[Node], code: bool) -> Cut | None:
        """The longest part of `run` that shares no line with anything else."""
        first, last = 0, len(run) - 1
        while first <= last and not self._starts_line(run[first]):
            first += 1
        while first <= last and not self._ends_line(run[last]):
            last -= 1
        if first > last:
            return None
        row, column = run[last].end_point
        statements = (node.start_point[0] for node in run[first : last + 1] if not node.is_extra)
        return Cut(
            run[first].start_point[0], row + bool(column), next(statements, None) if code else None
        )

    def _starts_line(self, node: Node) -> bool:
        return bool(_BLANK(self._source, node.start_byte - node.start_point[1], node.start_byte))

    def _ends_line(self, node: Node) -> bool:
        return not node.end_point[1] or bool(_LINE_END(self._source, node.end_byte))
