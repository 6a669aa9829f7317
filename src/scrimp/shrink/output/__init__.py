"""Shortens a command's output, knowing the tool from the output alone. See docs/compress.md."""

from typing import NamedTuple

from scrimp.shrink.output.shortener import Mode, Shortener

__all__ = ["Mode", "Shortened", "Shortener", "shorten"]


class Shortened(NamedTuple):
    text: str
    family: str  # the first tool that was recognised; empty if none was
    transforms: list[str]
    omitted_lines: int


def shorten(text: str, mode: Mode = "default") -> Shortened:
    """The result is never longer, and each omission is marked in place with `[scrimp: ...]`."""
    shortener = Shortener(mode)
    short = shortener.feed(text) + shortener.close()
    return Shortened(short, shortener.family, shortener.transforms, shortener.omitted_lines)
