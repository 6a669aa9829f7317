"""Logs that are one JSON document, rewritten on every change."""

from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.logs.reader import LogReader


class DocumentReader(LogReader):
    """Nothing is remembered between runs."""

    path: bytes = b""

    @classmethod
    def start(cls, path: str) -> Self:
        return cls(path.encode(errors="surrogateescape"))

    @staticmethod
    def is_document(path: str) -> bool:
        return True

    def file(self) -> Path:
        return Path(self.path.decode(errors="surrogateescape"))


class BadMessages:
    """Each message is read `with` it, so that a bad one is reported after the others."""

    _first: BaseException | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        if is_bad := isinstance(error, BAD_DATA):
            self._first = self._first or error
        return is_bad

    def report(self) -> None:
        if self._first:
            raise self._first


def neighbour[T](file: Path, kind: type[T]) -> T:
    """What the file holds, or the defaults if it is missing or damaged."""
    with suppress(OSError, *BAD_DATA):
        return decode(msgspec.json.Decoder(kind), file.read_bytes())
    return kind()
