"""What a conversation would have saved with another cache lifetime, a cache, or a fresh start.

Each takes from a different part of the bill, so they can be added to one another and to the cost
of a layer. The first two save what a held token paid beyond the read rate. A fresh start saves the
read rate of messages, and of nothing that is loaded with every conversation.
"""

from collections.abc import Iterator
from itertools import pairwise

from scrimp.core.tokens import estimate
from scrimp.ledger.queries import Span
from scrimp.ledger.steps import PREAMBLE, Chain, Step
from scrimp.planner.terms import Terms
from scrimp.reports.layers.records import Levers

PACKET_TOKENS = 2000  # the default budget of `scrimp resume`
REREAD_TOKENS = 20_000  # what the agent must look at again after a fresh start
#: A fresh start loses detail, so it counts only if it would have repaid its cost this many times.
PAYBACK = 3
_SHORT_MS, _LONG_MS = 1000 * Terms().short_s, 1000 * Terms().long_s
_EXPIRED_MS = 1000 * Terms().lifetime_s(long=False)  # as a replay and the proxy's savings take it
_LEAST_CACHED = 4096  # the largest of the models' minimum prefixes
_BREAKS_CACHE = frozenset(("reset", *PREAMBLE))
_ALWAYS_LOADED = frozenset(("instructions", *PREAMBLE))


def levers(chains: list[Chain], span: Span) -> Levers:
    found = Levers()
    for chain in chains:
        own: list[Step] = []
        prompts: list[int] = []
        last, is_main = None, not chain.subagent
        for step in chain.steps:
            usage = step.usage
            if is_main and usage.cache_write > usage.cache_write_long and _charged(step, span):
                found.long_cache -= _dearer(step)
            if step.purpose or not (prompt := usage.input + usage.cache_write + usage.cache_read):
                continue
            if usage.input == prompt and _charged(step, span):
                _cache(found, step, last)
            if is_main and last and step.at - last.at > _EXPIRED_MS and _charged(step, span):
                _avoid_expiry(found, step, last)
            own.append(last := step)
            prompts.append(prompt)
        if is_main:
            written = next((s.usage for s in reversed(own) if s.usage.cache_write), None)
            found.has_long_cache = bool(written and written.cache_write_long)
            for stretch in _stretches(prompts):
                _compact(found, own[stretch], prompts[stretch], span)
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


def _avoid_expiry(found: Levers, step: Step, last: Step) -> None:
    if step.at - last.at >= _LONG_MS or not _extends(step, last):
        return
    usage, read, long = step.usage, step.rates.cache_read, step.rates.cache_write_long
    cached = last.usage.cache_read + last.usage.cache_write
    lost = min(usage.cache_write - usage.cache_write_long, cached - usage.cache_read)
    if lost > 0 and read is not None and long and not last.usage.cache_write_long:
        found.long_cache += lost * (long - read)
        found.expiries += 1


def _cache(found: Levers, step: Step, last: Step | None) -> None:
    """For a request that used no cache. Only where writes cost extra must a client ask for it."""
    prompt, rates = step.usage.prompt, step.rates
    if prompt < _LEAST_CACHED or rates.cache_read is None:
        return
    if (write := rates.cache_write or 0) <= (fresh := rates.input or 0):
        return
    read = 0
    if last and step.at - last.at < _SHORT_MS and _extends(step, last):
        read = last.usage.prompt if last.usage.prompt >= _LEAST_CACHED else 0
    found.caching += prompt * fresh - read * rates.cache_read - (prompt - read) * write
    found.uncached += 1


def _stretches(prompts: list[int]) -> Iterator[slice]:
    """Runs of requests over which the context only grew."""
    starts = [n for n, (last, prompt) in enumerate(pairwise(prompts), 1) if 10 * prompt < 9 * last]
    return map(slice, [0, *starts], [*starts, None], strict=True)


def _compact(found: Levers, steps: list[Step], prompts: list[int], span: Span) -> None:
    """One handoff, at the best of the moments when the person wrote."""
    if not steps or prompts[-1] < prompts[0] + 2 * REREAD_TOKENS:
        return
    loaded = {e for step in steps[1:] for e in step.entries if e[0] in _ALWAYS_LOADED}
    late = estimate(sum([entry[1] for entry in loaded - {*steps[0].entries}]), steps[0].model)
    kept = prompts[0] + late + PACKET_TOKENS + REREAD_TOKENS
    best, rent, least = (0, 0, 0), 0, prompts[-1]
    for position in range(len(steps) - 1, 0, -1):
        step, held = steps[position], prompts[position - 1]
        if (least := held if held < least else least) <= kept:
            break
        if not _charged(step, span):
            continue
        rent += step.rates.cache_read or 0
        if "user" in [entry[0] for entry in step.entries]:
            gain, cost = (least - kept) * rent, _restart_cost(step, kept)
            if gain >= PAYBACK * cost:
                best = max(best, (gain - cost, held, len(steps) - position))
    found.compaction += best[0]
    if best[1] * best[2] > found.carried_tokens * found.carried_requests:
        _, found.carried_tokens, found.carried_requests = best


def _restart_cost(step: Step, kept: int) -> int:
    """Caching all that the new conversation holds. A handoff calls no model."""
    rates = step.rates
    return kept * max(rates.cache_write_long or 0, rates.cache_write or 0, rates.input or 0)
