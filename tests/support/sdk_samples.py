"""JSON of every shape that a vendor's SDK declares, made from its types."""

import enum
import types
import typing
from collections import abc
from functools import cache
from typing import get_type_hints

import pydantic
from pydantic.alias_generators import to_camel
from typing_extensions import is_typeddict

_PLAIN = {str: "word", int: 7, float: 0.5, bool: True, bytes: "AAAA", type(None): None}
_LISTS = (list, abc.Iterable, abc.Sequence)
_DEPTH = 7


@cache
def samples(kind, depth=0):
    """Together they take each branch of each union, and an object has every field."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind in _PLAIN:
        return [_PLAIN[kind]]
    if origin is typing.Annotated:
        return samples(arguments[0], depth)
    if origin in (typing.Union, types.UnionType):
        return [value for branch in arguments for value in samples(branch, depth)]
    if origin is typing.Literal:
        return [arguments[0]]
    if origin in _LISTS or getattr(origin, "__name__", "") == "SequenceNotStr":
        return [[value] for value in samples(arguments[0], depth)]
    if isinstance(kind, enum.EnumMeta):
        return [next((member.value for member in kind), "word")]
    if depth > _DEPTH or not (fields := _fields(kind)):
        return [{}]
    choices = {name: samples(field, depth + 1) for name, field in fields.items()}
    if kind.__module__.startswith("google"):  # Its JSON leaves out what has no value.
        choices = {name: [v for v in values if v is not None] for name, values in choices.items()}
    elif "type" in choices:
        choices["type"] = choices["type"][:1]
    return [
        {name: values[turn % len(values)] for name, values in choices.items()}
        for turn in range(max(map(len, choices.values())))
    ]


def _fields(kind):
    if is_typeddict(kind):
        return get_type_hints(kind)
    if pydantic.BaseModel not in getattr(kind, "__mro__", ())[1:]:
        return {}
    kind.model_rebuild()
    named = to_camel if kind.__module__.startswith("google") else str
    return {f.alias or named(name): f.annotation for name, f in kind.model_fields.items()}
