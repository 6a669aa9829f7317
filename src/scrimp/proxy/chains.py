"""The histories that requests leave out when they name the reply that they continue."""

from collections.abc import Sequence

from msgspec import Raw, Struct

from scrimp.core.recent import Recent
from scrimp.wire.api import Asked, Meter

REMEMBERED = 64  # replies: a conversation's last two, so that a request can be tried again


class Chain(Struct, gc=False):
    key: str  # of its conversation
    system: Raw
    items: Sequence[Raw]  # as the client sent them, and the model's replies
    previous: str


class Chains:
    def __init__(self) -> None:
        self._known: Recent[str, Chain] = Recent(REMEMBERED)

    def before(self, asked: Asked) -> Chain | None:
        return self._known.get(asked.previous)

    def answered(self, key: str, asked: Asked, meter: Meter) -> None:
        """`asked` has its history in it. A stored conversation goes on under its own name."""
        if before := self.before(asked):
            self._known.pop(before.previous, None)
        name = asked.previous if asked.previous and asked.previous == asked.session else meter.id
        if name:  # A reply with no id must not become the history of requests that name none.
            items = [*asked.items, *meter.output]
            self._known[name] = Chain(key, asked.system, items, asked.previous)
