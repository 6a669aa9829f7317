"""What a conversation would have saved with another cache lifetime, a cache, or a compaction.

Each takes from a different part of the bill, so they can be added to one another and to the cost
of a layer. The first two save what a held token paid beyond the read rate. A compaction saves the
read rate of messages, and of nothing that is loaded with every conversation.
"""

from collections.abc import Iterator
from itertools import pairwise

from scrimp.core.tokens import estimate
from scrimp.ledger.queries import Span
from scrimp.ledger.steps import PREAMBLE, Chain, Step
from scrimp.reports.layers.rebuilds import MINUTE_MS
from scrimp.reports.layers.records import Levers

SUMMARY_TOKENS = 5000
REREAD_TOKENS = 20_000  # what the agent must look at again after a compaction
#: A compaction loses detail, so it counts only if it would have repaid its cost this many times.
PAYBACK = 3
_SHORT_MS, _LONG_MS = 5 * MINUTE_MS, 60 * MINUTE_MS
_LEAST_CACHED = 4096  # the largest of the models' minimum prefixes
_BREAKS_CACHE = frozenset(("reset", *PREAMBLE))
_ALWAYS_LOADED = frozenset(("instructions", *PREAMBLE))


def levers(chains: list[Chain], span: Span) -> Levers:
    found = Levers()
    for chain in chains:
        own = [step for step in chain.steps if not step.purpose and step.usage.prompt]
        for last, step in pairwise([None, *own]):
            if step and _charged(step, span):
                _cache(found, step, last)
                if not chain.subagent:
                    _avoid_expiry(found, step, last)
        if not chain.subagent:
            found.long_cache -= sum([_dearer(s) for s in chain.steps if _charged(s, span)])
            written = next((s.usage for s in reversed(own) if s.usage.cache_write), None)
            found.has_long_cache = bool(written and written.cache_write_long)
            for stretch in _stretches(own):
                _compact(found, stretch, span)
    return found


def _charged(step: Step, span: Span) -> bool:
    return bool(step.billed and step.cost and span[0] <= step.at < span[1])


def _extends(step: Step, last: Step) -> bool:
    """Whether the last request's prompt is the start of this one's."""
    return (
        (step.model, step.tier) == (last.model, last.tier)
        and step.usage.prompt >= last.usage.prompt
        and not any(entry[0] in _BREAKS_CACHE for entry in step.entries)
    )


def _dearer(step: Step) -> int:
    """The extra cost of giving this request's writes the long lifetime."""
    short, rates = step.usage.cache_write - step.usage.cache_write_long, step.rates
    return short * max(0, (rates.cache_write_long or 0) - (rates.cache_write or 0))


def _avoid_expiry(found: Levers, step: Step, last: Step | None) -> None:
    if not (last and _SHORT_MS < step.at - last.at < _LONG_MS and _extends(step, last)):
        return
    usage, read, long = step.usage, step.rates.cache_read, step.rates.cache_write_long
    cached = last.usage.cache_read + last.usage.cache_write
    lost = min(usage.cache_write - usage.cache_write_long, cached - usage.cache_read)
    if lost > 0 and read is not None and long and not last.usage.cache_write_long:
        found.long_cache += lost * (long - read)
        found.expiries += 1


def _cache(found: Levers, step: Step, last: Step | None) -> None:
    """Only where writes cost extra must a client ask for caching."""
    prompt, rates = step.usage.prompt, step.rates
    if step.usage.input < prompt or prompt < _LEAST_CACHED or rates.cache_read is None:
        return
    if (write := rates.cache_write or 0) <= (fresh := rates.input or 0):
        return
    read = 0
    if last and step.at - last.at < _SHORT_MS and _extends(step, last):
        read = last.usage.prompt if last.usage.prompt >= _LEAST_CACHED else 0
    found.caching += prompt * fresh - read * rates.cache_read - (prompt - read) * write
    found.uncached += 1


def _stretches(steps: list[Step]) -> Iterator[list[Step]]:
    """Runs of requests over which the context only grew."""
    start = 0
    for position, (last, step) in enumerate(pairwise(steps), 1):
        if step.usage.prompt < 0.9 * last.usage.prompt:
            yield steps[start:position]
            start = position
    yield steps[start:]


def _compact(found: Levers, steps: list[Step], span: Span) -> None:
    """One compaction, at the best of the moments when the person wrote."""
    if not steps or steps[-1].usage.prompt < steps[0].usage.prompt + 2 * REREAD_TOKENS:
        return
    loaded = {e for step in steps[1:] for e in step.entries if e[0] in _ALWAYS_LOADED}
    late = estimate(sum([entry[1] for entry in loaded - {*steps[0].entries}]), steps[0].model)
    kept = steps[0].usage.prompt + late + SUMMARY_TOKENS + REREAD_TOKENS
    best, rent, least = (0, 0, 0), 0, steps[-1].usage.prompt
    for position in range(len(steps) - 1, 0, -1):
        step, held = steps[position], steps[position - 1].usage.prompt
        least = min(least, held)
        if not _charged(step, span):
            continue
        rent += step.rates.cache_read or 0
        if least > kept and any(entry[0] == "user" for entry in step.entries):
            gain, cost = (least - kept) * rent, _compaction_cost(step, held, kept)
            if gain >= PAYBACK * cost:
                best = max(best, (gain - cost, held, len(steps) - position))
    found.compaction += best[0]
    if best[1] * best[2] > found.carried_tokens * found.carried_requests:
        _, found.carried_tokens, found.carried_requests = best


def _compaction_cost(step: Step, held: int, kept: int) -> int:
    """Reading the context once more, writing the summary, and caching all that is kept."""
    rates = step.rates
    write = max(rates.cache_write_long or 0, rates.cache_write or 0, rates.input or 0)
    read = rates.cache_read if step.usage.input < step.usage.prompt else rates.input
    return held * (read or 0) + SUMMARY_TOKENS * (rates.output or 0) + kept * write
