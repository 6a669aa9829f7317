"""Paths, scripts and make targets that a file names, and the repository no longer has.

Instructions also name examples, and files of other projects or yet to be made. So a name counts
only when something ties it to this repository: its folder exists, or git once had it.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from scrimp.audit.documents import Document, blanked
from scrimp.audit.git import departures
from scrimp.audit.trees import Tree

MAX_NAMES = 2000  # in one file

_PATH = re.compile(r"(?:\./)?((?:[\w.@+-]+/)*[\w.@+-]*)(?::[\w:-]+|#[\w-]+)?")
_FILE = re.compile(r"[\w-]\.[A-Za-z][A-Za-z0-9]{0,5}\Z")
_LINK = re.compile(r"\]\(<?([^\s()<>#?:]{1,300})(?:#[^\s)]*)?>?\)")
_PLACEHOLDER = re.compile(
    r"(?i:(?<![a-z])(?:foo|bar|baz|xxx+|my[a-z]*|your[a-z]*|some|specific|new|name|path/to|xyz|yyyy)(?![a-z]))"
    r"|(?<![A-Za-z])(?:[XYN]+)(?![A-Za-z])|\.\.\.|/(?:test_)?(?:file|example)\."
)
#: A line that says one of these may well name what is not there.
_HEDGE = re.compile(
    r"\b(?:e\.g|examples?|such as|like|for instance|creat\w+|generat\w+|writ(?:es?|ten)|outputs?"
    r"|saved?s?|stored?|add|new|no|not|never|don't|avoid|remov\w+|delet\w+|renam\w+|moved|old"
    r"|legacy|former\w*|previous\w*|was|if|optional\w*|instead|upstream|repo|\w*ignored)\b",
    re.I,
)
_COMMAND = re.compile(
    r"(?:^[ \t]*(?:\$ )?|&& )(make|(?:npm|pnpm) run) ([A-Za-z][\w:.-]*)"
    r"(?=[ \t]*(?:$|#|&&|--|\w+=))",
    re.M,
)
_ENTERED = re.compile(r"\bcd ([\w./-]+)").findall
_RUN = re.compile(
    r"(?:^[ \t]*(?:\$ )?\./|\b(?:python3?|pytest|bash|sh|node|uv run) )([\w./-]+)", re.M
)
_TARGETS = re.compile(r"^([^\s#:=][^#:=\n]*)::?(?![:=])", re.M)
_OPEN_ENDED = re.compile(r"^-?s?include\s|^%\s*:|^\.DEFAULT\s*:|^\$[({][^=\n]*$", re.M)


class Name(NamedTuple):
    path: str  # of the file that names it
    line: int
    written: str
    meant: tuple[str, ...]  # the paths that it may stand for
    what: str  # empty if only git can tell that it is meant as a path here


class Staleness:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._names: list[Name] = []

    def add_import(self, path: str, written: str, line: int) -> None:
        """`@name` may as well be a person or a package."""
        sure = _FILE.search(written) and ("/" in written or written.endswith(".md"))
        meant = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
        if sure and not (self._tree.ignored(meant) or self._tree.in_submodule(meant)):
            self._names.append(Name(path, line, written, (meant,), "imports"))

    def add(self, path: str, document: Document, generic: bool) -> None:
        """A `generic` file, such as a skill, may be about any repository."""
        for offset, written, what in islice(_mentions(document), MAX_NAMES):
            line = document.line(offset)
            hedged = _HEDGE.search(re.sub("`[^`]*`", "", document.lines[line - 1][:2000]))
            if _PLACEHOLDER.search(written) or (hedged and what != "links to"):
                continue
            folders = dict.fromkeys((posixpath.dirname(document.path), ""))
            meant = tuple(posixpath.normpath(posixpath.join(f, written)) for f in folders)
            if self._is_missing(written, meant):
                link = what == "links to"
                tied = (link or not generic) and self._is_anchored(written, meant, link)
                self._names.append(Name(path, line, written, meant, what * tied))

    def paths(self) -> Iterator[tuple[str, int, str]]:
        """The file, line and message of each."""
        moved = departures(self._tree.root, {path for name in self._names for path in name.meant})
        for name in dict.fromkeys(self._names):
            new = next((moved[path] for path in name.meant if path in moved), None)
            if name.what or new is not None:
                fate = "does not exist" if new is None else "no longer exists"
                fate = f"is now {new}" if new and self._tree.exists(new) else fate
                yield name.path, name.line, f"{name.what or 'names'} {name.written}, which {fate}"

    def commands(self, document: Document) -> Iterator[tuple[int, str]]:
        for start, end in (*document.fences, *document.code_spans):
            code = document.text[start:end]
            if any(map(self._tree.in_submodule, _ENTERED(code))):
                continue
            for found in _COMMAND.finditer(code):
                line, make = document.line(start + found.start(2)), found[1] == "make"
                known = self._targets if make else self._scripts
                hedged = _HEDGE.search(document.lines[line - 1][:2000].replace(found[0], ""))
                if known and found[2] not in known and not hedged:
                    owner = "no Makefile has that target" if make else "no package.json has it"
                    yield line, f"runs `{found[1]} {found[2]}`, but {owner}"

    def _is_missing(self, written: str, meant: tuple[str, ...]) -> bool:
        """It may be written from any folder, or be made by a build."""
        tree = self._tree
        inside = [path for path in meant if not path.startswith(("/", ".."))]
        if meant[0] not in inside or any(map(tree.exists, inside)):
            return False
        if any(tree.real(path) is None for path in inside):
            return False  # A finding would tell what lies beyond a link.
        ignored = any(tree.ignored(path + "/") or tree.in_submodule(path) for path in inside)
        return not ignored and not tree.has_ending(posixpath.normpath(written))

    def _is_anchored(self, written: str, meant: tuple[str, ...], link: bool) -> bool:
        """It looks like a file or folder, and starts in a folder that exists."""
        top, _, rest = written.removeprefix("./").partition("/")
        if not rest:
            return link
        # What lies in a tool's own dotted folder is often made on each machine.
        if not link and (top[:1] == "." or not (written[-1] == "/" or _FILE.search(written))):
            return False
        return any(self._tree.exists(path.removesuffix(rest.rstrip("/"))) for path in meant)

    def _contents(self, glob: str) -> Iterator[Document]:
        paths = self._tree.matching(glob)
        return (Document(path, self._tree.read(path) or b"") for path in paths)

    @cached_property
    def _targets(self) -> set[str]:
        """Of every Makefile. Empty if they cannot all be known."""
        texts = [each.text for each in self._contents("**/{Makefile,makefile,GNUmakefile}")]
        rules = [rule for text in texts for rule in _TARGETS.findall(text)]
        unknown = any(map(_OPEN_ENDED.search, texts)) or any("%" in rule for rule in rules)
        return set() if unknown or not self._tree.exists("Makefile") else {*" ".join(rules).split()}

    @cached_property
    def _scripts(self) -> set[str]:
        tables = [each.value("scripts") for each in self._contents("**/package.json")]
        names = {name for table in tables if isinstance(table, dict) for name in table}
        return names if self._tree.exists("package.json") else set()


def _mentions(document: Document) -> Iterator[tuple[int, str, str]]:
    for link in _LINK.finditer(blanked(document.prose, document.comments)):
        if _FILE.search(link[1]) and not re.search(r"[{$*]|^www\.|\.(?:com|org|html)$", link[1]):
            yield link.start(), unquote(link[1]), "links to"
    for start, end in document.code_spans:
        found = _PATH.fullmatch(document.text, start, end)
        linked = document.text.startswith("`](", end)
        if found and not linked and ("/" in found[1] or _FILE.search(found[1])):
            yield start, found[1], "names"
    for start, end in (*document.fences, *document.code_spans):
        for run in _RUN.finditer(document.text[start:end]):
            if (
                "/" in run[1]
                and _FILE.search(run[1])
                and not _PATH.fullmatch(document.text, start, end)
            ):
                yield start + run.start(1), run[1].removeprefix("./"), "runs"
