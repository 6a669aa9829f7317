"""The MCP server's input, which the SDK would read with no limit to a line."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import BinaryIO

import msgspec
from mcp import types

MAX_LINE_BYTES = 1_000_000

_END_BYTES = 300
_ID = rb'"id": ?(-?[1-9]\d{0,17}|0|"[\w.:-]{1,100}")'
#: Clients write a request's id before its parameters, or last of all.
_FIRST_ID = re.compile(rb"\{[^{]*?%s," % _ID).match
_LAST_ID = re.compile(rb"%s ?\}\s*\Z" % _ID).search


async def lines(
    stream: BinaryIO, refuse: Callable[[types.JSONRPCError], Awaitable[None]]
) -> AsyncIterator[str]:
    while line := await asyncio.to_thread(stream.readline, MAX_LINE_BYTES + 1):
        if len(line.removesuffix(b"\n")) <= MAX_LINE_BYTES:
            yield line.decode(errors="replace")
            continue
        end = await asyncio.to_thread(_skip_line, stream, line)
        found = _FIRST_ID(line[:_END_BYTES]) or _LAST_ID(end)
        id = msgspec.json.decode(found[1]) if found else None
        message = "The request is over the limit of 1 MB."
        error = types.ErrorData(code=types.INVALID_REQUEST, message=message)
        await refuse(types.JSONRPCError(jsonrpc="2.0", id=id, error=error))


def _skip_line(stream: BinaryIO, end: bytes) -> bytes:
    """Returns its last bytes."""
    while not end.endswith(b"\n") and (more := stream.readline(MAX_LINE_BYTES)):
        end = end[-_END_BYTES:] + more
    return end[-_END_BYTES:]
