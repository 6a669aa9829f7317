"""Asks git about the past. Only plumbing is used, which runs no command that a repository sets."""

import os
from collections.abc import Collection
from pathlib import Path

from scrimp.core.errors import ScrimpError
from scrimp.system.git import git

MAX_COMMITS = 2000
MAX_PATHS = 200


def fork_point(root: Path, ref: str) -> str:
    if found := git(root, "merge-base", "--end-of-options", ref, "HEAD"):
        return found.decode().strip()
    raise ScrimpError(
        f"git knows no commit that {ref!r} and HEAD share. Check the name, or fetch more history."
    )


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
