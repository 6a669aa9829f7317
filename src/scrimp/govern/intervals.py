"""A confidence interval for a ratio of means that assumes nothing about the tails.

It inverts the randomisation test. If the second profile multiplies each value by some ratio, then
dividing by that ratio makes the groups exchangeable. A reshuffle swaps some of each group, and the
second's sum stays the same at just one ratio: what left over what came in. The interval is the
middle 95% of those ratios.
"""

import math
import random
from collections.abc import Sequence

from msgspec import Struct

DRAWS = 999
_TAIL = 40  # one draw in this many lies beyond each end


class Ratio(Struct):
    """The second group's mean over the first's. Infinity is no bound."""

    value: float
    low: float
    high: float

    @property
    def differs(self) -> bool:
        return not self.low <= 1 <= self.high


def ratio_of_means(
    first: Sequence[float], second: Sequence[float], draws: int = DRAWS
) -> Ratio | None:
    """None if the first group sums to nothing. The same data always give the same interval."""
    if not sum(first) or not second:
        return None
    shuffler, size = random.Random(0), len(first)
    lows, highs = [], []
    for _ in range(draws):
        picked = shuffler.sample(range(size + len(second)), len(second))
        came = [first[place] for place in picked if place < size]
        stayed = set(picked)
        left = sum([value for place, value in enumerate(second, size) if place not in stayed])
        ratio = left / sum(came) if any(came) else math.inf
        lows.append(ratio if left or any(came) else 0)  # A tie at every ratio rules none out.
        highs.append(ratio)
    beyond = (draws + 1) // _TAIL
    value = sum(second) / len(second) / (sum(first) / size)
    return Ratio(value, sorted(lows)[beyond - 1], sorted(highs)[-beyond])
