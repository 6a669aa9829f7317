"""The files of a repository, of one of its commits, or of the home folder.

Paths are relative, with forward slashes. Nothing is read through a link that leaves a repository.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from scrimp.audit.git import is_checkout
from scrimp.audit.globs import encoded, expanded, expression
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.system.git import git, run_git
from scrimp.system.repository import is_git_top

MAX_FILES = 2_000_000
MAX_BYTES = 8 << 20  # of one file. No agent's context would hold more.
MAX_LINKS = 2  # to folders, one inside another

_NOT_ENTERED = {".git", "node_modules", "__pycache__"}
_IDENT = re.compile(rb"\$Id: [0-9a-f]{40,64} \$")
_WILD = re.compile(r"\[[^]]*\]|[*?/\\]")


class Tree:
    origin: Literal["repository", "user"] = "repository"
    prefix = ""  # of a path, when it is shown

    def __init__(self, root: Path) -> None:
        self.root = root
        self._ignores: dict[str, list[tuple[bool, Any]]] = {}
        self._holding: dict[str, list[str]] = {}

    def read(self, path: str) -> bytes | None:
        """At most one byte over the limit. None for anything but a readable, ordinary file."""
        with suppress(OSError, ValueError):
            if os.path.isfile(self.root / path) and self.real(path) is not None:
                with open(self.root / path, "rb") as file:
                    return file.read(MAX_BYTES + 1)
        return None

    def real(self, path: str) -> str | None:
        """Where its links lead, or None if that is outside."""
        with suppress(ValueError):
            return Path(os.path.realpath(self.root / path)).relative_to(self.root).as_posix()
        return None

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.root / path)

    def matching(self, glob: str) -> list[str]:
        """Files that a glob from the root matches, or that lie in a folder that it matches."""
        return sorted({path for each in expanded(glob) for path in self._matching(each)})

    def has_ending(self, path: str) -> bool:
        """Whether the path of any file or folder ends with these names."""
        return f"/{path}\n" in self._listing or f"/{path}/" in self._listing

    def ignored(self, path: str) -> bool:
        """By a .gitignore, of which the nearest decides. A folder's path ends with a slash."""
        folder = path.rstrip("/")
        while folder:
            folder = folder.rpartition("/")[0]
            for negated, rules in self._ignores_in(folder):
                if rules.search(encoded(path[len(folder) :].lstrip("/"))):
                    return not negated
        return False

    def kept_out_of_git(self, path: str) -> bool:
        """Git knows its other lists, and what it tracks in spite of them."""
        code = run_git(self.root, "check-ignore", "--quiet", "--", f"./{path}").returncode
        return code == 0 if code in (0, 1) else self.ignored(path)

    def in_submodule(self, path: str) -> bool:
        """Their files are not listed, and a plain clone does not have them."""
        return f"{posixpath.normpath(path)}/".startswith(self._submodules)

    @cached_property
    def _submodules(self) -> tuple[str, ...]:
        listed = re.findall(rb"(?m)^[ \t]*path *= *(.*\S)", self.read(".gitmodules") or b"")
        return tuple(f"{os.fsdecode(path)}/" for path in listed)

    def paths(self) -> Iterator[str]:
        """Ignored folders are left out, but for those with a leading dot, where agents' own lie."""
        waiting, count = [("", 0)], 0
        while waiting:
            folder, links = waiting.pop()
            entries = _entries(os.path.join(self.root, folder))
            names = {entry.name for entry in entries}
            if ".gitignore" not in names:
                self._ignores[folder.rstrip("/")] = []
            nested = ".git" in names and is_git_top(self.root / folder)
            if folder and (nested or "pyvenv.cfg" in names):
                continue
            if (count := count + len(entries)) > MAX_FILES:
                root = printable(str(self.root))
                raise ScrimpError(f"{root} holds over {MAX_FILES:,} files. Name a repository.")
            for entry in entries:
                path, linked = folder + entry.name, entry.is_symlink()
                if not (os.path.isdir(entry) if linked else entry.is_dir()):
                    yield path
                elif self._enters(path, links + 1 if linked else 0):
                    waiting.append((path + "/", links + linked))

    def _enters(self, path: str, links: int) -> bool:
        if path.rpartition("/")[2] in _NOT_ENTERED:
            return False
        if links:
            target, parent = self.real(path), self.real(posixpath.dirname(path))
            if links > MAX_LINKS or target in (None, ".") or f"{parent}/".startswith(f"{target}/"):
                return False
        return "/." in f"/{path}" or not self.ignored(path + "/")

    @cached_property
    def _listing(self) -> str:
        return "".join([f"/{path}\n" for path in self.paths() if "\n" not in path])

    def _matching(self, glob: str) -> list[str]:
        """Only paths that hold the glob's longest plain word need be tried, and few do."""
        word = max(_WILD.split(glob), key=len)
        if word not in self._holding:
            lines = self._listing.split("\n")[:-1] if word in self._listing else []
            self._holding[word] = [line[1:] for line in lines if word in line]
        if not (paths := self._holding[word]):
            return []
        search = expression(["/" + glob]).search
        return [path for path in paths if search(encoded(path))]

    def any_match(self, glob: str) -> bool:
        """As an agent matches a rule's glob, at its most generous: at any depth."""
        globs = ["**/" + each.removeprefix("./").lstrip("/") for each in expanded(glob)]
        return bool(expression(globs).search(encoded(self._listing)))

    def _ignores_in(self, folder: str) -> list[tuple[bool, Any]]:
        """Each run of rules that are or are not negated, the last first."""
        if folder not in self._ignores:
            content = self.read(posixpath.join(folder, ".gitignore")) or b""
            lines = content.decode("utf-8-sig", "replace").splitlines()
            rules = [line for line in lines if line.strip() and line[0] != "#"]
            self._ignores[folder] = [
                (negated, expression(rule[negated:] for rule in run))
                for negated, run in groupby(reversed(rules), lambda rule: rule[0] == "!")
            ]
        return self._ignores[folder]


class Commit(Tree):
    """As it would be checked out here, with the submodules that are."""

    def __init__(self, root: Path, commit: str) -> None:
        super().__init__(root)
        self._working = Tree(root)
        self._links: dict[str, str] = {}
        self._files: dict[str, tuple[str, str]] = {}  # each one's repository, and its blob there
        self._inner: list[str] = []  # the folders of submodules, each ending with a slash
        self._unfetched: list[str] = []  # those that lack their commit
        self._add("", commit)

    def _add(self, top: str, commit: str) -> None:
        if (listing := git(self.root / top, "ls-tree", "-rz", commit)) is None:
            self._unfetched.append(top)
        for line in os.fsdecode(listing or b"").split("\0")[:-1]:
            about, name = line.split("\t", 1)
            (mode, kind, blob), path = about.split(), top + name
            if mode == "120000":
                target = os.fsdecode(git(self.root / top, "cat-file", "blob", blob) or b"")
                self._links[path] = posixpath.join(posixpath.dirname(path), target)
            elif kind == "blob":
                self._files[path] = top, blob
            elif self._working.real(path) == path and is_git_top(self.root / path):
                self._inner.append(f"{path}/")
                self._add(f"{path}/", blob)

    def read(self, path: str) -> bytes | None:
        real = self._fetched(self.real(path) or "")
        top, blob = self._files.get(real, ("", ""))
        if not blob or (content := git(self.root / top, "cat-file", "blob", blob)) is None:
            return None
        # Git may have converted it. Asking git to would run the repository's filters.
        now = self._working.read(real) or b""
        content = _converted_like(now, content[: MAX_BYTES + 1], blob)[: MAX_BYTES + 1]
        return (
            now
            if content == now or is_checkout(self.root / top, real[len(top) :], blob)
            else content
        )

    def _fetched(self, path: str) -> str:
        if top := next(filter(path.startswith, self._unfetched), None):
            raise ScrimpError(
                f"The submodule {printable(top)} lacks the commit to compare with."
                " Fetch more of its history."
            )
        return path

    def real(self, path: str) -> str | None:
        for _ in range(MAX_LINKS + 2):
            path = posixpath.normpath(path)
            link = next((each for each in self._links if f"{path}/".startswith(f"{each}/")), None)
            if link is None:
                return None if path.startswith(("/", "../")) else path
            path = self._links[link] + path[len(link) :]
        return None

    def exists(self, path: str) -> bool:
        return self.real(path) in self._files

    def paths(self) -> Iterator[str]:
        yield from self._below("", self._files)
        for link in self._below("", self._links):
            if (target := self.real(link)) is None or target in self._files:
                yield link
            else:
                inside = self._below(self._fetched(f"{target}/"), self._files)
                yield from (link + path[len(target) :] for path in inside)

    def _below(self, folder: str, paths: Iterable[str]) -> Iterator[str]:
        """As in a working tree, the listing stops at a submodule."""
        closed = tuple(top for top in self._inner if top.startswith(folder))
        return (path for path in paths if path.startswith(folder) and not path.startswith(closed))


class Home(Tree):
    """The user's own links are followed wherever they lead."""

    origin = "user"
    prefix = "~/"

    def real(self, path: str) -> str | None:
        return os.path.realpath(self.root / path)

    def _matching(self, glob: str) -> list[str]:
        return [path.relative_to(self.root).as_posix() for path in self.root.glob(glob)]


def _converted_like(now: bytes, content: bytes, blob: str) -> bytes:
    """With the `ident` and line ends that the working file shows git to write."""
    if _IDENT.search(now):
        content = content.replace(b"$Id$", b"$Id: %s $" % blob.encode())
    if now.count(b"\r\n") == now.count(b"\n") > 0:
        return content.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    return now if now.replace(b"\r\n", b"\n") == content else content


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []
