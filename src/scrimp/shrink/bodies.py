"""Finds the lines of some source code that its skeleton can do without."""

import re
from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from itertools import groupby
from operator import attrgetter

from msgspec import Struct
from tree_sitter import Node

from scrimp.shrink.languages import languages
from scrimp.shrink.parsing import parse, time_limit
from scrimp.shrink.selectors import selectors, selects

MAX_DEPTH = 200  # of the syntax tree; what lies deeper stays

_BLANK = re.compile(rb"[ \t]*").fullmatch
_LINE_END = re.compile(rb"[ \t\r;]*(?:\n|\Z)").match
#: Comments that a compiler or a tool reads.
_DIRECTIVE = re.compile(rb"#!|//go:|//export |// ?\+build|/// ?<reference|# ?frozen_string_literal")
_CGO_IMPORT = re.compile(rb'\s*import "C"').match  # The comment before it is C.
_CONDITIONAL = re.compile(rb"\n[ \t]*+#[ \t]*+(if|el|endif)")


class Cut(Struct, gc=False):
    start: int  # lines, counted from 0
    stop: int
    code: int | None  # the line of its first statement, or None if it holds only comments


def find_cuts(source: bytes, language: str, docstrings: bool, class_attrs: bool) -> list[Cut]:
    """In order. One may lie inside another."""
    rules, late = _rules(language, docstrings, class_attrs), time_limit(source)
    if not (root := parse(source, language, late)):
        return []
    walk = _Walk(source, rules, late)
    walk.visit(root, root.named_children, tidy=True)
    if late() or (root.has_error and not walk.bodies):  # It may not be this language at all.
        return []
    cuts = sorted(walk.bodies + walk.others, key=attrgetter("start"))
    return _within_branches(cuts, source) if languages()[language].preprocessed else cuts


def _within_branches(cuts: list[Cut], source: bytes) -> list[Cut]:
    """A body that `#else` crosses holds the other branch's signature."""
    rows: list[int] = []
    steps: list[bytes] = []
    at = 0
    for found in _CONDITIONAL.finditer(source):
        rows.append((rows[-1] if rows else 0) + source.count(b"\n", at, found.end()))
        steps.append(found[1])
        at = found.end()

    def is_balanced(cut: Cut) -> bool:
        depth = 0
        for step in steps[bisect_left(rows, cut.start) : bisect_left(rows, cut.stop)]:
            if step != b"if" and not depth:
                return False
            depth += (step == b"if") - (step == b"endif")
        return not depth

    return list(filter(is_balanced, cuts)) if rows else cuts


class _Rules:
    def __init__(self, name: str, docstrings: bool, class_attrs: bool) -> None:
        it = languages()[name]
        statements = (() if docstrings else it.docstrings) + (() if class_attrs else it.attributes)
        self.bodies = selectors(name, it.bodies)
        self.kept = selectors(name, it.definitions + (it.docstrings if docstrings else ()))
        self.comments = selectors(name, () if docstrings else it.comments)
        self.statements = selectors(name, statements)
        self.going = {*self.bodies, *self.comments, *self.statements}
        self.wrappers = set(selectors(name, it.wrappers))
        self.hint = re.compile(it.hint.encode()).search
        self.keeps_docstrings = docstrings and bool(it.docstrings)
        #: Nodes that may be one line, all of which is a statement that goes.
        self.blocks = {
            kind
            for candidates in self.statements.values()
            for selector in candidates
            for kind in (selector.parent.kinds if selector.parent else ())
        }


_rules = cache(_Rules)


class _Walk:
    """Goes down the tree, but not into single lines, nor into what is cut."""

    def __init__(self, source: bytes, rules: _Rules, late: Callable[[], bool]) -> None:
        self.bodies: list[Cut] = []
        self.others: list[Cut] = []
        self._source = source
        self._rules = rules
        self._late = late
        self._lines = source.count(b"\n") + (not source.endswith(b"\n"))
        self._path: list[Node] = []
        self._searched: dict[int, bool] = {}

    def visit(self, parent: Node, nodes: list[Node], tidy: bool) -> None:
        """Only bodies go from what is not `tidy`, which is what did not parse."""
        rules, path, find = self._rules, self._path, self._source.find
        if len(path) >= MAX_DEPTH:
            return
        path.append(parent)
        tidy = tidy and not parent.is_error
        if tidy and parent.has_error:
            tidy = not any(selects(rules.bodies.get(n.kind_id, ()), n, path) for n in nodes)
        comments: list[Node] = []
        for node in nodes:
            kind = node.kind_id
            if kind in rules.going:
                if kind in rules.comments and node.is_extra:
                    comments.append(node)
                    continue
                if self._late() or self._cut(node, kind, tidy):
                    continue
            if kind in rules.blocks or (
                node.descendant_count > 2 and find(b"\n", node.start_byte, node.end_byte) >= 0
            ):
                self.visit(node, node.named_children, tidy)
        if comments and tidy:
            self._cut_comments(comments)
        path.pop()

    def _cut(self, node: Node, kind: int, tidy: bool) -> bool:
        rules, path = self._rules, self._path
        if kind in rules.bodies and selects(rules.bodies[kind], node, path):
            if path[-1].has_error:
                return False
            self._cut_body(node, tidy)
            return True
        if not tidy or node.has_error:
            return False
        code = selects(rules.statements.get(kind, ()), node, path) and not self._holds_kept(node)
        goes = code or selects(rules.comments.get(kind, ()), node, path)
        if goes and (cut := self._whole_lines([node], code)):
            self.others.append(cut)
            return True
        return False

    def _cut_body(self, body: Node, tidy: bool) -> None:
        parts, left = self._parts(body)
        if self._rules.keeps_docstrings or self._may_hold(body):
            self._path.append(body)
            for stays, group in groupby(parts, self._holds_kept):
                run = list(group)
                left += run if stays else self._cut_run(run)
            self._path.pop()
        else:
            left += self._cut_run(parts)
        if left:
            self.visit(body, left, tidy)

    def _cut_run(self, run: list[Node]) -> list[Node]:
        """Gives back the nodes that stay."""
        if not (cut := self._whole_lines(run)):
            return run
        self.bodies.append(cut)
        if run[0].start_point[0] >= cut.start and run[-1].end_point[0] < cut.stop:
            return []
        return [n for n in run if n.start_point[0] < cut.start or n.end_point[0] >= cut.stop]

    def _parts(self, body: Node) -> tuple[list[Node], list[Node]]:
        """What is inside the body, and the comments that follow its closing bracket."""
        parts = body.children
        if parts and parts[0].type in ("{", "("):
            last = len(parts) - 1
            while parts[last].is_extra:
                last -= 1
            return parts[1:last], parts[last + 1 :]
        # A parser leaves the comments and here-documents at either end outside the body.
        around = self._path[-1].children
        first = last = place = around.index(body)
        while first and around[first - 1].is_extra:
            first -= 1
        while last + 1 < len(around) and around[last + 1].is_extra:
            last += 1
        return around[first:place] + parts + around[place + 1 : last + 1], []

    def _cut_comments(self, comments: list[Node]) -> None:
        """Those with only space between them go as one."""
        source = self._source
        runs: list[list[Node]] = []
        reached = -1
        for node in comments:
            start = node.start_byte
            if _DIRECTIVE.match(source, start) or node.has_error:
                continue
            if runs and start >= reached and not source[reached:start].strip():
                runs[-1].append(node)
            else:
                runs.append([node])
            reached = node.end_byte
        runs = [run for run in runs if not _CGO_IMPORT(source, run[-1].end_byte)]
        self.others += filter(None, (self._whole_lines(run, code=False) for run in runs))

    def _may_hold(self, node: Node) -> bool:
        return self._rules.hint(self._source, node.start_byte, node.end_byte) is not None

    def _holds_kept(self, node: Node) -> bool:
        rules, path, kind = self._rules, self._path, node.kind_id
        if kind in rules.kept and selects(rules.kept[kind], node, path):
            return True
        if node.descendant_count < 3 or not (kind in rules.wrappers or self._may_hold(node)):
            return False
        if (held := self._searched.get(node.id)) is None:
            path.append(node)
            held = len(path) > MAX_DEPTH or any(map(self._holds_kept, node.named_children))
            path.pop()
            self._searched[node.id] = held
        return held

    def _whole_lines(self, run: list[Node], code: bool = True) -> Cut | None:
        """The longest part of `run` that shares no line with anything else."""
        for first, node in enumerate(run):  # noqa: B007
            start, column = node.start_point
            if _BLANK(self._source, (byte := node.start_byte) - column, byte):
                break
        else:
            return None
        for node in reversed(run := run[first:]):
            row, column = node.end_point
            if not column or _LINE_END(self._source, node.end_byte):
                stop = min(row + bool(column), self._lines)
                for statement in run if code else ():
                    if not statement.is_extra:
                        line = statement.start_point[0]
                        return Cut(start, stop, line if line < stop else None)
                return Cut(start, stop, None)
        return None
