"""What the indexer needs from each agent's reader."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Self

from msgspec import Struct

from scrimp.core.jsonish import BAD_DATA
from scrimp.core.turn import Findings
from scrimp.logs.lines import Block

#: The most entries that a reader remembers while it waits for their request.
MAX_WAITING = 2000

_BLANK = re.compile(rb"[\0\s\xef\xbb\xbf]*").fullmatch
_EPOCH = datetime.fromtimestamp(0, UTC)
EARLIEST, LATEST = 946_684_800_000, 4_102_444_800_000  # 2000 and 2100


class LogReader(Struct, omit_defaults=True):
    """Reads one file, a record at a time.

    Its fields are its whole memory. They are stored in the ledger between runs, so that reading
    can go on from the next line; they must stay small, and hold no text of the conversation.
    A turn may be reported again with larger counts or more entries, and replaces the earlier one.
    """

    @classmethod
    def start(cls, path: str) -> Self:
        """A reader for the top of this file."""
        return cls()

    @staticmethod
    def is_document(path: str) -> bool:
        """Whether the whole file is one record, rewritten on every change."""
        return False

    def read(self, record: bytes, found: Findings) -> None:
        """Raises one of `BAD_DATA` for a bad record, and is then given the next."""
        raise NotImplementedError

    def try_read(self, record: bytes, found: Findings) -> str:
        """Returns what is wrong with the record, if anything."""
        try:
            self.read(record, found)
        except BAD_DATA as error:
            return "" if _BLANK(record) else str(error)
        return ""

    def lines_of(self, block: Block) -> list[Any]:
        """For `read_lines`. Decoding many and then reading them is faster than alternating."""
        return block.decoded(bytes)

    def read_lines(self, lines: list[Any], found: Findings) -> dict[int, str]:
        """Returns the problems by position."""
        return {n: bad for n, line in enumerate(lines) if (bad := self.try_read(line, found))}

    def pause(self, found: Findings) -> None:
        """No more records for now: report whatever is still held back."""


class StoreReader(LogReader):
    """Reads a log that is no stream of records: a database, or a folder of small files."""

    def changes(self, path: str) -> Iterator[Findings | str]:
        """What is new since its fields were stored, and what is wrong with each bad record."""
        raise NotImplementedError


def uncompressed_name(path: str) -> str:
    return path.removesuffix(".zst").removesuffix(".gz")


def milliseconds(timestamp: str) -> int:
    """An ISO 8601 time, taken as UTC if it names no zone."""
    try:
        moment = datetime.fromisoformat(timestamp)
    except ValueError:
        raise ValueError("its timestamp is missing or not ISO 8601") from None
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    at = (since.days * 86_400 + since.seconds) * 1000 + (since.microseconds + 500) // 1000
    if not EARLIEST <= at < LATEST:
        raise ValueError("its timestamp is outside the years 2000 to 2099")
    return at
