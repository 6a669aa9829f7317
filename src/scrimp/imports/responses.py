"""Reads a saved reply of any supported API, with the meters that the proxy uses."""

import re
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from scrimp.core.formats import well_formed
from scrimp.core.subjects import MAX_NAME
from scrimp.core.turn import Thread, Turn
from scrimp.wire.apis import metered_api
from scrimp.wire.encodings import MAX_BODY_BYTES
from scrimp.wire.stream import ReplyReader

#: A file has no URL, so a field that only one API writes stands for that API's path.
_SHAPES = {
    "/v1/chat/completions": re.compile(rb'"object"\s*:\s*"chat\.completion'),
    "/v1/responses": re.compile(rb'"object"\s*:\s*"response"|"type"\s*:\s*"response\.'),
    "/v1/messages": re.compile(rb'"type"\s*:\s*"message(?:_start)?"'),
    "/v1beta/models/saved:generateContent": re.compile(rb'"usageMetadata"\s*:'),
}
_CREATED = re.compile(rb'"created(?:_at)?"\s*:\s*(\d{10})\b')


def read_response(path: Path) -> list[Turn]:
    """Nothing, if it is not a reply with usage."""
    status = path.stat()
    content = path.read_bytes() if status.st_size <= MAX_BODY_BYTES else b""
    url = next((url for url, shape in _SHAPES.items() if shape.search(content)), "")
    if not (api := metered_api(url)):
        return []
    reader = ReplyReader(meter := api.meter({}))
    reader.feed(content)
    reader.close()
    if not (meter.usage and meter.usage.total):
        return []
    created = None if api.name == "anthropic" else _CREATED.search(content)
    folder = well_formed(path.absolute().parent.name)
    turn = Turn(
        meter.id if meter.named else f"saved {xxh3_128_hexdigest(b''.join(content.split()))}",
        int(created[1]) * 1000 if created else status.st_mtime_ns // 10**6,
        Thread("", f"saved {folder}"),
        meter.model[:MAX_NAME],
        meter.usage,
        meter.tier[:MAX_NAME],
        anonymous=not meter.named,
        copied=True,  # A log or the proxy knows its conversation and its time, and so wins.
        source="import",
        evidence="provider-reported" if meter.counted_output else "declared",
    )
    return meter.turns(turn)
