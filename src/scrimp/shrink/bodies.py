"""Finds the lines of some source code that its skeleton can do without."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import filterfalse, groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple

from tree_sitter import Node

from scrimp.shrink.parsing import parse

_BRACKETS = frozenset("{}()")
_is_extra = attrgetter("is_extra")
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
    if not (parsed := parse(source, language)):
        return []
    root, found = parsed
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
    settled = _lines_in(
        [cut[:2] for cut in cuts] + [(n.start_point[0], n.end_point[0] + 1) for n in unparsed]
    )
    optional = ([] if docstrings else ["comment", "docstring"]) + (
        [] if class_attrs else ["attribute"]
    )
    for kind in optional:
        nodes = (node for node in found.get(kind, []) if node.start_point[0] not in settled)
        cuts += finder.each(nodes, code=kind != "comment")
    return sorted(cuts, key=itemgetter(0))


def _lines_in(spans: list[tuple[int, int]]) -> set[int]:
    lines: set[int] = set()
    reached = 0
    for start, stop in sorted(spans):
        lines.update(range(max(start, reached), stop))
        reached = max(reached, stop)
    return lines


class _Finder:
    def __init__(self, source: bytes, kept: list[Node]) -> None:
        self._source = source
        self._lines = source.count(b"\n") + (not source.endswith(b"\n"))
        self._kept = [*sorted(node.start_byte for node in kept), len(source) + 1]

    def body(self, body: Node, owner: Node) -> Iterator[Cut]:
        # A parser leaves the comments and here-documents at either end outside the body.
        around = owner.children
        first = last = place = around.index(body)
        while first and around[first - 1].is_extra:
            first -= 1
        while last + 1 < len(around) and around[last + 1].is_extra:
            last += 1
        parts = around[first:place] + body.children + around[place + 1 : last + 1]
        for stays, run in groupby(parts, self._stays if self._holds_kept(body) else _is_bracket):
            if not stays and (cut := self._whole_lines(list(run), code=True)):
                yield cut

    def each(self, nodes: Iterable[Node], code: bool) -> Iterator[Cut]:
        for node in nodes:
            stays = self._holds_kept(node) if code else _DIRECTIVE(self._source, node.start_byte)
            if not stays and not node.has_error and (cut := self._whole_lines([node], code)):
                yield cut

    def _stays(self, node: Node) -> bool:
        return _is_bracket(node) or self._holds_kept(node)

    def _holds_kept(self, node: Node) -> bool:
        return self._kept[bisect_left(self._kept, node.start_byte)] < node.end_byte

    def _whole_lines(self, run: list[Node], code: bool) -> Cut | None:
        """The longest part of `run` that shares no line with anything else."""
        for first, node in enumerate(run):  # noqa: B007
            start, column = node.start_point
            if _BLANK(self._source, node.start_byte - column, node.start_byte):
                break
        else:
            return None
        for node in reversed(run := run[first:]):
            row, column = node.end_point
            if not column or _LINE_END(self._source, node.end_byte):
                stop = min(row + bool(column), self._lines)
                statement = next(filterfalse(_is_extra, run), None) if code else None
                line = statement.start_point[0] if statement else stop
                return Cut(start, stop, line if line < stop else None)
        return None


def _is_bracket(node: Node) -> bool:
    return node.type in _BRACKETS
