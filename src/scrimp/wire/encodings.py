"""Undoes a Content-Encoding a piece at a time, never producing more than a limit."""

import zlib
from collections.abc import Callable
from typing import Any

#: The most that any provider accepts in one request.
MAX_BODY_BYTES = 128 * 2**20


class TooLarge(ValueError):
    pass


class Decompressor:
    """Raises `ValueError` for data that it cannot decode, and `TooLarge` past the limit."""

    def __init__(self, encoding: str) -> None:
        self._encoding, self._left = encoding.strip().lower(), MAX_BODY_BYTES
        self._step: Callable[[bytes, int], bytes] | None = None

    def feed(self, data: bytes) -> bytes:
        if self._encoding not in ("", "identity"):
            try:
                self._step = self._step or _stepper(self._encoding)
                data = self._step(data, self._left + 1)
            except Exception as error:  # Each library has errors of its own.
                raise ValueError(f"cannot decode {self._encoding}: {error}") from None
        self._left -= len(data)
        if self._left < 0:
            raise TooLarge("it is over the limit of 128 MB")
        return data


def _stepper(encoding: str) -> Callable[[bytes, int], bytes]:
    if encoding == "br":
        import brotli

        process = brotli.Decompressor().process
        return lambda data, most: process(data, output_buffer_limit=most)
    if encoding == "zstd":
        from compression import zstd

        return _Frames(zstd.ZstdDecompressor).step
    if encoding in ("gzip", "x-gzip", "deflate"):
        return _Frames(lambda: zlib.decompressobj(32 + zlib.MAX_WBITS)).step
    raise ValueError("unknown encoding")


class _Frames:
    """A body may be several compressed frames in a row, and a decompressor reads only one."""

    def __init__(self, new: Callable[[], Any]) -> None:
        self._new, self._frame = new, new()

    def step(self, data: bytes, most: int) -> bytes:
        out = bytearray()
        while data and len(out) < most:
            out += self._frame.decompress(data, most - len(out))
            if not self._frame.eof:
                break
            data, self._frame = self._frame.unused_data, self._new()
        return bytes(out)
