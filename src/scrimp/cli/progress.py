"""A line that shows how far a long job has got."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_AFTER_S = 0.4
_EVERY_S = 0.1


@contextmanager
def showing_progress(
    title: str, amount: Callable[[int], str]
) -> Iterator[Callable[[int, int], None] | None]:
    """Yields what to call with the work done and its total, if anyone is watching."""
    due, line = time.monotonic() + _AFTER_S, ""

    def show(done: int, total: int) -> None:
        nonlocal due, line
        if time.monotonic() >= due:
            due = time.monotonic() + _EVERY_S
            line = f"{title}: {done * 100 // max(total, 1)}% of {amount(total)}"
            click.echo(f"\r{line}", nl=False, err=True)

    try:
        yield show if sys.stderr.isatty() else None
    finally:
        if line:
            click.echo(f"\r{' ' * len(line)}\r", nl=False, err=True)
