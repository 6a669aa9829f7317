"""Shares out one thread's bill among the things in its context.

Each request's cost is split four ways, which always add up to it:

- what the context already held pays the cache's read rate;
- held tokens that were not read pay the difference too, and that is a rebuild;
- what is new pays the rest of the prompt's cost, in proportion to its size;
- the reply's blocks pay for the output.

Sizes come from bytes, and are scaled to the growth of the context that the provider reported.
"""

from scrimp.core.tokens import estimate
from scrimp.ledger.queries import Span
from scrimp.ledger.steps import PREAMBLE, Entered, Step
from scrimp.reports.layers.context import Context
from scrimp.reports.layers.rebuilds import cause_of, is_rebuild, lifetime_ms
from scrimp.reports.layers.records import Call, Cause, Part, Place, Point, Rebuild

_OUTPUT = ("thinking", "reply", "call")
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


class Attribution:
    """Requests outside `span` shape the context, and are charged nothing."""

    def __init__(self, context: Context, span: Span, timeline: bool) -> None:
        self.context, self._span = context, span
        self.rebuilds: list[Rebuild] = []
        self.timeline: list[Point] | None = [] if timeline else None
        self._last: Step | None = None
        self._lifetime = 0
        self._waiting: list[Entered] = []  # from requests that billed nothing
        self._reply: list[tuple[Part, float]] = []  # the last one, which the next request holds
        self._preamble: dict[Part, int] = {}  # its size in bytes
        self._deferred: dict[str, int] = {}  # the size of each tool that a search could load

    def charges(self, step: Step) -> bool:
        return step.billed and self._span[0] <= step.at < self._span[1]

    def add(self, step: Step) -> None:
        charged = self.charges(step)
        if step.purpose or not step.usage.prompt:
            self._aside(step, charged)
            return
        entries = self._waiting + step.entries if self._waiting else step.entries
        self._waiting = []
        split = len(entries)
        while split and entries[split - 1][0] in _OUTPUT:
            split -= 1
        cost = (step.cost or 0) if charged else 0
        output = step.usage.output * (step.rates.output or 0) if cost else 0
        searches = step.usage.web_searches * (step.rates.web_search or 0) if cost else 0
        cause = self._prompt(step, entries[:split], cost - output - searches, charged)
        self._output(step, entries[split:], output, charged)
        if searches:
            self.context.part(("web", "search fees", "")).cost += searches
        if self.timeline is not None and charged:
            self.timeline.append(Point(step.at, step.cost, self.context.by_layer(), cause))
        if step.usage.cache_write or not self._lifetime:
            self._lifetime = lifetime_ms(step)
        self._last = step

    def finish(self) -> None:
        self.context.clear()

    def _aside(self, step: Step, charged: bool) -> None:
        """A request that does not build on this context."""
        if not step.purpose:
            self._waiting += step.entries
        if charged and (step.cost or step.usage.total):
            part = self.context.part(_SIDE_CALLS.get(step.purpose, _UNEXPLAINED))
            part.calls += step.requests
            part.added += step.usage.total - step.usage.cache_read
            part.carried += step.usage.cache_read
            part.cost += step.cost or 0

    def _prompt(self, step: Step, new: list[Entered], cost: float, charged: bool) -> Cause | None:
        context, usage, last = self.context, step.usage, self._last
        compacted = changed = False
        if any(entry[0] in _STRUCTURAL for entry in new):
            new, compacted, changed = self._restructure(step, new)
        tokens, spare, cleared = self._sizes(step, new)

        held, read_rate = context.size, (step.rates.cache_read or 0) if cost else 0
        unread = usage.prompt - usage.cache_read
        premium = (cost - usage.prompt * read_rate) / unread if unread else 0
        missed = unread if compacted else max(0, held - usage.cache_read)
        extra, cause = missed * premium, None
        rebuilt = last is not None and is_rebuild(missed, held)
        if charged and last and rebuilt:
            cause = cause_of(step, last, self._lifetime, compacted or cleared, changed)
            self._rebuild(step, last, cause, round(missed), extra)
        elif compacted:
            extra = 0
        entering = usage.prompt - held
        rate = read_rate + (extra / held if held and not rebuilt else 0)
        left = cost - held * read_rate - extra
        if entering < 0.5 and held:  # Nothing is new, so what is held pays for it all.
            rate, left = rate + left / held, 0
        if charged:
            context.carry(rate)
        self._enter(step, new, tokens, spare, left / entering if left else 0, charged)
        return cause

    def _restructure(self, step: Step, new: list[Entered]) -> tuple[list[Entered], bool, bool]:
        """Apply a reset or a new preamble. Returns what is new, and whether each was real."""
        context, compacted = self.context, False
        sizes: dict[Part, int] = {}
        first: dict[Part, Entered] = {}
        for entry in new:
            if entry[0] == "deferred":
                self._deferred[entry[2]] = entry[1]
            elif entry[0] in PREAMBLE:
                part = context.part_of(entry)
                sizes[part] = sizes.get(part, 0) + entry[1]
                first[part] = entry
        restated = any(entry[0] == "system" for entry in new)
        resets = [position for position, entry in enumerate(new) if entry[0] == "reset"]
        if resets:
            new = new[resets[-1] + 1 :]
            replies = [position for position, entry in enumerate(new) if entry[0] in _OUTPUT]
            if self._last and replies and step.usage.prompt >= self._last.usage.prompt:
                new = new[replies[-1] + 1 :]  # A restarted proxy describes all of it again.
            else:
                compacted, self._reply = self._last is not None, []
                context.clear(keep=self._preamble)

        before, self._preamble = self._preamble, sizes if restated else self._preamble | sizes
        for part, size in before.items():
            if self._preamble.get(part) != size and part in context.held:
                context.release(part)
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
        return fresh, compacted, self._preamble != before or bool(sizes and not resets)

    def _sizes(self, step: Step, new: list[Entered]) -> tuple[list[float], float, bool]:
        """Tokens for each new entry, tokens that none explains, and whether old ones were cleared.

        Afterwards the context, the last reply and these add up to the reported prompt.
        """
        context = self.context
        per_byte = estimate(10**6, step.model) / 10**6
        sizes = [(entry[1] + _FRAMING_BYTES) * per_byte for entry in new]
        expected, growth = sum(sizes), step.usage.prompt - context.size
        reply = sum([tokens for _, tokens in self._reply])
        if growth - reply < expected * _LEAST_SCALE:  # Some models drop their earlier thinking.
            self._reply = [pair for pair in self._reply if pair[0].layer != "thinking"]
            reply = sum([tokens for _, tokens in self._reply])

        if growth - reply >= expected * _LEAST_SCALE:
            whole = self._last or step.live or any(entry[0] == "tools" for entry in new)
            share = min(growth - reply, expected * (_MOST_SCALE if whole else 1))
            scale = share / expected if expected else 0
            return [size * scale for size in sizes], growth - reply - share, False

        cleared = growth < (reply + expected) * _LEAST_SCALE
        if cleared:
            context.shrink(min(context.size, reply + expected - growth))
            growth = max(0, step.usage.prompt - context.size)
        scale = growth / (reply + expected) if reply + expected else 0
        self._reply = [(part, tokens * scale) for part, tokens in self._reply]
        return [size * scale for size in sizes], 0, cleared

    def _enter(
        self,
        step: Step,
        new: list[Entered],
        tokens: list[float],
        spare: float,
        rate: float,
        charged: bool,
    ) -> None:
        context = self.context
        for part, count in self._reply:
            context.hold(part, count, count * rate)
        for entry, count in zip(new, tokens, strict=True):
            part = context.part_of(entry)
            context.hold(part, count, count * rate)
            if charged:
                part.added += count
                part.calls += entry[0] != "call"
            if entry[0] == "result":
                context.track(
                    part, Call(step.at, entry[2], entry[3], count, count * rate, context.role)
                )
        if spare > 0:
            part = context.part(_UNEXPLAINED if self._last else _NOT_LOGGED)
            context.hold(part, spare, spare * rate)
            part.added += spare * charged

    def _output(self, step: Step, blocks: list[Entered], cost: float, charged: bool) -> None:
        """Hidden thinking has no size of its own, so it gets what the other blocks leave."""
        context, usage = self.context, step.usage
        shown = [entry for entry in blocks if entry[0] != "thinking"]
        size = sum([entry[1] for entry in shown]) + _FRAMING_BYTES * len(shown)
        thinking = min(usage.reasoning, usage.output)
        if not thinking and len(shown) < len(blocks):
            thinking = max(0, usage.output - estimate(size, step.model))
        rest = usage.output - thinking
        reply = [(context.part_of(e), rest * (e[1] + _FRAMING_BYTES) / size) for e in shown]
        if rest and not shown:
            reply.append((context.part(("replies", "", "")), rest))
        if thinking:
            reply.append((context.part(("thinking", "", "")), thinking))
        if charged and usage.output:
            rate = cost / usage.output
            for part, tokens in reply:
                part.added += tokens
                part.cost += tokens * rate
                part.calls += part.layer in ("replies", "thinking")
        self._reply = reply

    def _rebuild(self, step: Step, last: Step, cause: Cause, tokens: int, extra: float) -> None:
        pause, role = step.at - last.at, self.context.role
        rebuild = Rebuild(step.at, cause, step.model, tokens, extra, pause, self._lifetime, role)
        self.rebuilds.append(rebuild)
        part = self.context.part(("cache_rebuilds", cause, ""))
        part.calls += 1
        part.cost += extra
