"""The state of a working tree, and a fingerprint of its content.

The fingerprint is a hash of git's index, with each file that differs from it hashed anew. So it
costs one `git status`, and staging or committing leaves it as it was.
"""

import hashlib
import os
import re
import stat
import subprocess
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from threading import Thread

from xxhash import xxh3_128, xxh3_128_hexdigest

from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.handoff.records import Source
from scrimp.system.git import run_git
from scrimp.system.repository import STATE, git_top, is_git_top

MAX_FILES_WITHOUT_GIT = 50_000
MAX_HASHED_BYTES = 64_000_000  # a larger file goes by its size and times

_STATUS = ("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--show-stash")
_CHANGES = ("--no-renames", "--untracked-files=all", "--ignore-submodules=none")
_INDEX = ("ls-files", "-z", "--stage", "-v")
_FIELDS_BEFORE_PATH = {b"1": 8, b"u": 10, b"?": 1}
#: Entries that `git status` does not read for us: submodules, and those it was told to skip.
_UNWATCHED = re.compile(rb"\0(?:H 160000|[^H] \d+) [^\t]+\t([^\0]+)")
_NOT_SOURCE = (STATE, "__pycache__")
_INSTALLED = ("node_modules", ".venv", ".pytest_cache", ".mypy_cache", ".ruff_cache")


def is_ignored(folder: Path) -> bool:
    if git_top(folder) in (None, folder):
        return False
    return run_git(folder, "check-ignore", "-q", ".").returncode == 0


def read_source(root: Path) -> Source:
    if top := git_top(root):
        return _of_repository(top)
    entries = {name: _entry(root, name, "sha1") for name in sorted(_walked(root))}
    whole = b"\0".join(entries.values())
    files = {_shown(name): _short(entry) for name, entry in entries.items()}
    return Source(xxh3_128_hexdigest(whole), files=files)


def stamps(root: Path) -> dict[str, tuple[int, ...]]:
    """They show a file that was written, even if it was then put back."""
    top, found = git_top(root), dict[str, tuple[int, ...]]()
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = _checked(run_git(top, *listing)).split(b"\0") if top else _walked(root)
    for name in filter(_is_source, names):
        path = os.path.join(top or root, os.fsdecode(name))
        try:
            status = os.lstat(path)
        except OSError:
            continue
        if not stat.S_ISDIR(status.st_mode):
            found[_shown(name)] = status.st_size, status.st_mtime_ns, status.st_mode
        elif is_git_top(path):
            folder = _shown(name).rstrip("/")
            found |= {f"{folder}/{inner}": each for inner, each in stamps(Path(path)).items()}
    return found


def file_hash(root: Path, name: str) -> str:
    """Empty if there is no such file."""
    return _short(_entry(root, os.fsencode(name), "sha1")) or "folder" * (root / name).is_dir()


def _of_repository(top: Path) -> Source:
    statuses = []
    scanning = Thread(target=lambda: statuses.append(run_git(top, *_STATUS, *_CHANGES)))
    scanning.start()
    index = _checked(run_git(top, *_INDEX))
    unwatched = _UNWATCHED.findall(b"\0" + index)
    algorithm = "sha256" if index.find(b"\t") > 60 else "sha1"
    scanning.join()
    source, changed = _parsed(_checked(statuses[0]))
    fresh = {n: _entry(top, n, algorithm) for n in changed.union(unwatched) if _is_source(n)}
    source.fingerprint = _fingerprint(index, fresh)
    source.files = {_shown(name): _short(fresh[name]) for name in sorted(changed & fresh.keys())}
    source.uncommitted = len(source.files)
    return source


def _parsed(status: bytes) -> tuple[Source, set[bytes]]:
    source, changed = Source(git=True), set()
    for line in status.split(b"\0")[:-1]:
        if before := _FIELDS_BEFORE_PATH.get(line[:1]):
            changed.add(line.split(b" ", before)[-1].rstrip(b"/"))
            source.conflicts += line[:1] == b"u"
            continue
        _, key, value = _shown(line).split(" ", 2)
        if key == "branch.oid" and value != "(initial)":
            source.head = value
        elif key == "branch.head" and value != "(detached)":
            source.branch = value
        elif key == "stash":
            source.stashes = int(value)
    return source, changed


def _fingerprint(index: bytes, fresh: dict[bytes, bytes]) -> str:
    """The index is sorted by path, so it is searched, and hashed in a few long stretches."""

    def path_at(offset: int) -> bytes:
        start = index.rfind(b"\0", 0, offset) + 1
        return index[index.index(b"\t", start) + 1 : index.index(b"\0", start)]

    def position(name: bytes) -> int:
        return bisect_left(range(len(index)), name, key=path_at)

    spans = [(name, name + b"\0", entry) for name, entry in fresh.items()]
    spans.append((f"{STATE}/".encode(), f"{STATE}0".encode(), b""))
    hasher, view, taken = xxh3_128(), memoryview(index), 0
    for first, beyond, entry in sorted(spans):
        hasher.update(view[taken : position(first)])
        hasher.update(entry and entry + b"\0")
        taken = position(beyond)
    hasher.update(view[taken:])
    return hasher.hexdigest()


def _entry(top: Path, name: bytes, algorithm: str) -> bytes:
    """As git's index would list it. Empty if it is gone."""
    path = os.path.join(top, os.fsdecode(name))
    try:
        status = os.lstat(path)
    except OSError:
        return b""
    mode = "100755" if status.st_mode & 0o100 and os.name != "nt" else "100644"
    if stat.S_ISDIR(status.st_mode):
        if not is_git_top(path):
            return b""
        mode, digest = "160000", _of_repository(Path(path)).fingerprint
    else:
        mode = "120000" if stat.S_ISLNK(status.st_mode) else mode
        content = _content(path, status)
        digest = hashlib.new(algorithm, b"blob %d\0%s" % (len(content), content)).hexdigest()
    return f"H {mode} {digest} 0\t".encode() + name


def _content(path: str, status: os.stat_result) -> bytes:
    try:
        if stat.S_ISLNK(status.st_mode):
            return os.fsencode(os.readlink(path))
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_HASHED_BYTES:
            return Path(path).read_bytes()
    except OSError:
        pass
    return b"%d %d %d" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _walked(root: Path) -> Iterator[bytes]:
    count = 0
    for parent, folders, files in os.walk(root):
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        folders[:] = [name for name in folders if name not in (*_NOT_SOURCE, *_INSTALLED, ".git")]
        if (count := count + len(files)) > MAX_FILES_WITHOUT_GIT:
            raise ScrimpError(
                f"{printable(str(root))} has no git repository, and over"
                f" {MAX_FILES_WITHOUT_GIT:,} files. Run this in your project's folder."
            )
        folder = Path(parent).relative_to(root)
        yield from (os.fsencode((folder / name).as_posix()) for name in files + links)


def _is_source(name: bytes) -> bool:
    return bool(name) and not any(part in _NOT_SOURCE for part in _shown(name).split("/"))


def _checked(done: subprocess.CompletedProcess[bytes]) -> bytes:
    if done.returncode:
        reason = _shown(done.stderr).strip().partition("\n")[0]
        raise ScrimpError(f"Cannot read the repository: {printable(reason)}. Try `git status`.")
    return done.stdout


def _short(entry: bytes) -> str:
    return xxh3_128_hexdigest(entry)[:16] if entry else ""


def _shown(name: bytes) -> str:
    return name.decode(errors="replace")
