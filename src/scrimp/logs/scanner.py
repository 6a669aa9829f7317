"""Reads the next stretch of one log. It touches no ledger, so any process can do it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from io import BufferedReader, FileIO
from typing import cast

import msgspec
import xxhash
from msgspec import Raw, Struct

from scrimp.core.formats import well_formed
from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.turn import Findings
from scrimp.ledger.runs import Run, runs_of
from scrimp.logs.agents import LogFile
from scrimp.logs.lines import Block, blocks
from scrimp.logs.reader import LogReader, StoreReader, uncompressed_name
from scrimp.system.secret_names import redact_names, redact_remembered

#: No provider accepts a larger request, so no record of one is larger.
MAX_RECORD_BYTES = 128_000_000
STRETCH_BYTES = 32_000_000
STRETCH_TURNS = 10_000
_TOO_LONG = "it is over the limit of 128 MB"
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
    runs: list[Run] = []  # the turns, once they are packed


def scan(file: LogFile, cursor: Cursor, redact: Sequence[str] = ()) -> Iterator[Stretch]:
    """Read to the end of the file, in stretches that are each small enough to hold and store.

    Their names are redacted, by the built-in rules and the patterns in `redact`.
    """
    for stretch in _scan(file, cursor):
        clean, memory = redact_names(stretch.findings, redact), bytes(stretch.cursor.memory)
        stretch.cursor.memory = Raw(redact_remembered(memory, clean, redact))
        yield stretch


def scan_packed(file: LogFile, cursor: Cursor, redact: Sequence[str]) -> Iterator[Stretch]:
    """Estimates stay among the findings, since the ledger may have no use for them."""
    for stretch in scan(file, cursor, redact):
        turns = stretch.findings.turns
        stretch.runs = runs_of([turn for turn in turns if turn.evidence != "estimated"])
        stretch.findings.turns = [turn for turn in turns if turn.evidence == "estimated"]
        yield stretch


def _scan(file: LogFile, cursor: Cursor) -> Iterator[Stretch]:
    found = Findings()
    try:
        kind: type[LogReader] = import_module(f"scrimp.logs.{file.reader}").Reader
        if issubclass(kind, StoreReader):
            known = msgspec.json.decode(cursor.memory, type=kind | None)
            yield from _scan_store(file, known or kind())
            return
        with open_log(file.path) as stream:
            document = kind.is_document(uncompressed_name(file.path))
            sealed = not document and not file.path.endswith(_COMPRESSED)
            if cursor.offset and sealed and cursor.seal == _seal(stream, cursor.offset):
                reader = msgspec.json.decode(cursor.memory, type=kind)
            else:
                named = well_formed(file.path)  # Readers take names from it.
                cursor, reader = Cursor(), kind.start(named, *file.arguments)
            stream.seek(cursor.offset)
            read = (
                partial(_read_document, stream)
                if document
                else partial(_read, blocks(stream, MAX_RECORD_BYTES))
            )
            finished = False
            while not finished:
                cursor = msgspec.structs.replace(cursor)
                finished = read(reader, cursor, found)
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


def _scan_store(file: LogFile, reader: StoreReader) -> Iterator[Stretch]:
    found, cursor = Findings(), Cursor()
    for change in reader.changes(file.path):
        if isinstance(change, str):
            _note(cursor, change)
        else:
            found.extend(change)
        if len(found.turns) >= STRETCH_TURNS:
            yield Stretch(file, found, Cursor(), finished=False)
            found = Findings()
    cursor.memory = Raw(msgspec.json.encode(reader))
    yield Stretch(file, found, cursor, finished=True)


def open_log(path: str) -> BufferedReader:
    if path.endswith(".zst"):
        from compression import zstd

        return cast(BufferedReader, zstd.open(path))
    if path.endswith(".gz"):
        import gzip

        return cast(BufferedReader, gzip.open(path))
    return BufferedReader(FileIO(path), 4096)


def decoded[T](path: str, decoder: msgspec.json.Decoder[T]) -> Iterator[T]:
    """The records of a log that can be read. Indexing has named whatever is wrong with it."""
    # Each decompressor has errors of its own.
    with suppress(Exception), open_log(path) as stream:
        read = stream.read if uncompressed_name(path).endswith(".json") else stream.readline
        while record := read(MAX_RECORD_BYTES):
            try:
                yield decode(decoder, record)
            except BAD_DATA:
                continue


def _seal(stream: BufferedReader, offset: int) -> int:
    position, start = stream.tell(), stream.seek(max(0, offset - _SEAL_BYTES))
    seal = xxhash.xxh3_64_intdigest(stream.read(offset - start))
    stream.seek(position)
    return seal


def _read(
    blocks: Iterator[Block | int], reader: LogReader, cursor: Cursor, found: Findings
) -> bool:
    """Move the cursor over one stretch, and say whether that reached the end."""
    stop = cursor.offset + STRETCH_BYTES
    for block in blocks:
        if isinstance(block, int):
            cursor.lines += 1
            _note(cursor, f"line {cursor.lines}: {_TOO_LONG}")
        elif not block.is_unfinished:
            lines = reader.lines_of(block)
            for position, problem in reader.read_lines(lines, found).items():
                _note(cursor, f"line {cursor.lines + position + 1}: {problem}")
            cursor.lines += len(lines)
        elif reader.try_read(block.copy(), found):
            return True  # It is still being written, and must wait.
        cursor.offset += block if isinstance(block, int) else block.size
        if cursor.offset >= stop or len(found.turns) >= STRETCH_TURNS:
            return False
    return True


def _read_document(
    stream: BufferedReader, reader: LogReader, cursor: Cursor, found: Findings
) -> bool:
    record = stream.read(MAX_RECORD_BYTES)
    if problem := _TOO_LONG if len(record) == MAX_RECORD_BYTES else reader.try_read(record, found):
        _note(cursor, problem)
    return True


def _note(cursor: Cursor, problem: str) -> None:
    cursor.bad_lines += 1
    cursor.first_problem = cursor.first_problem or problem[:200]
