"""Reads the next stretch of one log. It touches no ledger, so any process can do it."""

import os
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import IO, cast

import msgspec
import xxhash
from msgspec import Raw, Struct

from scrimp.core.jsonish import BAD_DATA
from scrimp.core.turn import Findings
from scrimp.logs.agents import LogFile
from scrimp.logs.reader import LogReader

#: No provider accepts a larger request, so no record of one is larger.
MAX_RECORD_BYTES = 128_000_000
STRETCH_BYTES = 32_000_000
STRETCH_TURNS = 10_000
_SEAL_BYTES = 512
_COMPRESSED = (".zst", ".gz")


class Cursor(Struct, array_like=True, gc=False):
    """Where reading goes on from."""

    offset: int = 0
    seal: int = 0  # a hash of the bytes before `offset`, which shows whether the file was rewritten
    lines: int = 0
    bad_lines: int = 0
    first_problem: str = ""
    memory: Raw = Raw(b"null")


class Stretch(Struct, gc=False):
    file: LogFile
    findings: Findings
    cursor: Cursor
    finished: bool
    error: str = ""  # why the rest of the file cannot be read


def scan(file: LogFile, cursor: Cursor) -> Iterator[Stretch]:
    """Read to the end of the file, in stretches that are each small enough to hold and store."""
    found = Findings()
    try:
        with _open(file.path) as stream:
            kind: type[LogReader] = import_module(f"scrimp.logs.{file.reader}").Reader
            document = kind.is_document(file.path.removesuffix(".zst").removesuffix(".gz"))
            sealed = not document and not file.path.endswith(_COMPRESSED)
            if cursor.offset and sealed and cursor.seal == _seal(stream, cursor.offset):
                reader = msgspec.json.decode(cursor.memory, type=kind)
            else:
                cursor, reader = Cursor(), kind.start(file.path)
                stream.seek(0)
            finished = False
            while not finished:
                cursor = msgspec.structs.replace(cursor)
                finished = _read(stream, reader, document, cursor, found)
                reader.pause(found)
                cursor.memory = Raw(msgspec.json.encode(reader))
                cursor.seal = _seal(stream, cursor.offset) if sealed else 0
                yield Stretch(file, found, cursor, finished)
                found = Findings()
    except FileNotFoundError:
        yield Stretch(file, found, Cursor(), finished=True)
    except Exception as error:  # Each decompressor has errors of its own.
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        yield Stretch(file, found, Cursor(), finished=True, error=reason)


def _open(path: str) -> IO[bytes]:
    if path.endswith(".zst"):
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
        return cast(IO[bytes], zstd.open(path))
    if path.endswith(".gz"):
        import gzip

        return cast(IO[bytes], gzip.open(path))
    return open(path, "rb", buffering=1 << 18)


def _seal(stream: IO[bytes], offset: int) -> int:
    """Leaves the stream at `offset`."""
    start = stream.seek(max(0, offset - _SEAL_BYTES), os.SEEK_SET)
    return xxhash.xxh3_64_intdigest(stream.read(offset - start))


def _read(
    stream: IO[bytes], reader: LogReader, document: bool, cursor: Cursor, found: Findings
) -> bool:
    """Move the cursor over one stretch, and say whether that reached the end."""
    next_record, read, turns = (
        stream.read if document else stream.readline,
        reader.read,
        found.turns,
    )
    offset, lines, stop = cursor.offset, cursor.lines, cursor.offset + STRETCH_BYTES
    while (
        offset < stop and len(turns) < STRETCH_TURNS and (record := next_record(MAX_RECORD_BYTES))
    ):
        size, problem = len(record), ""
        if size == MAX_RECORD_BYTES:
            problem = "it is over the limit of 128 MB"
            while not record.endswith(b"\n") and (record := stream.readline(1 << 20)):
                size += len(record)
        else:
            try:
                read(record, found)
            except BAD_DATA as error:
                if not document and not record.endswith(b"\n"):
                    break  # The agent is still writing it.
                if record.strip(b"\0 \t\r\n\xef\xbb\xbf"):
                    problem = str(error)[:200]
        offset += size
        lines += record.endswith(b"\n")
        if problem:
            cursor.bad_lines += 1
            place = "" if document else f"line {lines}: "
            cursor.first_problem = cursor.first_problem or place + problem
    cursor.offset, cursor.lines = offset, lines
    return offset < stop and len(turns) < STRETCH_TURNS
