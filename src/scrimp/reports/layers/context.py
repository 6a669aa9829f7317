"""What one thread's context holds, and the rent that each thing in it has paid.

Every token that a request carries costs the same, so one running sum, `rent`, prices them all: a
part is credited with it on entering and charged with it on leaving. That makes a request cost the
same to account for however much the context holds.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable

from msgspec import Struct

from scrimp.core.turn import BY_ID, EntryKind
from scrimp.ledger.steps import Entered
from scrimp.reports.layers.records import Call, Layer, Part, Place, place_of


class Result(Struct, gc=False):
    """A tool's result, which is also priced by itself."""

    part: Part
    at: int
    entry: Entered
    tokens: float
    held: float
    cost: float


class _Parts(dict[tuple[EntryKind, str, str], Part]):
    """By an entry's kind, name and detail."""

    def __init__(self, role: str, types: dict[str, str]) -> None:
        self.by_place: dict[Place, Part] = {}
        self._role, self._types = role, types

    def __missing__(self, key: tuple[EntryKind, str, str]) -> Part:
        kind, name, detail = key
        part = self[key] = self.at(place_of(kind, name, detail and self.subject(detail)))
        if kind == "call":
            self["result", name, detail] = part
        return part

    def at(self, place: Place) -> Part:
        if (part := self.by_place.get(place)) is None:
            part = self.by_place[place] = Part(*place, self._role)
        return part

    def subject(self, detail: str) -> str:
        return self._types.get(detail[1:], "") if detail[:1] == BY_ID else detail


class Context:
    def __init__(self, role: str, types: dict[str, str]) -> None:
        self.role, self.parts = role, _Parts(role, types)
        self.results: list[Result] = []
        self.held: dict[Part, float] = defaultdict(float)
        self.size = 0.0
        self.rent = 0.0  # what one token held from the start would have cost
        self.requests = 0  # that have paid it
        self._oldest = 0  # of the results that are still held

    def hold(self, sizes: Iterable[tuple[Part, float]], rate: float = 0) -> None:
        """These tokens enter at this price each. Negative ones leave."""
        held, rate, requests, size = self.held, rate - self.rent, self.requests, self.size
        for part, tokens in sizes:
            part.cost += tokens * rate
            part.carried -= tokens * requests
            held[part] += tokens
            size += tokens
        self.size = size

    def release(self, parts: list[Part]) -> None:
        self.hold([(part, -self.held[part]) for part in parts])
        for part in parts:
            del self.held[part]

    def clear(self, keep: Container[Part] = ()) -> None:
        for result in self.results[self._oldest :]:
            result.cost += result.held * self.rent
        self._oldest = len(self.results)
        self.release([part for part in self.held if part not in keep])

    def shrink(self, tokens: float) -> None:
        """Something was cleared. Providers and agents drop thinking, then the oldest results."""
        thinking = self.parts["thinking", "", ""]
        self.hold([(thinking, -(gone := min(tokens, self.held[thinking])))])
        tokens -= gone
        while tokens > 0 and self._oldest < len(self.results):
            result = self.results[self._oldest]
            gone = min(tokens, result.held)
            result.cost += gone * self.rent
            result.held -= gone
            self.hold([(result.part, -gone)])
            tokens -= gone
            self._oldest += result.held <= 0
        if tokens > 0 and self.size > 0:
            share = min(1, tokens / self.size)
            self.hold([(part, -held * share) for part, held in self.held.items()])

    def by_layer(self) -> dict[Layer, int]:
        tokens = Counter[Layer]()
        for part, held in self.held.items():
            tokens[part.layer] += round(held)
        return +tokens

    def call(self, result: Result) -> Call:
        _, _, tool, detail = result.entry
        subject = self.parts.subject(detail)
        return Call(result.at, tool, subject, result.tokens, result.cost, self.role)
