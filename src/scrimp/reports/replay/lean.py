"""Plays a thread under `lean`, with the text of its tool results.

Replies are taken as they were logged, with one exception. When a reply's calls use a name, or edit
a line, that the model could by then see nowhere, it first repeats the call that had shown it. That
request is billed, and its result stays in the context.
"""

from collections import deque
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from scrimp.core.choices import Choices
from scrimp.core.turn import Cleared, Usage
from scrimp.logs.claude_items import Round, Said, rounds
from scrimp.planner.planner import Planner, Upstream
from scrimp.planner.records import Memory
from scrimp.planner.transcript import Result, Transcript
from scrimp.reports.replay.player import Player
from scrimp.reports.replay.provider import (
    PLACEHOLDER_TOKENS,
    TINY,
    cleared_results,
    markers_sent,
)
from scrimp.reports.replay.threads import Ask, Played
from scrimp.shrink.outline import compound_names
from scrimp.wire.items import Item, Returned

_CALL_TOKENS = 80
_REPEAT_S = 5
_DENSEST = 2  # times the usual tokens a byte; the rest is text that the log does not hold
_TELLING_LINE = 12


class LeanBill(Struct, gc=False):
    cost: int = 0
    cuts: int = 0  # what the cut tokens would have cost, at the mean rate of each prompt
    cleared: bool = False
    repeats: int = 0
    repeat_cost: int = 0


class _Held(Struct, gc=False):
    whole: str
    per_byte: float


def play_lean(
    threads: list[Played], earlier: list[tuple[str, Memory]], paths: list[str]
) -> dict[str, LeanBill]:
    """By subagent, for the threads of one session that its logs hold."""
    planner, upstream = Planner(), Upstream(TINY)
    planner.recall(earlier)
    players = {thread.subagent: LeanPlayer(thread, planner, upstream) for thread in threads}
    for path in paths:
        for each in rounds(path):
            if player := players.get(each.subagent):
                player.take(each)
    return {name: player.finish() for name, player in players.items() if player.has_text}


class LeanPlayer(Player):
    def __init__(self, thread: Played, planner: Planner, upstream: Upstream) -> None:
        super().__init__(thread, planner, Choices("lean"))
        self.has_text, self._lean = False, LeanBill()
        self._shortener, self._upstream = planner, upstream
        self._due = deque(thread.asks)
        self._logged = {ask.logged_at for ask in thread.asks} - {None}
        self._unsent: list[Said] = []
        self._forget()

    def take(self, logged: Round) -> None:
        if logged.at is None:
            self._unsent, self._last = [logged.after], None
            return
        while logged.at in self._logged:
            ask = self._due.popleft()
            self._logged.discard(ask.logged_at)
            found = ask.logged_at == logged.at
            self._step(ask, logged.reply if found else None)
            self.has_text |= found
        self._unsent += [logged.reply, logged.after]

    def finish(self) -> LeanBill:
        for ask in self._due:
            self._step(ask, None)
        return replace(self._lean, cost=self.bill.cost)

    def _forget(self) -> None:
        self._transcript = Transcript()
        self._held: dict[Result, _Held] = {}
        self._cleared: list[Result] = []
        self._cut_tokens = 0.0
        self._words: list[str] = []  # what is neither cut nor cleared
        self._known: set[str] = set()  # a part of them, for speed

    def _step(self, ask: Ask, reply: Said | None) -> None:
        new, self._unsent = self._unsent or [Said(Item(True)), Said(Item(False))], []
        if self._starts_afresh(ask):
            self._forget()
            room = self._start(ask, sum([said.size for said in new]) * ask.terms.tokens_per_byte)
        else:
            first, room = self._growth(ask)
            self._add(new.pop(0), first, 0)
        size = max(1, sum([said.size for said in new]))
        per_byte = min(room / size, _DENSEST * ask.terms.tokens_per_byte)
        for said in new:
            tokens = said.size * per_byte if said is not new[-1] else room
            self._add(said, tokens, per_byte)
            room -= tokens
        self._positions[-1], self._last = ask.positions, ask

        usage = self._ask(ask, ask.at)
        if wanted := self._wanted_again(reply) if reply else []:
            self._charge(ask, replace(usage, output=_CALL_TOKENS * len(wanted), web_searches=0))
            self._repeat(wanted)
            usage = self._ask(ask, ask.at + _REPEAT_S)
            self._lean.repeats += ask.charged
            extra = replace(usage, output=_CALL_TOKENS * len(wanted), web_searches=0)
            self._lean.repeat_cost += self._cost(ask, extra)
        self._charge(ask, usage)

    def _add(self, said: Said, tokens: float, per_byte: float) -> None:
        self._append(tokens)
        self._words += (*said.texts, *said.arguments, *said.replaced)
        for result in self._transcript.add(said.item):
            self._held[result] = _Held(result.text, per_byte)

    def _repeat(self, results: Sequence[Result]) -> None:
        calls = [replace(r.call, id=f"{r.id} {len(self._tokens)}", texts=()) for r in results]
        held = [self._held[result] for result in results]
        returned = [Returned(call.id, each.whole) for call, each in zip(calls, held, strict=True)]
        tokens = sum([len(each.whole) * each.per_byte for each in held])
        self._add(Said(Item(True, calls)), _CALL_TOKENS * len(calls), 0)
        size = max(1, sum([len(each.whole) for each in held]))
        self._add(Said(Item(False, (), returned)), tokens, tokens / size)

    def _ask(self, ask: Ask, at: float) -> Usage:
        planner, transcript, upstream = self._shortener, self._transcript, self._upstream
        request = self._request(ask, at)
        cuts, moved = planner.shorten(request, transcript, upstream, lambda _: "0" * 10)
        for cut in cuts:
            result = cut.result
            change = (len(result.text) - len(cut.whole)) * self._held[result].per_byte
            self._tokens[result.place + 1] += change
            self._cut_tokens -= change
        plan = planner.plan(request, transcript, upstream, moved)
        tokens, cut_tokens = self._clear(cleared_results(transcript.results, plan.clearing))
        usage = self._serve(ask, at, markers_sent(request.markers, plan), tokens)
        cleared = Cleared(len(self._cleared), round(sum(self._tokens) - sum(tokens)))
        planner.observe(request, plan, usage, cleared, upstream)
        prompt_cost = self._cost(ask, replace(usage, output=0, web_searches=0))
        self._lean.cuts += round(prompt_cost * cut_tokens / max(1, usage.prompt))
        self._lean.cleared |= bool(self._cleared)
        return usage

    def _clear(self, cleared: list[Result]) -> tuple[list[float], float]:
        """The tokens by place that are left, and how many more there would be with no cuts."""
        if cleared != self._cleared:
            self._cache.changed(min(result.place for result in {*cleared} ^ {*self._cleared}))
            self._cleared = cleared
        tokens, cut_tokens = list(self._tokens), self._cut_tokens
        for result in cleared:
            per_byte = self._held[result].per_byte
            tokens[result.place + 1] -= result.size * per_byte - PLACEHOLDER_TOKENS
            cut_tokens -= (result.whole_size - result.size) * per_byte
        return tokens, cut_tokens

    def _wanted_again(self, reply: Said) -> list[Result]:
        """The latest result that had shown each thing that the reply uses and cannot see."""
        lines = (line.strip() for text in reply.replaced for line in text.splitlines())
        used = {line for line in lines if len(line) >= _TELLING_LINE}
        used.update(name for text in reply.arguments for name in compound_names(text))
        used -= self._known
        self._known |= used
        cleared, results = set(self._cleared), self._transcript.results[::-1]
        hidden = [r for r in results if r in cleared or r.size < r.whole_size]
        if not hidden or not used:
            return []
        visible = [result.text for result in results if result not in cleared]
        wanted: dict[Result, None] = {}
        for text in sorted(used):
            if not _holds(visible, text) and not _holds(self._words, text):
                source = next((r for r in hidden if text in self._held[r].whole), None)
                wanted.update({source: None} if source else {})
        return list(wanted)


def _holds(texts: Iterable[str], part: str) -> bool:
    return any(part in text for text in texts)
