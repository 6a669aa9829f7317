"""Imports a package's modules without all that its `__init__` would import."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec, module_from_spec


@contextmanager
def deferring(package: str) -> Iterator[None]:
    """Meanwhile the package is an empty stand-in, which loads it if asked for anything."""
    if package in sys.modules or not (spec := find_spec(package)):
        yield
        return

    def withdraw() -> None:
        if sys.modules.get(package) is stand_in:
            del sys.modules[package]

    def forward(name: str) -> object:
        withdraw()
        return getattr(import_module(package), name)

    stand_in = sys.modules[package] = module_from_spec(spec)
    vars(stand_in)["__getattr__"] = forward
    try:
        yield
    finally:
        withdraw()
