"""Meters a socket of the Responses API, giving each response on it a measurement of its own."""

from collections import deque
from collections.abc import Callable

import msgspec
from msgspec import Struct

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.proxy.metering import Measurement
from scrimp.wire.api import Headers
from scrimp.wire.responses_reply import ENDINGS


class _Envelope(Struct, gc=False):
    type: str = ""
    stream_id: str | None = None
    status: int | str | None = None
    headers: dict[str, object] | None = None


_ENVELOPE = msgspec.json.Decoder(_Envelope)


class Lanes:
    """Requests with the same `stream_id` are answered in order, and their events repeat it."""

    def __init__(self, measure: Callable[[bytes], Measurement], headers: Headers) -> None:
        self._measure, self._headers = measure, headers
        self._lanes: dict[str | None, deque[Measurement]] = {}
        self._steering = b"{}"

    def busy(self) -> bool:
        return bool(self._lanes)

    def sent(self, message: bytes) -> None:
        envelope = _envelope(message)
        if envelope.type == "response.create":
            self._begin(envelope.stream_id, message)
        elif envelope.type == "response.steer":
            self._steering = message

    def received(self, message: bytes) -> None:
        envelope = _envelope(message)
        kind, name = envelope.type, envelope.stream_id
        lane = self._lanes.get(name)
        if kind in ("response.created", "error") and lane and lane[0].meter.error:
            self._end(name)  # That response had no ending but its error.
        if kind == "response.created" and name not in self._lanes:
            self._begin(name, self._steering)  # The provider follows steering up by itself.
        if name not in self._lanes:
            return
        measurement = self._lanes[name][0]
        refused = kind == "error" and not measurement.meter.id
        if refused and isinstance(envelope.status, int):
            headers = {key.lower(): str(value) for key, value in (envelope.headers or {}).items()}
            measurement.respond(envelope.status, headers)
        measurement.event(message)
        if refused or kind in ENDINGS:
            self._end(name)

    def close(self, cut: str) -> None:
        while self._lanes:
            self._end(next(iter(self._lanes)), cut)

    def _begin(self, name: str | None, request: bytes) -> None:
        measurement = self._measure(request)
        measurement.respond(200, self._headers)
        self._headers = {}  # The quota in the handshake is out of date after one request.
        self._lanes.setdefault(name, deque()).append(measurement)

    def _end(self, name: str | None, cut: str = "") -> None:
        self._lanes[name].popleft().finish(cut)
        if not self._lanes[name]:
            del self._lanes[name]


def _envelope(message: bytes) -> _Envelope:
    try:
        return decode(_ENVELOPE, message)
    except BAD_DATA:
        return _Envelope()
