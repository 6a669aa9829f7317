"""Asks git about the past. Only plumbing is used, which runs no command that a repository sets."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from scrimp.core.errors import ScrimpError
from scrimp.system.git import git

MAX_COMMITS = 2000
MAX_PATHS = 200

_INDEXED = re.compile(
    rb"\d+ (\w+) 0\t[^\0]*\0 +ctime: (\d+):(\d+)\s+mtime: (\d+):(\d+)\s.*?size: (\d+)", re.S
)


def fork_point(root: Path, ref: str) -> str:
    if found := git(root, "merge-base", "--end-of-options", ref, "HEAD"):
        return found.decode().strip()
    raise ScrimpError(
        f"git knows no commit that {ref!r} and HEAD share. Check the name, or fetch more history."
    )


def is_checkout(root: Path, path: str, blob: str) -> bool:
    """Whether the file is untouched since git last matched it to this blob, through any filter.

    Git's own comparisons would run the filter if in doubt, so this reads its index instead.
    """
    listing = git(root, "--literal-pathspecs", "ls-files", "-sz", "--debug", "--", path)
    if (entry := _INDEXED.match(listing or b"")) and entry[1].decode() == blob:
        with suppress(OSError):
            now = os.stat(root / path)
            seen = *divmod(now.st_ctime_ns, 10**9), *divmod(now.st_mtime_ns, 10**9), now.st_size
            return seen == tuple(map(int, entry.groups()[1:]))
    return False


def departures(root: Path, paths: Collection[str]) -> dict[str, str]:
    """Those of these files and folders that git once had, each with its new name or with none."""
    paths = sorted(p for p in paths if p.isprintable() and not p.startswith(".."))[:MAX_PATHS]
    commits = paths and git(root, "rev-list", f"--max-count={MAX_COMMITS}", "HEAD")
    if not commits:
        return {}
    compare = "--literal-pathspecs", "diff-tree", "--stdin", "-r", "--relative"
    removing = git(root, *compare, "-s", "--diff-filter=D", "--", *paths, given=commits) or b""
    listing = "-z", "-M", "--name-status", "--diff-filter=DR"
    staged = git(root, "diff-index", "--cached", "--relative", *listing, "HEAD") or b""
    past = removing and git(root, *compare, "--no-commit-id", *listing, given=removing)
    moves: dict[str, str] = {}
    words = iter(os.fsdecode(staged + (past or b"")).split("\0")[:-1])
    for status in words:
        old = next(words)
        moves.setdefault(old, next(words) if status[0] == "R" else "")
    return {path: new for path in paths if (new := _new_name(path, moves)) is not None}


def _new_name(path: str, moves: dict[str, str]) -> str | None:
    if path in moves:
        return moves[path]
    inside = [(old[len(path) :], new) for old, new in moves.items() if old.startswith(path + "/")]
    moved = (new.removesuffix(rest) for rest, new in inside if new.endswith(rest))
    return next(moved, "") if inside else None
