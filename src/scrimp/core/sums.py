"""Adds up records whose fields are all numbers."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import astuple


def added[S: Struct](kind: type[S], each: Iterable[S]) -> S:
    return kind(*map(sum, zip(*map(astuple, each), strict=True)))
