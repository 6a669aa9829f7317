"""Loads a repository's files as one agent would."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import PurePosixPath

from msgspec import Struct

from scrimp.audit.discovery import Found, Reader, discover, is_within, user_rows
from scrimp.audit.documents import Document, blanked
from scrimp.audit.records import Item
from scrimp.audit.trees import MAX_BYTES, Tree
from scrimp.config.adapters import Adapter, Cap, InstructionFiles, Loading
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import well_formed
from scrimp.core.tokens import estimate_text

MAX_ITEMS, MAX_TOTAL_BYTES = 20_000, 64 << 20  # for one agent
MAX_IMPORTS = 1000  # in one file
MAX_DESCRIPTION = 1536  # characters of a skill's description that are offered to the model

_estimate = lru_cache(64)(estimate_text)
_NOT_TEXT = re.compile(r"\.(?:png|jpe?g|gif|webp|ico|pdf|zip|gz)\Z", re.I)
_EVERYTHING = {"**", "**/*"}
_REASONS = {
    "always": "at the start",
    "glob": "when a matching file is in play",
    "model": "described at the start, and read on demand",
    "manual": "only when named",
}


class Loaded(Struct, eq=False):
    item: Item
    tree: Tree
    folder: str = ""  # whose subtree it applies to
    document: Document | None = None
    text: str = ""  # what the agent sends, at the file's own offsets
    hidden_by: str = ""
    broken: bool = False  # a file of servers that cannot be parsed
    missing: list[tuple[str, int]] = []  # imports of no file, each with its line
    too_deep: list[tuple[str, int]] = []


class Loader:
    def __init__(self, adapter: Adapter, model: str, working: str, read: Reader) -> None:
        self.adapter, self.model, self.working, self.read = adapter, model, working, read
        self.loaded: list[Loaded] = []
        self._sent: dict[str, Loaded] = {}  # by real path, and by hash if copies are dropped
        self._spent = Counter[PurePosixPath]()  # of a shared cap, by folder
        self._bytes = 0

    def load(self, tree: Tree) -> None:
        own = tree.origin == "user"
        rows = user_rows(self.adapter, tree) if own else self.adapter.instruction_files
        working = "" if own else self.working
        found = discover(tree, rows, working, self.read)
        for each in sorted(found, key=lambda each: not is_within(working, each.folder)):
            if each.row.kind == "mcp":
                self.loaded += self._servers(tree, each)
            else:
                self._file(tree, each)

    def tokens(self, text: str) -> int:
        return _estimate(text.strip(), self.model)

    def _servers(self, tree: Tree, found: Found) -> Iterator[Loaded]:
        document = self.read(tree, found.path)
        if document and document.fields is None:
            entry = self._entry(tree, found.path, found.folder, counted=False)
            entry.item.kind, entry.broken = "mcp", True
            _never(entry.item, "it cannot be parsed")
            yield entry
        servers = document and document.value(found.row.key)
        for name, server in servers.items() if isinstance(servers, dict) else ():
            if isinstance(server, dict):
                entry = self._entry(tree, found.path, found.folder, counted=False)
                item = entry.item
                item.kind, item.name, item.reason = "mcp", name, "its tools are offered"
                if server.get("disabled") is True or server.get("enabled") is False:
                    _never(item, "it is turned off")
                yield entry

    def _entry(self, tree: Tree, path: str, folder: str, counted: bool = True) -> Loaded:
        shown, document = well_formed(tree.prefix + path), self.read(tree, path)
        self._bytes += len(document.text) if document and counted else 0
        if len(self.loaded) >= MAX_ITEMS or self._bytes > MAX_TOTAL_BYTES:
            raise ScrimpError(
                f"{self.adapter.id} would load over {MAX_ITEMS:,} files or {MAX_TOTAL_BYTES >> 20}"
                " MB. Look for a wide pattern, or for imports that multiply."
            )
        item = Item(
            kind="instructions",
            name=shown,
            path=shown,
            origin="outside" if tree.real(path) is None else tree.origin,
            loading="always",
            reason=_REASONS["always"],
        )
        if document and not document.too_large:
            item.sha256, item.bytes = document.sha256, len(document.content)
        return Loaded(item, tree, folder, document)

    def _file(self, tree: Tree, found: Found) -> None:
        row, entry = found.row, self._entry(tree, found.path, found.folder)
        item, document = entry.item, entry.document
        item.kind, item.loading = row.kind, _loading(row, document)
        item.reason = _REASONS.get(item.loading, "")
        if document and item.loading == "glob":
            item.globs = list(map(well_formed, document.globs(row.globs_key)))
            if _EVERYTHING.intersection(item.globs):
                item.loading, item.reason = "always", "its glob matches every file"
        below = not is_within(self.working, found.folder) and item.loading != "manual"
        if item.loading == "subtree" or (below and item.loading != "glob"):
            entry.folder = found.folder or posixpath.dirname(found.path)
            item.loading, item.reason = (
                "subtree",
                well_formed(f"when working under {entry.folder}/"),
            )
        if row.kind != "instructions":
            item.name = well_formed(_name(found.path, document))
        if found.hidden_by:
            entry.hidden_by = well_formed(tree.prefix + found.hidden_by)
            _never(item, f"{entry.hidden_by} is read instead")
            self.loaded.append(entry)
        elif self._send(entry, found.path) and row.kind == "instructions" and row.follows_imports:
            self._import(entry, [found.path])

    def _send(self, entry: Loaded, path: str, again: bool = False) -> bool:
        """Whether its text is new to the agent, and could be read."""
        item, document = entry.item, entry.document
        keys = [entry.tree.real(path) or path]
        keys += [item.sha256] if item.sha256 and "copies" in self.adapter.drops else []
        first = next(filter(None, map(self._sent.get, keys)), None)
        if first and not again and _covers(first, entry):
            if first.item.path != item.path:
                _never(item, f"the same as {first.item.path}, which is sent once")
                self.loaded.append(entry)
            return False
        self._sent |= dict.fromkeys(keys, entry)
        self.loaded.append(entry)
        if document is None:
            outside = item.origin == "outside"
            item.reason += "; not read, as it " + ("lies outside" if outside else "is unreadable")
            return False
        self._measure(entry, document)
        return item.loading != "never"

    def _measure(self, entry: Loaded, document: Document) -> None:
        item, cap = entry.item, self.adapter.cap
        rules = item.kind in ("instructions", "import")
        kept = len(document.text)
        if cap and rules and (item.origin != "user" or cap.scope == "skip"):
            kept = self._capped(entry, document, cap)
        if item.loading == "never":
            return
        if document.too_large:
            item.reason += f"; not read, as it is over {MAX_BYTES >> 20} MB"
            return
        dropped = document.dropped(self.adapter.drops) if rules else []
        entry.text = blanked(document.text, dropped)[:kept]
        item.tokens = self.tokens(blanked(document.text[:kept], dropped, ""))
        item.always_tokens = item.tokens if item.loading == "always" else 0
        if item.loading == "model" and item.kind != "import":
            about = document.strings("description")[:1] or document.lines[:1]
            item.always_tokens = self.tokens(f"{item.name}: {about[0][:MAX_DESCRIPTION]}")
        item.evidence = "estimated"

    def _capped(self, entry: Loaded, document: Document, cap: Cap) -> int:
        """How many characters of its text fit."""
        settings = cap.setting and self.read(entry.tree, cap.setting.file)
        chosen = settings and cap.setting and settings.value(cap.setting.key)
        room = limit = chosen if isinstance(chosen, int) and chosen >= 0 else cap.size
        size = len(document.content if cap.unit == "bytes" or document.too_large else document.text)
        if cap.scope == "total" and entry.item.loading in ("always", "subtree"):
            folder = PurePosixPath(entry.folder)
            room -= sum(self._spent[each] for each in (folder, *folder.parents))
            self._spent[folder] += min(size, room)
        if size <= room:
            return len(document.text)
        item, room = entry.item, 0 if cap.scope == "skip" else max(room, 0)
        if cap.unit == "bytes":
            kept = Document("", document.content[:room]).text
            item.cut_bytes = size - room
        else:
            kept = document.text[:room]
            item.cut_bytes = len(document.text[room:].encode())
        item.cut_from_line = kept.count("\n") + 1
        which = f"the cap of {limit:,} {cap.unit}" + " in all" * (cap.scope == "total")
        item.reason += f"; cut at {which}"
        if not room:
            _never(item, f"past {which}")
        return len(kept)

    def _import(self, parent: Loaded, chain: list[str]) -> None:
        rule, tree = self.adapter.imports, parent.tree
        if not rule or not parent.document:
            return
        for written, line in islice(parent.document.imports(rule, self.adapter.drops), MAX_IMPORTS):
            if rule.text_only and _NOT_TEXT.search(written):
                continue
            start = "" if rule.syntax != "@" else posixpath.dirname(chain[-1])
            path = posixpath.normpath(posixpath.join(start, written))
            if tree.origin == "user" and written.startswith("~/"):
                path = written[2:]
            elif written[:1] == "~" or (tree.origin != "user" and path.startswith(("/", "../"))):
                self.loaded.append(_outside(parent, written))
                continue
            if self.read(tree, path) is None and tree.real(path) is not None:
                parent.missing += [] if tree.exists(path) else [(written, line)]
            elif len(chain) > rule.depth:
                parent.too_deep.append((path, line))
            elif path not in chain:
                self._imported(parent, [*chain, path], line)

    def _imported(self, parent: Loaded, chain: list[str], line: int) -> None:
        rule, path = self.adapter.imports, chain[-1]
        entry = self._entry(parent.tree, path, parent.folder)
        item = entry.item
        item.kind, item.loading, item.imported_by = "import", parent.item.loading, parent.item.path
        item.reason = f"imported by {parent.item.path}:{line}"
        fenced = rule and rule.within_working_folder and item.origin == "repository"
        if fenced and not is_within(path, self.working):
            item.loading = "manual"
            item.reason += "; outside the working folder, so only once approved"
        if self._send(entry, path, again=bool(rule and rule.repeats)):
            self._import(entry, chain)


def _covers(first: Loaded, second: Loaded) -> bool:
    """Whether the first is in the context whenever the second would be."""
    alike = first.item.loading == second.item.loading != "glob" and first.folder == second.folder
    return first.item.loading == "always" or alike


def _never(item: Item, reason: str) -> None:
    item.loading, item.reason, item.tokens, item.always_tokens = "never", reason, 0, 0
    item.evidence = "estimated"


def _outside(parent: Loaded, written: str) -> Loaded:
    item = Item(
        kind="import",
        name=written,
        path=written,
        origin="outside",
        loading=parent.item.loading,
        reason=f"imported by {parent.item.path}; not read, as it lies outside",
        imported_by=parent.item.path,
    )
    return Loaded(item, parent.tree, parent.folder)


def _loading(row: InstructionFiles, document: Document | None) -> Loading:
    for mode in row.modes:
        values = [each.strip().lower() for each in document.strings(mode.key)] if document else []
        if any(values) if mode.equals is None else values == [str(mode.equals).lower()]:
            return mode.loading
    return row.loading


def _name(path: str, document: Document | None) -> str:
    folder, file = posixpath.split(path)
    if file == "SKILL.md":
        return posixpath.basename(folder)
    named = document.strings("name") if document else []
    return named[0][:200] if named else file.partition(".")[0]
