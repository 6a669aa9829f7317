"""The languages that have skeletons, as data/skeletons.toml describes them."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

import msgspec

from scrimp import data

if TYPE_CHECKING:
    import tree_sitter


class Language(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    grammar: str
    names: tuple[str, ...] = ()
    base: str = ""
    query: str = ""
    comment: str = "//"
    placeholder: str = ""


@cache
def languages() -> dict[str, Language]:
    return msgspec.toml.decode(data.read("skeletons.toml"), type=dict[str, Language])


def language_of(path_or_language: str) -> str | None:
    """By a file's extension, or a fence's tag."""
    word = path_or_language.rpartition(".")[2].lower()
    return next((name for name, it in languages().items() if word in (name, *it.names)), None)


@cache
def compiled(name: str) -> "tuple[tree_sitter.Language, tree_sitter.Query]":
    import tree_sitter

    module, _, function = languages()[name].grammar.partition(".")
    grammar = tree_sitter.Language(getattr(import_module(module), function)())
    return grammar, tree_sitter.Query(grammar, _query(name) + "(ERROR) @unparsed")


def _query(name: str) -> str:
    language = languages()[name]
    return (_query(language.base) if language.base else "") + language.query
