"""Plays one thread under one set of choices, and keeps its bill."""

from msgspec import Struct
from msgspec.structs import replace

from scrimp.core.choices import Choices
from scrimp.core.turn import Usage
from scrimp.planner.planner import Planner
from scrimp.planner.records import PREAMBLE, Marker, Plan, Request
from scrimp.reports.replay.provider import Cache, markers_sent
from scrimp.reports.replay.threads import Ask, Played

_POSITIONS = 2  # in a message whose blocks were not counted
_NEW_CONTEXT = 0.9  # A prompt below this share of the last is no longer the same messages.


class Bill(Struct, gc=False):
    cost: int = 0
    predicted: int = 0  # the part for requests whose real cost is known
    refreshes: int = 0
    refresh_cost: int = 0


class Player:
    """With no planner, requests go as they came. `long` is the client's own one-hour setting."""

    def __init__(
        self, thread: Played, planner: Planner | None, choices: Choices, long: bool = False
    ) -> None:
        self.bill = Bill()
        self._thread, self._planner, self._choices, self._long = thread, planner, choices, long
        self._cache = Cache()
        self._tokens: list[float] = []  # by place, the preamble first
        self._positions: list[int] = []
        self._prefixes: list[int] = []
        self._last: Ask | None = None
        self._pause: tuple[Request, Plan, list[Marker]] | None = None

    def play(self) -> Bill:
        for ask in self._thread.asks:
            self._keep_warm(ask.at)
            self._grow(ask)
            request = self._request(ask, ask.at)
            plan = self._planner.plan(request) if self._planner else Plan()
            markers = markers_sent(request.markers, plan)
            usage = self._serve(ask, ask.at, markers, self._tokens)
            self._charge(ask, usage)
            if self._planner:
                self._planner.observe(request, plan, usage)
                self._pause = request, plan, markers
        self._keep_warm(float("inf"))  # The logs do not say when the agent stopped.
        return self.bill

    def _starts_afresh(self, ask: Ask) -> bool:
        if self._last is None:
            return True
        shrunk = self._last.usage.prompt - ask.usage.prompt
        return ask.usage.prompt < _NEW_CONTEXT * self._last.usage.prompt or shrunk > self._tokens[0]

    def _grow(self, ask: Ask) -> None:
        """Add the last reply and what followed it, so that the prompt has its reported size."""
        if self._starts_afresh(ask):
            self._append(self._start(ask, ask.opening))
        else:
            reply, rest = self._growth(ask)
            self._append(reply)
            self._append(rest, ask.positions)
        self._last = ask

    def _start(self, ask: Ask, opening: float) -> float:
        """Returns the tokens that are left for messages."""
        usage, thread = ask.usage, self._thread
        preamble = max(0, usage.prompt - max(1, opening))
        if thread.marks_preamble and not thread.marks_end:
            preamble = usage.prompt - usage.input
        self._tokens, self._positions = [preamble], [_POSITIONS]
        self._prefixes = [hash((thread.name, ask.at))]
        self._cache.changed()
        return usage.prompt - preamble

    def _growth(self, ask: Ask) -> tuple[int, int]:
        """The tokens of the last reply, and of what followed it."""
        last = (self._last or ask).usage
        grown = ask.usage.prompt - last.prompt
        self._tokens[0] += min(0, grown)
        if ask.broke:
            self._cache.changed()
            self._prefixes = [hash((prefix, ask.at)) for prefix in self._prefixes]
        reply = max(0, min(last.output, grown))
        return reply, max(0, grown - reply)

    def _append(self, tokens: float, positions: int = _POSITIONS) -> None:
        self._tokens.append(tokens)
        self._positions.append(positions)
        self._prefixes.append(hash((self._prefixes[-1], 1)))

    def _request(self, ask: Ask, at: float) -> Request:
        thread, long, positions = self._thread, ask.long or self._long, self._positions
        per_byte = ask.terms.tokens_per_byte
        markers = [Marker(PREAMBLE, long)] * thread.marks_preamble * (1 + thread.marks_end)
        markers += [Marker(len(self._tokens) - 2, long)] * thread.marks_end
        return Request(
            thread.name,
            thread.kind,
            at,
            ask.terms,
            [round(tokens / per_byte) for tokens in self._tokens] if self._planner else (),
            markers,
            self._choices,
            thread.subscription,
            thread.agent,
            preamble=self._prefixes[0],
            clears=True,
            prefixes=() if thread.marks_end else self._prefixes,
            positions_after=lambda place: sum(positions[place + 2 :]),
        )

    def _serve(self, ask: Ask, at: float, markers: list[Marker], tokens: list[float]) -> Usage:
        """What a reported miss still read was kept by something that is not modelled."""
        shared = 0
        if ask.missed and at == ask.at:
            shared = round(ask.usage.cache_read * min(1, sum(tokens) / ask.usage.prompt))
            if not ask.broke and ask is not self._thread.asks[0]:
                shared = min(shared, round(tokens[0]))
        usage = self._cache.bill(tokens, self._positions, markers, at, ask.terms, shared)
        return replace(usage, output=ask.usage.output, web_searches=ask.usage.web_searches)

    @staticmethod
    def _cost(ask: Ask, usage: Usage) -> int:
        return (ask.card.rates(usage.prompt, round(ask.at * 1000)).cost(usage) or 0) * ask.charged

    def _charge(self, ask: Ask, usage: Usage) -> int:
        cost = self._cost(ask, usage)
        self.bill.cost += cost
        self.bill.predicted += cost * (ask.reported is not None)
        return cost

    def _keep_warm(self, until: float) -> None:
        if not (self._pause and self._planner and (ask := self._last)):
            return
        request, plan, markers = self._pause
        if until - request.at < ask.terms.short_s / 2:
            return
        warming = self._planner.warming(request, plan)
        for count in range(1, warming.most + 1):
            at = request.at + count * warming.every_s
            if at >= until or not self._planner.take_refresh(at):
                return
            usage = self._cache.bill(self._tokens, self._positions, markers, at, ask.terms)
            self._planner.refreshed(request, at)
            self.bill.refreshes += ask.charged
            self.bill.refresh_cost += self._charge(ask, usage)
