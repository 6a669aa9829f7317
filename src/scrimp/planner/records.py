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


class Clearing(Struct, frozen=True, gc=False):
    """What the provider is asked to clear: the results of all but the latest `keep` calls."""

    keep: int
    spared: list[str]  # tools whose results are neither cleared nor counted
    place: int  # the last that stays as it is when the boundary next moves
    before: int  # the same for the boundary before this one
    sizes: list[int]  # of the other tools' results
    expects_some: bool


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
    clears: bool = False  # the API can clear results, and the client has not asked it to
    self_cached: bool = False  # the provider caches it unasked
    takes_key: bool = False  # the API has a cache key, and the client has set none
    edits: bool = False  # it holds its whole history, and none of that may be bound
    #: A hash of everything up to the end of each place. Only needed if the end is not marked.
    prefixes: Sequence[int] = ()
    #: How many of the provider's look-back positions follow the message at this index.
    positions_after: Callable[[int], int] = lambda _: 0

    @property
    def last(self) -> int:
        return len(self.sizes) - 2

    @property
    def asks_long(self) -> bool:
        """Whether the client's own last marker has the long lifetime."""
        return bool(self.markers) and self.markers[-1].long

    @property
    def shortens(self) -> bool:
        choices = self.choices
        return choices.profile == "lean" and choices.tool_compression and self.kind != "side"

    @property
    def warms(self) -> bool:
        """Whether its cache may be refreshed in the pause that follows it."""
        wanted = self.choices.keep_warm and self.choices.profile != "observe"
        main = self.kind not in ("side", "subagent")
        return wanted and main and not self.subscription and "keep_warm" not in self.refused

    @property
    def can_clear(self) -> bool:
        return self.clears and "clearing" not in self.refused

    @property
    def may_clear(self) -> bool:
        """Moving the boundary pays only with a marker on it."""
        return self.can_clear and self.choices.cache_markers and "markers" not in self.refused

    def tokens_through(self, place: int) -> int:
        return round(sum(self.sizes[: place + 2]) * self.terms.tokens_per_byte)


class Plan(Struct, gc=False):
    """The default changes nothing."""

    added: list[Marker] = []
    long_through: int | None = None  # the client's markers up to this place take the long lifetime
    dropped: int = 0  # how many of the client's first markers make room
    long: bool = False  # the lifetime of what is meant to last, whoever chose it
    clearing: Clearing | None = None
    moved: bool = False  # this request is the first with its boundary
    cache_key: bool = False
    edited: bool = False  # this request is the first with some old results changed
    removed: int = 0  # bytes, by cuts
    repeats: int = 0  # fresh results that the model asked for because of a cut or a clearing
    cuts: list[tuple[str, int, int]] = []  # as in `Saving`

    def features(self) -> set[Feature]:
        long = self.long_through is not None or any(marker.long for marker in self.added)
        used: dict[Feature, object] = {
            "markers": self.added,
            "lifetime": long,
            "cache_key": self.cache_key,
            "clearing": self.clearing,
        }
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
    cleared: int = 0  # calls
    long: bool = False
    touched: bool = False  # we have changed one of its requests
    clock: tuple[int, int] = Terms().clock
    pauses: int = 0  # that only the long lifetime would have outlasted
    gain: float = 0  # what the long lifetime would have saved over the short
    repeated: int = 0  # tokens that are in it only because a call was repeated
    idles: list[tuple[float, int]] = []  # each pause of some minutes, and the tokens held over it
