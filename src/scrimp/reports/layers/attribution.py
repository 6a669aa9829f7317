"""Shares out one thread's bill among the things in its context.

Each request's cost is split four ways, which always add up to it:

- what the context already held pays the cache's read rate;
- held tokens that were not read pay the difference too, and that is a rebuild;
- what is new pays the rest of the prompt's cost, in proportion to its size, except that a start
  which another conversation left in the cache pays only for being read;
- the reply's blocks pay for the output.

Sizes come from bytes, and are scaled to the growth of the context that the provider reported.
A month is tens of thousands of requests, so the usual one takes few calls and builds few lists.
"""

from functools import cache

from scrimp.core.tokens import estimate
from scrimp.core.turn import REPLY_KINDS
from scrimp.ledger.queries import Span
from scrimp.ledger.steps import PREAMBLE, Entered, Step
from scrimp.reports.layers.context import Account, Context, Result
from scrimp.reports.layers.rebuilds import cause_of, is_rebuild, lifetime_ms
from scrimp.reports.layers.records import Cause, Place, Point, Rebuild

_STRUCTURAL = frozenset(("reset", "loaded", *PREAMBLE))
_FRAMING_BYTES = 40  # what a block costs beyond its text
#: Bytes per token vary by about this much either way. Beyond it, something else came or went.
_MOST_SCALE, _LEAST_SCALE = 3.0, 0.3
_SIDE_CALLS: dict[str, Place] = {
    "compaction": ("compaction", "requests", ""),
    "advisor": ("background", "advisor", ""),
    "background": ("background", "side calls", ""),
}
_NOT_LOGGED: Place = ("unattributed", "context not in the log", "")
_UNEXPLAINED: Place = ("unattributed", "growth with no known cause", "")


@cache
def _tokens_per_byte(model: str) -> float:
    return estimate(10**6, model) / 10**6


class Attribution:
    """Requests outside `span` shape the context, and are charged nothing."""

    def __init__(self, context: Context, span: Span, timeline: bool) -> None:
        self.context, self._span = context, span
        self.charged: list[Step] = []
        self.rebuilds: list[Rebuild] = []
        self.timeline: list[Point] | None = [] if timeline else None
        self._last: Step | None = None
        self._writer: Step | None = None  # the last request to set the cache's lifetime
        self._waiting: list[Entered] = []  # from requests that billed nothing
        self._reply: list[tuple[Account, float]] = []  # the last one, which the next request holds
        self._reply_tokens = 0.0
        self._thinking = context.parts["thinking", "", ""]
        self._preamble: dict[Account, int] = {}  # its size in bytes
        self._unlogged = False  # whether the system prompt is held as context not in the log
        self._deferred: dict[str, int] = {}  # the size of each tool that a search could load

    def add(self, step: Step) -> None:
        usage = step.usage
        prompt = usage.input + usage.cache_write + usage.cache_read
        if charged := step.billed and self._span[0] <= step.at < self._span[1]:
            self.charged.append(step)
        if step.purpose or not prompt:
            self._aside(step, charged)
            return
        entries = step.entries
        if self._waiting:
            entries, self._waiting = self._waiting + entries, []
        split, shown, thought = len(entries), 0, False
        for kind, size, _, _ in reversed(entries):
            if kind not in REPLY_KINDS:
                break
            split -= 1
            if kind == "thinking":
                thought = True
            else:
                shown += size + _FRAMING_BYTES
        cost = output_rate = 0
        if charged and step.cost:
            output_rate = step.rates.output or 0
            cost = step.cost - usage.output * output_rate
            if usage.web_searches:
                searches = usage.web_searches * (step.rates.web_search or 0)
                self.context.parts.at(("web", "search fees", "")).cost += searches
                cost -= searches
        elif charged and step.cost is None:
            self.context.parts.unpriced = True
        cause = self._prompt(step, prompt, entries[:split], cost, charged)
        self._output(step, entries[split:], shown, thought, output_rate if charged else None)
        if self.timeline is not None and charged:
            self.timeline.append(Point(step.at, step.cost, self.context.by_layer(), cause))
        if usage.cache_write or self._writer is None:
            self._writer = step
        self._last = step

    def _aside(self, step: Step, charged: bool) -> None:
        """A request that does not build on this context."""
        if not step.purpose:
            self._waiting += step.entries
        if charged and (step.cost or step.usage.total):
            part = self.context.parts.at(_SIDE_CALLS.get(step.purpose, _UNEXPLAINED))
            part.calls += step.requests
            part.added += step.usage.total - step.usage.cache_read
            part.carried += step.usage.cache_read
            part.cost += step.cost or 0
            part.unpriced |= step.cost is None

    def _prompt(
        self, step: Step, prompt: int, new: list[Entered], cost: float, charged: bool
    ) -> Cause | None:
        context, read = self.context, step.usage.cache_read
        compacted = changed = False
        for entry in new:
            if entry[0] in _STRUCTURAL:
                new, compacted, changed = self._restructure(step, new)
                break
        scale, spare, cleared = self._scale(step, prompt, new)

        held, cause = context.size, None
        rent = read_rate = (step.rates.cache_read or 0) if cost and prompt > read else cost / prompt
        premium = (cost - prompt * read_rate) / (prompt - read) if prompt > read else 0
        missed = prompt - read if compacted else held - read
        if missed > 0 and charged and is_rebuild(missed, held) and self._last:
            cause = self._rebuild(step, missed, premium, compacted or cleared, changed)
            premium *= not compacted  # All that was written is the rebuild's.
        elif held > read:
            rent += (held - read) * premium / held
        if charged:
            context.rent += rent
            context.requests += 1

        price, first = read_rate + premium, len(context.results)
        entering = self._reply + self._sized(step, new, scale, price, charged)
        if spare > 0:
            part = context.parts.at(_UNEXPLAINED if self._last else _NOT_LOGGED)
            part.added += spare * charged
            self._unlogged |= not (self._last or any(entry[0] == "system" for entry in new))
            entering.insert(len(entering) if self._last else 0, (part, spare))
        context.hold(entering, price)
        if read > held + 1e-6:
            _refund(entering, context.results[first:], read - held, premium)
        return cause

    def _restructure(self, step: Step, new: list[Entered]) -> tuple[list[Entered], bool, bool]:
        """Apply a reset or a new preamble. Returns what is new, and whether each was real."""
        context, compacted = self.context, False
        sizes: dict[Account, int] = {}
        first: dict[Account, Entered] = {}
        for entry in new:
            if entry[0] == "deferred":
                self._deferred[entry[2]] = entry[1]
            elif entry[0] in PREAMBLE:
                part = context.parts[entry[0], entry[2], entry[3]]
                sizes[part] = sizes.get(part, 0) + entry[1]
                first[part] = entry
        restated = any(entry[0] == "system" for entry in new)
        resets = [position for position, entry in enumerate(new) if entry[0] == "reset"]
        if resets:
            new = new[resets[-1] + 1 :]
            replies = [position for position, entry in enumerate(new) if entry[0] in REPLY_KINDS]
            if self._last and replies and step.usage.prompt >= self._last.usage.prompt:
                new = new[replies[-1] + 1 :]  # A restarted proxy describes all of it again.
            else:
                compacted = self._last is not None
                self._reply, self._reply_tokens = [], 0
                context.clear(keep=self._preamble)

        before, self._preamble = self._preamble, sizes if restated else self._preamble | sizes
        context.release([part for part, size in before.items() if self._preamble.get(part) != size])
        if revealed := restated and self._unlogged:  # as by a fork's first request of its own
            context.release([context.parts.at(_NOT_LOGGED)])
            self._unlogged = False
        fresh: list[Entered] = [
            (first[part][0], size, first[part][2], first[part][3])
            for part, size in sizes.items()
            if before.get(part) != size
        ]
        fresh.sort(key=lambda entry: entry[0] == "system")  # Tools come first in a prompt.
        fresh += [
            (kind, self._deferred.get(name, 0) if kind == "loaded" else size, name, detail)
            for kind, size, name, detail in new
            if kind not in PREAMBLE
        ]
        changed = self._preamble != before or bool(sizes and not resets)
        return fresh, compacted, changed and not revealed

    def _scale(self, step: Step, prompt: int, new: list[Entered]) -> tuple[float, float, bool]:
        """Tokens per new byte, tokens that nothing explains, and whether old ones were cleared.

        Afterwards the context, the last reply and these add up to the reported prompt.
        """
        context, size = self.context, 0
        for entry in new:
            size += entry[1] + _FRAMING_BYTES
        usual = _tokens_per_byte(step.model)
        expected, growth, reply = size * usual, prompt - context.size, self._reply_tokens
        if growth - reply < expected * _LEAST_SCALE:  # Some models drop their earlier thinking.
            self._reply = [pair for pair in self._reply if pair[0] is not self._thinking]
            reply = sum([tokens for _, tokens in self._reply])

        if (added := growth - reply) >= expected * _LEAST_SCALE:
            whole = self._last or step.live or any(entry[0] == "tools" for entry in new)
            most = expected * _MOST_SCALE if whole else expected
            if added > most:
                return size and most / size, added - most, False
            return size and added / size, 0, False

        cleared = growth < (reply + expected) * _LEAST_SCALE
        if cleared:
            context.shrink(min(context.size, reply + expected - growth))
            growth = max(0, prompt - context.size)
        share = growth / (reply + expected) if reply + expected else 0
        self._reply = [(part, tokens * share) for part, tokens in self._reply]
        return usual * share, 0, cleared

    def _sized(
        self, step: Step, new: list[Entered], scale: float, price: float, charged: bool
    ) -> list[tuple[Account, float]]:
        context = self.context
        sizes: list[tuple[Account, float]] = []
        for entry in new:
            kind, size, name, detail = entry
            part, tokens = context.parts[kind, name, detail], (size + _FRAMING_BYTES) * scale
            if kind == "result":
                cost = tokens * (price - context.rent)
                context.results.append(Result(part, step.at, entry, tokens, tokens, cost))
            if charged:
                part.added += tokens
                if kind == "skill":  # Its launch, if there was one, has been counted.
                    part.calls += all(part is not other for other, _ in sizes)
                elif part.in_prompt and kind != "call":
                    part.calls += 1
            sizes.append((part, tokens))
        return sizes

    def _output(
        self, step: Step, blocks: list[Entered], shown: int, thought: bool, rate: float | None
    ) -> None:
        """Hidden thinking has no size of its own, so it gets what the `shown` bytes leave."""
        parts, output, thinking = self.context.parts, step.usage.output, step.usage.reasoning
        if thought and not thinking:
            thinking = output - round(shown * _tokens_per_byte(step.model))
        rest = float(output if thinking <= 0 else output - thinking if output > thinking else 0)
        reply = [(self._thinking, output - rest)] if thinking > 0 else []
        if shown:
            scale = rest / shown
            for kind, size, name, detail in blocks:
                if kind != "thinking":
                    reply.append((parts[kind, name, detail], scale * (size + _FRAMING_BYTES)))
        elif rest:
            reply.append((parts["reply", "", ""], rest))
        if rate is not None:
            for part, tokens in reply:
                part.added += tokens
                part.cost += tokens * rate
                if part.in_output:
                    part.calls += 1
        self._reply, self._reply_tokens = reply, output

    def _rebuild(
        self, step: Step, tokens: float, premium: float, compacted: bool, changed: bool
    ) -> Cause:
        last, context = self._last or step, self.context
        lifetime, extra = lifetime_ms(self._writer or step), tokens * premium
        cause = cause_of(step, last, lifetime, compacted, changed)
        more = step.at - last.at, lifetime, context.parts.role, step.cost is None
        self.rebuilds.append(Rebuild(step.at, cause, step.model, round(tokens), extra, *more))
        part = context.parts.at(("cache_rebuilds", cause, ""))
        part.calls += 1
        part.cost += extra
        return cause


def _refund(
    entering: list[tuple[Account, float]], results: list[Result], cached: float, premium: float
) -> None:
    """The first `cached` tokens were new to this context, and yet already in the cache."""
    results = results[::-1]
    for part, tokens in entering:
        if cached <= 0:
            return
        refund = min(tokens, cached) * premium
        part.cost -= refund
        if results and results[-1].part is part and results[-1].tokens == tokens:
            results.pop().cost -= refund
        cached -= tokens
