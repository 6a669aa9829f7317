"""Tells what a node of a syntax tree is, by the selectors of data/skeletons.toml.

Tree-sitter's queries would too, but they visit every node of every body, and take up to 60 ms
to compile.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from tree_sitter import Node

from scrimp.shrink.languages import grammar


class Selector(NamedTuple):
    kinds: frozenset[int]
    children: tuple[frozenset[int], ...]
    first: bool
    parent: Selector | None


#: By the kind of node that they may select.
Selectors = dict[int, list[Selector]]


@cache
def selectors(language: str, texts: tuple[str, ...]) -> Selectors:
    found: Selectors = {}
    for text in texts:
        selector = _selector(language, text)
        for kind in selector.kinds:
            found.setdefault(kind, []).append(selector)
    return found


def selects(candidates: Iterable[Selector], node: Node, ancestors: list[Node]) -> bool:
    for selector in candidates:
        step: Selector | None = selector
        at, height = node, len(ancestors)
        while step and at.kind_id in step.kinds:
            if (step.children or step.first) and not _fits(step, at, ancestors[height - 1]):
                break
            if not (step := step.parent):
                return True
            if not height:
                break
            height -= 1
            at = ancestors[height]
    return False


def _fits(step: Selector, node: Node, parent: Node) -> bool:
    kinds = [child.kind_id for child in node.named_children]
    for wanted in step.children:
        if wanted.isdisjoint(kinds):
            return False
    return not step.first or node == next(it for it in parent.named_children if not it.is_extra)


def _selector(language: str, text: str) -> Selector:
    above, _, last = text.rpartition(" > ")
    kinds, *children = (_kinds(language, names) for names in last.lstrip("^").split(":"))
    parent = _selector(language, above) if above else None
    return Selector(kinds, tuple(children), last.startswith("^"), parent)


def _kinds(language: str, names: str) -> frozenset[int]:
    """A language and its base share selectors, so each may lack some of the names."""
    kinds = (grammar(language).id_for_node_kind(name, True) for name in names.split("|"))
    return frozenset(filter(None, kinds))
