"""Rates and exact cost. Money is a whole number of picodollars, so sums never round."""

from typing import Any

from msgspec import Struct

from scrimp.core.turn import Usage

PICO_PER_USD = 10**12


class Rates(Struct, frozen=True, omit_defaults=True, gc=False):
    """Picodollars per token, or per search. None is unknown, which is not free."""

    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    cache_write_long: int | None = None
    web_search: int | None = None
    above: int = -1  # these rates price the whole of a request with a longer prompt than this
    since: int = 0  # the second of the UTC day from which they apply

    def cost(self, usage: Usage) -> int | None:
        long = usage.cache_write_long
        short = usage.cache_write - long
        rates: Any = self  # An unknown rate fails only where something was billed at it.
        try:
            total: int = (
                (usage.input and usage.input * rates.input)
                + (usage.output and usage.output * rates.output)
                + (usage.cache_read and usage.cache_read * rates.cache_read)
                + (short and short * rates.cache_write)
                + (long and long * rates.cache_write_long)
                + (usage.web_searches and usage.web_searches * rates.web_search)
            )
        except TypeError:
            return None
        return total


class Card(Struct, frozen=True, omit_defaults=True, gc=False):
    """Everything that prices one model, on one tier, on one day."""

    bands: tuple[Rates, ...] = ()  # ordered by `since`, then `above`; empty for an unknown model
    window: int | None = None

    @property
    def is_priced(self) -> bool:
        """A rule for a whole family may give an unknown model a rate for searches alone."""
        return any(band.input is not None for band in self.bands)

    def rates(self, prompt: int, at: int) -> Rates:
        if len(self.bands) == 1 and self.bands[0].above < 0:
            return self.bands[0]
        second = at // 1000 % 86400
        for band in reversed(self.bands):
            if prompt > band.above and second >= band.since:
                return band
        return Rates()


def usd(picodollars: int | None) -> float | None:
    return None if picodollars is None else picodollars / PICO_PER_USD
