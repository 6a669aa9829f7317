"""Which files an adapter's patterns find, and which of them hide others."""

import glob
import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from string import Template
from typing import NamedTuple

from msgspec.structs import replace

from scrimp.audit.documents import Document
from scrimp.audit.globs import encoded, expanded, expression
from scrimp.audit.trees import Tree
from scrimp.config.adapters import Adapter, InstructionFiles

MAX_LISTED = 256  # patterns in one of an agent's settings

Reader = Callable[[Tree, str], Document | None]


class Found(NamedTuple):
    row: InstructionFiles
    folder: str  # that the pattern was matched from
    path: str
    hidden_by: str = ""


def is_within(folder: str, outer: str) -> bool:
    return not outer or f"{folder}/".startswith(f"{outer}/")


def user_rows(adapter: Adapter, home: Tree) -> list[InstructionFiles]:
    """Where the agent's own variables have moved them, still by their path from the home folder."""
    given = {name: value for name, value in os.environ.items() if value}

    def moved(pattern: str) -> str:
        for start, place in adapter.user_moves.items():
            if pattern.startswith(start):
                with suppress(KeyError, ValueError):  # It is not set, or is on another drive.
                    path = os.path.expanduser(Template(place).substitute(given))
                    path = glob.escape(os.path.relpath(path, home.root).replace(os.sep, "/"))
                    return posixpath.normpath(f"{path}/{pattern[len(start) :]}")
        return pattern

    return [replace(row, pattern=moved(row.pattern)) for row in adapter.user_files]


def discover(
    tree: Tree, rows: Sequence[InstructionFiles], working: str, read: Reader
) -> list[Found]:
    """In the order of loading: the outer folders first, and within one the order of the rows."""
    found: dict[tuple[str, str], Found] = {}
    firsts: dict[tuple[str, str], Found] = {}
    for row in rows:
        earlier = {each.folder for each in found.values()}
        if row.fallback and any(is_within(working, folder) for folder in earlier):
            continue
        for folder, path in _matches(tree, row, working, read):
            if row.fallback and folder in earlier:
                continue
            each = Found(row, folder, path)
            first = firsts.setdefault((row.group, folder), each) if row.group else each
            each = each if first.row is row else each._replace(hidden_by=first.path)
            # `.claude/CLAUDE.md` is the root's own file, not the `CLAUDE.md` of a folder.
            known = found.get((row.kind, path))
            if known is None or len(folder) < len(known.folder):
                found[row.kind, path] = each
    return sorted(found.values(), key=lambda each: each.folder.split("/"))


def _matches(
    tree: Tree, row: InstructionFiles, working: str, read: Reader
) -> Iterator[tuple[str, str]]:
    settings = row.renamed_by and read(tree, posixpath.join(working, row.renamed_by.file))
    renamed = settings and row.renamed_by and settings.strings(row.renamed_by.key)[:MAX_LISTED]
    for pattern in renamed or [row.pattern]:
        for folder, path in _placed(tree, pattern, row.folders != "root"):
            if row.folders == "working" and folder != working:
                continue
            if row.key and row.kind == "instructions":
                listing = read(tree, path)
                for listed in listing.strings(row.key)[:MAX_LISTED] if listing else ():
                    yield from _placed(tree, listed, False)
            else:
                yield folder, path


def _placed(tree: Tree, pattern: str, anywhere: bool) -> Iterator[tuple[str, str]]:
    pattern = posixpath.normpath(pattern.replace("\\", "/"))
    if pattern.startswith("/" if tree.origin == "user" else ("/", "../")):
        return
    for path in tree.matching("**/" + pattern if anywhere else pattern):
        names = path.split("/")
        for depth in range(len(names) if anywhere else 1):
            if _is_itself(pattern, "/".join(names[depth:])):
                yield "/".join(names[:depth]), path
                break


def _is_itself(pattern: str, path: str) -> bool:
    """Git's globs also match whatever lies in a folder that they match."""
    search = expression("/" + each for each in expanded(pattern)).search
    in_folder = not pattern.endswith("**") and search(encoded(posixpath.dirname(path)))
    return bool(search(encoded(path))) and not in_folder
