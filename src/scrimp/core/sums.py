"""Adds up records whose fields are all numbers."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import astuple

S = TypeVar("S", bound=Struct)


def added(kind: type[S], each: Iterable[S]) -> S:
    return kind(*map(sum, zip(*map(astuple, each), strict=True)))
