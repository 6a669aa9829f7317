"""Checks a source archive, or a tree unpacked from one, against the manifest inside it.

    python scripts/manifest.py [ARCHIVE | FOLDER]

It is also the build hook that writes that manifest, so no commit has one to keep up to date.
"""

import os
import sys
import tarfile
from collections.abc import Iterator
from fnmatch import fnmatchcase
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

NAME = "SOURCE-MANIFEST.sha256"
_WRITTEN_BY_THE_BUILD = (NAME, "PKG-INFO")


def get_build_hook() -> type:
    """Hatchling calls this. Checking needs only the standard library."""
    from hatchling.builders.hooks.plugin.interface import BuildHookInterface

    class Hook(BuildHookInterface[Any]):
        def initialize(self, version: str, build_data: dict[str, Any]) -> None:
            found = self.build_config.builder.recurse_included_files()
            paths = {Path(each.distribution_path).as_posix(): each.path for each in found}
            paths |= {name: path for path, name in build_data["force_include"].items()}
            hashes = _hashes({name: Path(path).read_bytes() for name, path in paths.items()})
            self._folder = TemporaryDirectory()
            manifest = Path(self._folder.name, NAME)
            manifest.write_bytes("".join(f"{hashes[n]}  {n}\n" for n in sorted(hashes)).encode())
            build_data["force_include"][str(manifest)] = NAME

        def finalize(self, *_: object) -> None:
            self._folder.cleanup()

    return Hook


def drift(files: dict[str, bytes]) -> list[str]:
    lines = files[NAME].decode().splitlines()
    listed = {name: digest for digest, _, name in (line.partition("  ") for line in lines)}
    found = _hashes(files)
    return [
        f"{'added' if name not in listed else 'changed' if name in found else 'missing'}: {name}"
        for name in sorted(listed | found)
        if listed.get(name) != found.get(name)
    ]


def _hashes(files: dict[str, bytes]) -> dict[str, str]:
    names = files.keys() - _WRITTEN_BY_THE_BUILD
    return {name: sha256(files[name]).hexdigest() for name in names}


def _in_archive(path: Path) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(path) as archive:
        for member in archive:
            if not member.isdir():
                file = archive.extractfile(member) if member.isfile() else None
                yield member.name.partition("/")[2], file.read() if file else b""


def _in_tree(root: Path) -> Iterator[tuple[str, bytes]]:
    """Without what `make` leaves, which .gitignore names. That file is in the manifest too."""
    rules = [".git/", *(root / ".gitignore").read_text().split()]
    for folder, folders, files in os.walk(root):

        def kept(names: list[str], at_top: bool = Path(folder) == root) -> list[str]:
            patterns = [rule.strip("/") for rule in rules if at_top or rule[0] != "/"]
            return [n for n in names if not any(fnmatchcase(n, each) for each in patterns)]

        folders[:] = kept(folders)
        for path in (Path(folder, name) for name in kept(files)):
            yield path.relative_to(root).as_posix(), path.read_bytes()


def main(path: Path) -> None:
    try:
        files = dict(_in_tree(path) if path.is_dir() else _in_archive(path))
    except (OSError, EOFError, tarfile.TarError) as error:
        sys.exit(f"Cannot read {path} as scrimp's source: {str(error).splitlines()[0].rstrip(':')}")
    if NAME not in files:
        sys.exit(f"{path} has no {NAME}. Only an archive from `python -m build --sdist` has one.")
    if differences := drift(files):
        sys.exit("\n".join(differences))
    print(f"{len(_hashes(files))} files match {NAME}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1])
