"""Globs as git reads them, with braces. RE2 runs them, since a repository may have written them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import re2

MAX_ALTERNATIVES = 64

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_OPTIONS = re2.Options()
_OPTIONS.never_nl, _OPTIONS.log_errors = True, False


def expanded(glob: str) -> list[str]:
    """`*.{c,h}` is `*.c` and `*.h`."""
    done: list[str] = []
    waiting = [glob]
    while waiting and len(done) + len(waiting) <= MAX_ALTERNATIVES:
        each = waiting.pop()
        if found := _BRACES.search(each):
            before, after = each[: found.start()], each[found.end() :]
            waiting += [before + word + after for word in reversed(found[1].split(","))]
        else:
            done.append(each)
    return done + waiting


def expression(globs: Iterable[str]) -> Any:
    """Finds a line that is, or lies under, a path that any of them matches. Bad ones match none."""
    return _compiled(tuple(globs))


@lru_cache(1024)
def _compiled(globs: tuple[str, ...]) -> Any:
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    parts = []
    for glob in globs:
        with suppress(ValueError):
            parts.append(GitIgnoreBasicPattern.pattern_to_regex(glob)[0])
    with suppress(re2.error):
        if any(parts):
            return re2.compile(encoded(f"(?m){'|'.join(filter(None, parts))}"), _OPTIONS)
    return re2.compile(rb"[^\s\S]")


def encoded(path: str) -> bytes:
    return path.encode(errors="replace")
