"""A model's cache rules. Later rows of `data/caching.json` refine earlier ones."""

import re
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from scrimp import data
from scrimp.core.tokens import estimate
from scrimp.pricing.rates import Rates

#: Entries outlive their stated lifetime a little. Allowing for it claims less as saved.
GRACE_S = 30


class Terms(Struct, frozen=True):
    read: float = 0.1  # each of these four is a multiple of the input rate
    write: float = 1.25
    long_write: float = 2
    output: float = 5
    short_s: int = 300
    long_s: int = 3600
    lingers_s: int = 0  # how long the provider may keep an entry without being asked
    min_tokens: int = 1024
    binds_thinking: bool = True  # an unknown model might
    tokens_per_byte: float = 0.3

    @property
    def clock(self) -> tuple[int, int]:
        """What pauses cost under one of these says nothing of another."""
        return self.long_s, self.lingers_s

    def lifetime_s(self, long: bool) -> int:
        return self.long_s if long else self.short_s + GRACE_S

    def write_rate(self, long: bool) -> float:
        return self.long_write if long else self.write


@lru_cache(maxsize=256)
def terms_for(model: str, rates: Rates | None = None) -> Terms:
    """Until the model's rates are known, the usual ratios stand in."""
    terms = Terms(tokens_per_byte=estimate(10**6, model) / 10**6)
    for row in msgspec.json.decode(data.read("caching.json"), type=list[dict[str, Any]]):
        if re.search(row.pop("model"), model.lower()):
            terms = replace(terms, **row)
    if rates and rates.input:
        listed = {
            "read": rates.cache_read,
            "write": rates.cache_write,
            "long_write": rates.cache_write_long,
            "output": rates.output,
        }
        terms = replace(terms, **{k: rate / rates.input for k, rate in listed.items() if rate})
    return terms
