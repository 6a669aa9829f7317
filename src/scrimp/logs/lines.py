"""Cuts a stream into lines, without copying them out of the buffer that they were read into."""

from collections.abc import Callable, Iterator
from io import BufferedIOBase

from msgspec import Struct

from scrimp.core.jsonish import BAD_DATA

#: A line of more bytes than this is worth measuring without decoding it.
LONG_LINE = 2000

_BLOCK_BYTES = 1 << 17  # It stays in the processor's cache while it is decoded.
_BUFFER_BYTES = 1 << 20
_MAX_SPARE_BYTES = 1 << 23
_NEWLINE = ord("\n")
_spare: list[bytearray] = []  # Clearing a new buffer takes longer than reading a small log.


class Block(Struct, gc=False):
    """The first `size` bytes of a buffer. The next block overwrites them, so keep no `Raw`."""

    buffer: bytearray
    size: int

    @property
    def is_unfinished(self) -> bool:
        return self.buffer[self.size - 1] != _NEWLINE

    def copy(self) -> bytes:
        return bytes(memoryview(self.buffer)[: self.size])

    def decoded[T](
        self,
        decode: Callable[[memoryview], T],
        measure: Callable[[bytearray, int, int], T | None] | None = None,
    ) -> list[T | bytes]:
        """Each line, or its bytes if it does not decode at once. Long ones try `measure` first."""
        buffer, view, size = self.buffer, memoryview(self.buffer), self.size
        lines: list[T | bytes] = []
        start = 0
        while start < size:
            end = buffer.index(_NEWLINE, start) + 1
            try:
                found = measure(buffer, start, end) if measure and end - start > LONG_LINE else None
                lines.append(found or decode(view[start:end]))
            except BAD_DATA:
                lines.append(bytes(view[start:end]))
            start = end
        return lines


def blocks(stream: BufferedIOBase, limit: int) -> Iterator[Block | int]:
    """Whole lines, then a last one that has no end. Of a line over the limit, only its length."""
    buffer = _spare.pop() if _spare else _new_buffer()
    view, held = memoryview(buffer), 0
    while count := stream.readinto(view[held : min(held + _BLOCK_BYTES, limit)]):
        end = buffer.rfind(_NEWLINE, held, held + count) + 1
        held += count
        if end:
            yield Block(buffer, end)
            view[: held - end] = view[end:held]
            held -= end
        elif held == limit:
            yield held + _skip_line(stream)
            held = 0
        elif held == len(buffer):
            buffer = buffer * 2
            view = memoryview(buffer)
    if held:
        yield Block(buffer, held)
    if len(buffer) <= _MAX_SPARE_BYTES:
        _spare.append(buffer)


def _new_buffer() -> bytearray:
    """A large allocation starts 16 bytes into a page, where AMD's Zen 3 copies far slower."""
    buffer = bytearray(64 + _BUFFER_BYTES)
    del buffer[:64]  # which moves its start, and copies nothing
    return buffer


def _skip_line(stream: BufferedIOBase) -> int:
    skipped = 0
    while part := stream.readline(_BLOCK_BYTES):
        skipped += len(part)
        if part[-1] == _NEWLINE:
            break
    return skipped
