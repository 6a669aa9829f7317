"""Chooses between the short and the long cache lifetime.

The long one makes every write dearer, and pays only if a pause follows. So each thread keeps a
tally of what it would have saved, whichever was used, and the tallies of a kind's latest threads
say what to expect of the next. An entry cannot be made longer-lived later, so the choice is made
only when the cache is cold.
"""

from collections.abc import Sequence

from scrimp.planner.records import Memory
from scrimp.planner.terms import Terms

REMEMBERED = 12
_FADING = 0.8  # how much each thread counts beside the one after it
_ENOUGH = 2  # threads, to overrule what the client reveals
_CHANGE_OF_HABIT = 3  # threads in a row with no pause


def continues(memory: Memory, prompt: int) -> bool:
    return memory.requests > 0 and prompt >= 0.9 * memory.whole


def tally(memory: Memory, at: float, prompt: int, terms: Terms, lingered: bool = False) -> None:
    """Count one request, with `prompt` as the client sent it.

    `lingered` says that a short-lived entry was found, however long the pause.
    """
    pause = at - memory.asked_at
    kept = min(memory.whole, prompt) if continues(memory, prompt) else 0

    def cost(long: bool) -> float:
        read = kept if lingered or pause <= terms.lifetime_s(long) else 0
        return read * terms.read + (prompt - read) * terms.write_rate(long)

    memory.gain += cost(False) - cost(True)
    memory.pauses += bool(kept) and terms.lifetime_s(False) < pause <= terms.long_s
    if kept and pause > 0.9 * terms.short_s:
        memory.idles.append((pause, kept))
    memory.requests += 1
    memory.clock = terms.clock
    memory.at = memory.asked_at = at
    memory.whole = prompt


def is_cold(memory: Memory, at: float, terms: Terms) -> bool:
    return not memory.requests or at - memory.at > terms.lifetime_s(memory.long)


def wants_long(memory: Memory, earlier: Sequence[Memory], at: float, terms: Terms) -> bool:
    """`earlier` holds other threads of the same kind, the latest last."""
    interactive = memory.kind == "interactive"
    pausing = memory.requests > 0 and at - memory.asked_at <= terms.long_s
    # A person who has paused once will again. A program's one slow step proves less.
    if memory.pauses + pausing >= (1 if interactive else 2):
        return True
    if len(earlier) < _ENOUGH:
        return interactive
    latest = earlier[-_CHANGE_OF_HABIT:]
    if len(latest) == _CHANGE_OF_HABIT and not any(thread.pauses for thread in latest):
        return False
    return has_paid(earlier)


def has_paid(threads: Sequence[Memory]) -> bool:
    """Whether the long lifetime would have cost these less, the latest counting most."""
    return sum(thread.gain * _FADING**age for age, thread in enumerate(reversed(threads))) > 0
