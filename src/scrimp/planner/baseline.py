"""What a request would have been billed, had the proxy changed nothing in its conversation."""

from msgspec.structs import replace

from scrimp.core.turn import Lever, Saving, Usage
from scrimp.planner.lifetime import continues
from scrimp.planner.markers import marks_its_end
from scrimp.planner.records import Marker, Memory, Plan, Request


def saving_of(
    request: Request,
    plan: Plan,
    memory: Memory,
    usage: Usage,
    removed: int,
    rebuilt: bool,
    shared_at: float,
) -> Saving:
    """Shorter text is credited only with what it adds to our markers and lifetime."""
    lever: Lever = "lifetime" if marks_its_end(request) or request.self_cached else "markers"
    terms, idle_s = request.terms, request.at - memory.asked_at
    if memory.at > memory.asked_at and idle_s > terms.lifetime_s(memory.long):
        lever = "keep_warm"
    unchanged, uncut = baseline(request, memory, usage, removed, rebuilt, shared_at), None
    if plan.repeats:  # Without our cut, the model would not have had to ask again.
        unchanged = uncut = Usage(output=usage.output)
    elif removed:
        cached = usage.input < usage.prompt
        marked = replace(request, markers=[Marker(request.last, plan.long)] * cached)
        # With clearing, its end is short-lived.
        rebuilt |= bool(plan.clearing) and idle_s > terms.lifetime_s(False)
        kept_warm = replace(memory, asked_at=memory.at)
        uncut = baseline(marked, kept_warm, usage, removed, rebuilt, shared_at)
    return Saving(request.choices.profile, lever, unchanged, removed, uncut=uncut, cuts=plan.cuts)


def baseline(
    request: Request, memory: Memory, usage: Usage, removed: int, rebuilt: bool, shared_at: float
) -> Usage:
    """`memory` is from before this request, and `rebuilt` says that our own edit broke the cache.

    `shared_at` is when any thread last sent the same preamble. Where the provider missed for
    reasons of its own, it is taken to have missed without us too.
    """
    whole, terms = usage.prompt + removed, request.terms
    if request.self_cached:
        return _self_cached(request, memory, usage, whole, rebuilt)
    if not request.markers:
        return replace(usage, input=whole, cache_write=0, cache_read=0, cache_write_long=0)
    marker = request.markers[-1]
    lifetime = terms.lifetime_s(marker.long)
    scale = whole / max(1, request.tokens_through(request.last))
    shared = 0
    if not shared_at or request.at - shared_at <= lifetime:
        shared = min(usage.cache_read, round(request.tokens_through(-1) * scale))

    if marks_its_end(request):
        cached = whole - usage.input
        if not memory.requests and not shared_at:
            read = usage.cache_read
        elif not continues(memory, whole) or request.at - memory.asked_at > lifetime:
            read = shared
        elif rebuilt:
            read = memory.whole
        else:
            hit = usage.cache_read >= 0.9 * memory.prompt
            read = usage.cache_read + hit * (memory.whole - memory.prompt)
    else:
        cached = round(request.tokens_through(marker.place) * scale)
        warm = memory.requests and request.at - memory.asked_at <= lifetime
        read = min(usage.cache_read, cached) if warm else shared
    read = min(read, cached)
    write = cached - read
    return replace(
        usage,
        input=whole - cached,
        cache_write=write,
        cache_read=read,
        cache_write_long=write * marker.long,
    )


def _self_cached(
    request: Request, memory: Memory, usage: Usage, whole: int, rebuilt: bool
) -> Usage:
    """What was cut is cached like the text around it. A cache key is credited with nothing."""
    long = request.asks_long
    expired = request.at - memory.asked_at > request.terms.lifetime_s(long)
    read = usage.cache_read
    if continues(memory, whole):
        if expired and memory.long and not long:
            read = 0
        elif rebuilt and not expired:
            read = memory.whole
        else:
            read += round((memory.whole - memory.prompt) * min(1, read / max(1, memory.prompt)))
    read = max(0, min(read, whole))
    write = max(0, whole - read - usage.input) if usage.cache_write else 0
    return replace(
        usage,
        input=whole - read - write,
        cache_write=write,
        cache_read=read,
        cache_write_long=write * long,
    )
