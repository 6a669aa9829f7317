"""What one thread's context holds, and the rent that each thing in it has paid.

Every token that a request carries costs the same, so one running sum, `rent`, prices them all: a
part is credited with it on entering and charged with it on leaving. That makes a request cost the
same to account for however much the context holds. When everything shrinks alike, the unit that
it is counted in shrinks, and two more sums keep what one unit paid for the share that left.
"""

from collections import defaultdict
from collections.abc import Container, Iterable

from msgspec import Struct

from scrimp.core.turn import BY_ID, EntryKind
from scrimp.ledger.steps import Entered
from scrimp.reports.layers.records import Call, Layer, Part, Place, place_of

#: Their calls are counted as the model makes them. A subagent may answer one call twice.
_COUNTED_IN_OUTPUT = frozenset(("replies", "thinking", "subagents"))
_NOT_COUNTED_IN_PROMPT = _COUNTED_IN_OUTPUT | {"system", "tool_definitions"}
_LEAST_UNIT = 0.1  # in tokens. A smaller one would cost the running sums their precision.
_DUST = 1e-6  # tokens


class Account:
    """A `Part` while it is being summed. Plain slots are written several times faster."""

    __slots__ = ("added", "calls", "carried", "cost", "in_output", "in_prompt", "place", "unpriced")

    def __init__(self, place: Place) -> None:
        self.place, self.calls, self.unpriced = place, 0, False
        self.added = self.carried = self.cost = 0.0
        #: Whether an entry for it there counts as a call.
        self.in_output = place[0] in _COUNTED_IN_OUTPUT
        self.in_prompt = place[0] not in _NOT_COUNTED_IN_PROMPT


class Result(Struct, gc=False):
    """A tool's result, which is also priced by itself."""

    part: Account
    at: int
    entry: Entered
    tokens: float
    held: float
    cost: float


class Accounts(dict[tuple[EntryKind, str, str], Account]):
    """Those of all threads with one role, by an entry's kind, name and detail."""

    def __init__(self, role: str, types: dict[str, str]) -> None:
        self.role, self._types = role, types
        self.unpriced = False  # a request that carried them had no price
        self._by_place: dict[Place, Account] = {}

    def __missing__(self, key: tuple[EntryKind, str, str]) -> Account:
        kind, name, detail = key
        part = self[key] = self.at(place_of(kind, name, detail and self.subject(detail)))
        if kind == "call":
            self["result", name, detail] = part
        return part

    def at(self, place: Place) -> Account:
        if (part := self._by_place.get(place)) is None:
            part = self._by_place[place] = Account(place)
        return part

    def subject(self, detail: str) -> str:
        return self._types.get(detail[1:], "") if detail[:1] == BY_ID else detail

    def parts(self) -> list[Part]:
        return [
            Part(
                *place, self.role, a.calls, a.added, a.carried, a.cost, a.unpriced or self.unpriced
            )
            for place, a in self._by_place.items()
        ]


class Context:
    def __init__(self, parts: Accounts) -> None:
        self.parts = parts
        self.results: list[Result] = []
        self.size = 0.0
        self.rent = 0.0  # what one token held from the start would have cost
        self.requests = 0.0  # that have paid it
        self._oldest = 0  # of the results that are still held
        self._held: dict[Account, float] = defaultdict(float)  # in units
        self._layers: dict[Layer, float] = defaultdict(float)  # the same, summed
        self._unit, self._shed_rent, self._shed_requests = 1.0, 0.0, 0.0

    def hold(self, sizes: Iterable[tuple[Account, float]], rate: float = 0) -> None:
        """These tokens enter at this price each. Negative ones leave."""
        held, layers, unit, size = self._held, self._layers, self._unit, self.size
        rate -= self.rent + self._shed_rent / unit
        requests = self.requests + self._shed_requests / unit
        for part, tokens in sizes:
            part.cost += tokens * rate
            part.carried -= tokens * requests
            held[part] += (units := tokens / unit)
            layers[part.place[0]] += units
            size += tokens
        self.size = size

    def release(self, parts: list[Account]) -> None:
        self.hold([(part, -self._held[part] * self._unit) for part in parts])
        for part in parts:
            del self._held[part]

    def clear(self, keep: Container[Account] = ()) -> None:
        for result in self.results[self._oldest :]:
            result.cost += result.held * self.rent
        self._oldest = len(self.results)
        self.release([part for part in self._held if part not in keep])

    def shrink(self, tokens: float) -> None:
        """Something was cleared. Providers and agents drop thinking, then the oldest results."""
        thinking = self.parts["thinking", "", ""]
        self.hold([(thinking, -(gone := min(tokens, self._held[thinking] * self._unit)))])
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
            self._shed(min(1, tokens / self.size))

    def _shed(self, share: float) -> None:
        gone = self._unit * share
        if self._unit - gone >= _LEAST_UNIT:
            self._shed_rent += gone * self.rent
            self._shed_requests += gone * self.requests
            self._unit -= gone
            self.size *= 1 - share
            return
        left = [(part, units * (self._unit - gone)) for part, units in self._held.items()]
        self.release(list(self._held))
        self._unit, self._shed_rent, self._shed_requests = 1.0, 0.0, 0.0
        self.hold([(part, tokens) for part, tokens in left if tokens > _DUST])

    def by_layer(self) -> dict[Layer, int]:
        sizes = {layer: round(units * self._unit) for layer, units in self._layers.items()}
        return {layer: tokens for layer, tokens in sizes.items() if tokens > 0}

    def call(self, result: Result) -> Call:
        _, _, tool, detail = result.entry
        subject = self.parts.subject(detail)
        return Call(result.at, tool, subject, result.tokens, result.cost, self.parts.role)
