"""Has the provider clear old tool results, which unlike an edit leaves bound thinking valid.

The provider is told only how many results to keep, and works the boundary out afresh each time. To
hold it still, `keep` must grow by exactly the new results that the provider counts. It skips tiny
ones, by a rule that is not documented. So the limit is learned from the counts that it reports, and
a new result that is too near the limit to call is padded until it surely counts.
"""

from functools import lru_cache

from msgspec import Struct

from scrimp.core.tools import is_repeatable, tool_family
from scrimp.planner.records import PREAMBLE, Clearing, Memory, Request
from scrimp.planner.transcript import Boundary, Result, Transcript

KEPT = 2
MIN_BATCH_TOKENS = 6000
#: The share of cleared text that is paid for again, as its outline or as a repeated call.
_COMES_BACK = 0.12
_HORIZON = {"interactive": 28, "unknown": 20, "headless": 15, "subagent": 10, "side": 0}


class Tiny(Struct, frozen=True):
    """What an upstream has shown of the results that it does not count, in bytes."""

    skipped: int = -1  # the largest that it skipped
    counted: int = 130  # the smallest that it counted, or a guess

    @property
    def limit(self) -> int:
        return max(self.skipped, self.counted - 1)

    @property
    def surely_counted(self) -> int:
        return 2 * self.limit + 8  # Bytes per token vary by about this much.

    def is_unsure(self, size: int) -> bool:
        return min(self.skipped, self.counted) / 2 < size < self.surely_counted

    def learn(self, asked: Clearing, cleared: int) -> Tiny:
        """The provider counted what it cleared and what it kept: the largest, presumably."""
        ranked = sorted(asked.sizes)
        skipped = len(ranked) - cleared - asked.keep
        if not cleared or skipped < 0:
            return self
        largest = ranked[skipped - 1] if skipped else -1
        return Tiny(max(self.skipped, largest), min(self.counted, max(1, ranked[skipped])))


def horizon(request: Request, memory: Memory) -> float:
    """How many more requests the thread is expected to make."""
    return max(_HORIZON[request.kind], memory.requests / 5)


def is_clearable(result: Result) -> bool:
    return _clearable(result.call.tool)


@lru_cache(maxsize=1024)
def _clearable(tool: str) -> bool:
    """What an edit, a subagent, a skill or a person returned is small or cannot be had again."""
    return is_repeatable(tool) or tool_family(tool) in ("shell", "web", "mcp")


def boundaries(results: list[Result]) -> list[tuple[int, Boundary]]:
    """Each with the index of the result that was the latest when it was set."""
    return [(index, result.boundary) for index, result in enumerate(results) if result.boundary]


def first_kept(results: list[Result]) -> int:
    index, boundary = (boundaries(results) or [(-1, Boundary(0, 0))])[-1]
    return max(0, index + 1 - boundary.span)


def is_repeat(transcript: Transcript, result: Result) -> bool:
    """Whether it is the same as an earlier result, which had been cut or cleared."""
    if (index := result.earlier) is None:
        return False
    if (other := transcript.results[index]).superseded:
        return False
    cleared = index < first_kept(transcript.results) and is_clearable(other)
    return other.digest == result.digest and (cleared or other.size < other.whole_size)


def holding(transcript: Transcript, tiny: Tiny) -> Clearing | None:
    """The edit that leaves the latest boundary where it is."""
    results = transcript.results
    if not (found := boundaries(results)):
        return None
    index, boundary = found[-1]
    clearable = [result for result in results if is_clearable(result)]
    since = [result for result in results[index + 1 :] if is_clearable(result)]
    places = [results[max(0, at + 1 - each.span)].call_place for at, each in found[-2:]]
    return Clearing(
        boundary.keep + sum([result.size > tiny.limit for result in since]),
        sorted({result.call.tool for result in results} - {r.call.tool for r in clearable}),
        places[-1],
        places[0] if len(places) > 1 else PREAMBLE,
        [result.size for result in clearable],
        any(
            is_clearable(r) and r.size > 4 * tiny.surely_counted
            for r in results[: first_kept(results)]
        ),
    )


def settle_keep(transcript: Transcript, tiny: Tiny) -> None:
    """Count a new boundary's results again, now that the fresh ones have been cut or padded.

    Counting one too few only clears it too. One too many would put the marker past the boundary.
    """
    results, first = transcript.results, first_kept(transcript.results)
    keep = sum(is_clearable(r) and r.size >= tiny.surely_counted for r in results[first:])
    results[-1].boundary = Boundary(max(1, keep), len(results) - first)


def next_boundary(
    request: Request, transcript: Transcript, memory: Memory, long: bool, tiny: Tiny
) -> Boundary | None:
    """A new boundary, if the tokens that it stops carrying should repay the rewrite it causes."""
    results, terms = transcript.results, request.terms
    old, new, keep = first_kept(results), len(results), 0
    while new > old and (keep < KEPT or results[new - 1].place >= transcript.fresh_from):
        new -= 1
        keep += is_clearable(results[new]) and results[new].size >= tiny.surely_counted
    # A model that has just asked for something again is at work on what is old.
    if (
        new <= old
        or results[-1].boundary
        or any(is_repeat(transcript, r) for r in transcript.fresh())
    ):
        return None

    per_byte = terms.tokens_per_byte
    going = sum(r.size for r in results[old:new] if is_clearable(r) and r.size > tiny.limit)
    freed = going * per_byte * (1 - _COMES_BACK)
    start = results[old].call_place if old else PREAMBLE
    settling = request.tokens_through(results[new].call_place) - request.tokens_through(start)
    tail = request.tokens_through(request.last) - request.tokens_through(results[new].call_place)
    tail_long = request.asks_long
    pause = request.at - memory.at
    if not memory.requests or pause > terms.lifetime_s(tail_long):
        # It is all being written anyway. With a long lifetime, a boundary is what makes it last.
        worth = freed >= MIN_BATCH_TOKENS / 2 or (long and not tail_long and memory.requests > 0)
    else:
        rewrite = (settling - freed) * terms.write_rate(long or tail_long)
        rewrite += tail * terms.write_rate(tail_long)
        repaid = (
            freed * terms.read * horizon(request, memory) > rewrite - (settling + tail) * terms.read
        )
        # Only a fresh result can carry the outline, so it is worth waiting for one.
        worth = repaid and freed >= MIN_BATCH_TOKENS and bool(transcript.fresh())
    return Boundary(keep, len(results) - new) if worth else None
