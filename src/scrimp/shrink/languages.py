"""The languages that have skeletons, as data/skeletons.toml describes them."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import msgspec

from scrimp import data

if TYPE_CHECKING:
    import tree_sitter


class Language(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    grammar: str
    names: tuple[str, ...]
    bodies: tuple[str, ...]
    definitions: tuple[str, ...]
    hint: str
    comments: tuple[str, ...]
    wrappers: tuple[str, ...] = ()
    docstrings: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    comment: str = "//"
    placeholder: str = ""
    preprocessed: bool = False


@cache
def languages() -> dict[str, Language]:
    tables: dict[str, dict[str, Any]] = msgspec.toml.decode(data.read("skeletons.toml"))
    for table in tables.values():
        table.setdefault("names", [])
        for key, value in tables.get(table.pop("base", ""), {}).items():
            if key != "names":
                own = table.get(key)
                table[key] = value + own if isinstance(own, list) else own or value
    return msgspec.convert(tables, dict[str, Language])


def language_of(path_or_language: str) -> str | None:
    """By a file's extension, or a fence's tag."""
    return _by_name().get(path_or_language.rpartition(".")[2].lower())


@cache
def grammar(name: str) -> tree_sitter.Language:
    import tree_sitter

    module, _, function = languages()[name].grammar.partition(".")
    return tree_sitter.Language(getattr(import_module(module), function)())


@cache
def _by_name() -> dict[str, str]:
    return {word: name for name, it in languages().items() for word in (name, *it.names)}
