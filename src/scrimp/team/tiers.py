"""The sizes at which turns are summed, so that a long span is read from few rows.

Tier 0 is a quarter of an hour, and tier 1 a UTC day. Tier 2 is a UTC month without its first and
last days, which therefore lies inside that month in every time zone. All are counted in quarters.
"""

from collections.abc import Iterator
from datetime import date, timedelta

DAY = 96
_EPOCH = date(1970, 1, 1)


def month_core(quarter: int) -> tuple[int, int]:
    """Tier 2's stretch of the month that holds this quarter."""
    first = (_EPOCH + timedelta(quarter // DAY)).replace(day=1)
    following = (first + timedelta(31)).replace(day=1)
    return ((first - _EPOCH).days + 1) * DAY, ((following - _EPOCH).days - 1) * DAY


def pieces(start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Tiers and stretches that cover this one exactly."""
    month = start
    while month < end:
        first, last = month_core(month)
        if start <= first and last <= end:
            yield from _days(start, first)
            yield 2, first, last
            start = last
        month = last + DAY
    yield from _days(start, end)


def _days(start: int, end: int) -> list[tuple[int, int, int]]:
    first, last = -(-start // DAY) * DAY, end // DAY * DAY
    found = [(0, start, first), (1, first, last), (0, last, end)]
    return [each for each in (found if first < last else [(0, start, end)]) if each[1] < each[2]]
