"""Plans and meters each response on a socket of the Responses API as a request of its own."""

from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

import msgspec
from msgspec import Struct

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.proxy.metering import Measurement
from scrimp.proxy.saver import REFUSING, Change, Saver
from scrimp.wire.api import Headers
from scrimp.wire.responses_reply import ENDINGS


class _Envelope(Struct, gc=False):
    type: str = ""
    stream_id: str | None = None
    status: int | str | None = None
    headers: dict[str, object] | None = None


class _Pending(Struct, gc=False):
    measurement: Measurement
    request: bytes
    change: Change | None


_ENVELOPE = msgspec.json.Decoder(_Envelope)


class Lanes:
    """Requests with the same `stream_id` are answered in order, and their events repeat it."""

    def __init__(
        self,
        measure: Callable[[bytes], Measurement],
        prepare: Callable[[bytes], Awaitable[Change | None]],
        saver: Saver,
        headers: Headers,
    ) -> None:
        self._measure, self._prepare, self._saver, self._headers = measure, prepare, saver, headers
        self._lanes: dict[str | None, deque[_Pending]] = {}
        self._steering = b"{}"

    def busy(self) -> bool:
        return bool(self._lanes)

    async def sent(self, message: bytes) -> bytes:
        """What the upstream is sent in its place."""
        envelope = _envelope(message)
        if envelope.type == "response.create":
            change = await self._prepare(message)
            self._begin(envelope.stream_id, message, change)
            return (change and change.body) or message
        if envelope.type == "response.steer":
            self._steering = message
        return message

    def received(self, message: bytes) -> bytes | None:
        """If it refuses what we added, the request to send again. The client is then not told."""
        envelope = _envelope(message)
        kind, name = envelope.type, envelope.stream_id
        lane = self._lanes.get(name)
        if kind in ("response.created", "error") and lane and lane[0].measurement.meter.error:
            self._end(name)  # That response had no ending but its error.
        if kind == "response.created" and name not in self._lanes:
            self._begin(name, self._steering)  # The provider follows steering up by itself.
        if name not in self._lanes:
            return None
        pending, *queued = self._lanes[name]
        measurement, change = pending.measurement, pending.change
        refused = kind == "error" and not measurement.meter.id
        # Behind other requests, it would be answered out of its turn.
        may_retry = refused and envelope.status in REFUSING and not queued
        if may_retry and change and self._saver.take_back(change, message, ""):
            return change.body or pending.request
        if refused and isinstance(envelope.status, int):
            headers = {key.lower(): str(value) for key, value in (envelope.headers or {}).items()}
            measurement.respond(envelope.status, headers)
        measurement.event(message)
        if refused or kind in ENDINGS:
            self._end(name)
        return None

    def close(self, cut: str) -> None:
        while self._lanes:
            self._end(next(iter(self._lanes)), cut)

    def _begin(self, name: str | None, request: bytes, change: Change | None = None) -> None:
        measurement = self._measure(request)
        if change:
            measurement.on_billed = partial(self._saver.answered, change, measurement.meter)
        measurement.respond(200, self._headers)
        self._headers = {}  # The quota in the handshake is out of date after one request.
        self._lanes.setdefault(name, deque()).append(_Pending(measurement, request, change))

    def _end(self, name: str | None, cut: str = "") -> None:
        self._lanes[name].popleft().measurement.finish(cut)
        if not self._lanes[name]:
            del self._lanes[name]


def _envelope(message: bytes) -> _Envelope:
    try:
        return decode(_ENVELOPE, message)
    except BAD_DATA:
        return _Envelope()
