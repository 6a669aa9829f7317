"""The guard on a socket of the Responses API."""

from collections import deque
from collections.abc import Callable

import msgspec
from msgspec import Raw, Struct

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.proxy.guarding import BLOCKED, Guard, Outgoing
from scrimp.proxy.routing import Refused
from scrimp.wire.responses_reply import ENDINGS

_REMEMBERED = 400


class _Usage(Struct):
    total_tokens: int = 0


class _Response(Struct):
    usage: _Usage | None = None


class _Event(Struct):
    type: str = ""
    item: Raw = Raw()
    input: list[Raw] | str | None = None
    response: _Response | None = None
    stream_id: str | None = None
    previous_response_id: str | None = None


_EVENT = msgspec.json.Decoder(_Event)


class SocketGuard:
    """A socket's requests hold only what is new, so this keeps the end of what came before."""

    def __init__(self, guard: Guard, outgoing: Callable[[bytes], Outgoing]) -> None:
        self._guard, self._outgoing = guard, outgoing
        self._items: deque[Raw] = deque(maxlen=_REMEMBERED)
        self._tokens = 0
        self._unanswered: deque[Outgoing] = deque(maxlen=_REMEMBERED)

    async def refusal(self, message: bytes) -> bytes | None:
        """The event that answers a blocked request."""
        if (event := _event(message)).type != "response.create":
            return None
        if not event.previous_response_id:
            self._items.clear()
        outgoing = self._outgoing(message)
        outgoing.earlier, outgoing.earlier_tokens = list(self._items), self._tokens
        try:
            await self._guard.before(outgoing)
        except Refused as refused:
            error = msgspec.json.decode(outgoing.api.error(BLOCKED, f"scrimp: {refused}"))
            lane = {"stream_id": event.stream_id} if event.stream_id else {}
            return msgspec.json.encode({"type": "error", "status": BLOCKED, **error, **lane})
        self._unanswered.append(outgoing)
        self._items.extend(event.input if isinstance(event.input, list) else ())
        return None

    def received(self, message: bytes) -> None:
        event = _event(message)
        if event.type == "response.output_item.done" and event.item:
            self._items.append(event.item)
        elif event.type in (*ENDINGS, "error") and self._unanswered:
            usage = event.response and event.response.usage
            self._tokens = usage.total_tokens if usage else self._tokens
            self._guard.after(self._unanswered.popleft())


def _event(message: bytes) -> _Event:
    try:
        return decode(_EVENT, message)
    except BAD_DATA:
        return _Event()
