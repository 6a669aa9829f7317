"""What the planner is told, what it answers, and what it remembers of a conversation."""

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct

from scrimp.core.choices import Choices
from scrimp.core.turn import Feature, Purpose
from scrimp.planner.terms import Terms

#: Who is on the other end. A side call is one that the client makes outside its conversation.
Kind = Literal["interactive", "headless", "subagent", "side", "unknown"]

#: Places in a request: the tools and system prompt, and then each message by its index.
PREAMBLE = -1


def kind_of(agent: str, subagent: str, role: str, purpose: Purpose) -> Kind:
    if purpose:
        return "side"
    if subagent:
        return "subagent"
    return "headless" if role == "headless" else "interactive" if agent else "unknown"


def thread_name(session: str, subagent: str) -> str:
    return f"{session} {subagent}"


class Marker(Struct, frozen=True, order=True, gc=False):
    place: int
    long: bool = False


class Request(Struct, gc=False):
    thread: str  # names the conversation, or one subagent of it
    kind: Kind
    at: float  # seconds since the epoch
    terms: Terms
    sizes: Sequence[int] = ()  # bytes of the preamble, then of each message
    markers: Sequence[Marker] = ()  # the client's own, in order
    choices: Choices = Choices()
    subscription: bool = False
    client: str = ""  # requests that share this share a cache, and are likely to be alike
    refused: frozenset[Feature] = frozenset()  # by this upstream
    preamble: int = 0  # a hash
    #: A hash of everything up to the end of each place. Only needed if the end is not marked.
    prefixes: Sequence[int] = ()
    #: How many of the provider's look-back positions follow the message at this index.
    positions_after: Callable[[int], int] = lambda _: 0

    @property
    def last(self) -> int:
        return len(self.sizes) - 2

    def tokens_through(self, place: int) -> int:
        return round(sum(self.sizes[: place + 2]) * self.terms.tokens_per_byte)


class Plan(Struct, gc=False):
    """The default changes nothing."""

    added: list[Marker] = []
    long_through: int | None = None  # the client's markers up to this place take the long lifetime
    dropped: int = 0  # how many of the client's first markers make room
    long: bool = False  # the lifetime at the end of the request, whoever chose it

    def features(self) -> set[Feature]:
        long = self.long_through is not None or any(marker.long for marker in self.added)
        used: dict[Feature, object] = {"markers": self.added, "lifetime": long}
        return {feature for feature, how in used.items() if how}


class Memory(Struct, gc=False):
    """One thread, as of its last answered request."""

    kind: Kind
    at: float = 0  # when its cache was last read or written
    asked_at: float = 0  # the same, leaving out our own refreshes
    requests: int = 0
    last: int = PREAMBLE
    prompt: int = 0  # tokens
    whole: int = 0  # tokens, had nothing been removed
    long: bool = False
    touched: bool = False  # we have changed one of its requests
    pauses: int = 0  # that only the long lifetime would have outlasted
    gain: float = 0  # what the long lifetime would have saved over the short
