"""What one thread's context holds, and the rent that each thing in it has paid.

Every token that a request carries costs the same, so one running sum, `rent`, prices them all: a
part is credited with it on entering and charged with it on leaving. That makes a request cost the
same to account for however much the context holds.
"""

from collections import Counter
from collections.abc import Container

from msgspec import Struct

from scrimp.core.turn import BY_ID
from scrimp.ledger.steps import Entered
from scrimp.reports.layers.records import Call, Layer, Part, Place, place_of


class _Result(Struct, gc=False):
    part: Part
    call: Call
    held: float


class Context:
    def __init__(self, role: str, types: dict[str, str]) -> None:
        self.role, self._types = role, types
        self.parts: dict[Place, Part] = {}
        self.calls: list[Call] = []
        self.held: dict[Part, float] = {}
        self.size = 0.0
        self._by_entry: dict[tuple[str, str, str], Part] = {}
        self._results: list[_Result] = []
        self._rent = 0.0  # what one token held from the start would have cost
        self._requests = 0

    def part(self, place: Place) -> Part:
        if (part := self.parts.get(place)) is None:
            part = self.parts[place] = Part(*place, self.role)
        return part

    def part_of(self, entry: Entered) -> Part:
        kind, _, name, detail = entry
        if (part := self._by_entry.get((kind, name, detail))) is None:
            place = place_of(kind, name, self.subject(detail))
            part = self._by_entry[kind, name, detail] = self.part(place)
        return part

    def subject(self, detail: str) -> str:
        return self._types.get(detail[1:], "") if detail.startswith(BY_ID) else detail

    def carry(self, rate: float) -> None:
        """One more request has paid this much for each token held."""
        self._rent += rate
        self._requests += 1

    def hold(self, part: Part, tokens: float, cost: float = 0) -> None:
        """Negative tokens leave the context."""
        part.cost += cost - tokens * self._rent
        part.carried -= tokens * self._requests
        self.held[part] = self.held.get(part, 0) + tokens
        self.size += tokens

    def track(self, part: Part, call: Call) -> None:
        """Also price this result by itself. `call.cost` is what it cost to enter."""
        call.cost -= call.tokens * self._rent
        self._results.append(_Result(part, call, call.tokens))
        self.calls.append(call)

    def release(self, part: Part) -> None:
        self.hold(part, -self.held.get(part, 0))
        del self.held[part]

    def clear(self, keep: Container[Part] = ()) -> None:
        for result in self._results:
            result.call.cost += result.held * self._rent
        self._results.clear()
        for part in list(self.held):
            if part not in keep:
                self.release(part)

    def shrink(self, tokens: float) -> None:
        """Something was cleared. Providers and agents drop thinking, then the oldest results."""
        for part in [part for part in self.held if part.layer == "thinking"]:
            self.hold(part, -(gone := min(tokens, self.held[part])))
            tokens -= gone
        spent = 0
        while tokens > 0 and spent < len(self._results):
            result = self._results[spent]
            gone = min(tokens, result.held)
            self._drop(result, gone)
            self.hold(result.part, -gone)
            tokens -= gone
            spent += result.held <= 0
        del self._results[:spent]
        if tokens > 0 and self.size > 0:
            share = min(1, tokens / self.size)
            for part, held in list(self.held.items()):
                self.hold(part, -held * share)

    def by_layer(self) -> dict[Layer, int]:
        tokens = Counter[Layer]()
        for part, held in self.held.items():
            tokens[part.layer] += round(held)
        return +tokens

    def _drop(self, result: _Result, tokens: float) -> None:
        result.call.cost += tokens * self._rent
        result.held -= tokens
