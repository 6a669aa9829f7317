"""List prices from genai-prices. Importing it is slow, so only a lookup imports this module."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache

from scrimp.core.deferred import deferring
from scrimp.pricing.names import same_model

with deferring("genai_prices"):  # Its updater's imports are a third of the time.
    import genai_prices.data  # noqa: F401  # which a lookup would import later
    import genai_prices.types as types
    from genai_prices.data_snapshot import get_snapshot

#: Rates by field, for each prompt size above which they apply. -1 is every prompt.
Bands = dict[int, dict[str, Decimal]]

_KEYS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_long": "cache_write_1h_mtok",
    "web_search": "web_searches_kcount",
}


@cache
def version() -> str:
    from importlib import metadata

    return metadata.version("genai-prices")


def find(model: str, name: str) -> types.ModelInfo | None:
    """Ask the maker for the plain `name`, then whoever the full `model` says is selling it."""
    seller, _, sold_as = model.partition("/")
    attempts: list[tuple[str | None, str]] = [(None, name)] if "/" not in name else []
    if sold_as:
        attempts += [(seller, sold_as), ("openrouter", model)]
    if name.startswith(("codex-", "computer-use")):  # The catalogue cannot tell whose these are.
        attempts.append(("openai", name))
    if "." in name.partition("-")[0]:
        attempts.append(("aws", name))
    for provider, reference in attempts:
        try:
            _, found = get_snapshot().find_provider_model(reference, None, provider, None)
        except LookupError:
            continue
        if same_model(name, found.id):
            return found
    return None


def changes(info: types.ModelInfo) -> list[int]:
    """The seconds of a UTC day at which the price changes, as it does for off-peak hours."""
    seconds = {0}
    for price in info.prices if isinstance(info.prices, list) else ():
        if isinstance(hours := price.constraint, types.TimeOfDateConstraint):
            for edge in (hours.start_time, hours.end_time):
                moment = datetime.combine(date(2000, 1, 1), edge, edge.tzinfo or UTC)
                seconds.add(int(moment.timestamp()) % 86400)
    return sorted(seconds)


def variant(info: types.ModelInfo, tier: str) -> list[types.PriceVariant]:
    return [v for v in info.price_variants or () if list(v.when.values()) == [tier]]


def bands(info: types.ModelInfo, day: date, second: int, tier: str | None) -> Bands:
    """A tier's listed start is the day it was first checked, so earlier days take that price."""
    variants = variant(info, tier) if tier else []
    starts = [getattr(v.constraint, "start_date", day) for v in variants]
    day = max(day, min(starts, default=day))
    moment = datetime.combine(day, time(), UTC) + timedelta(seconds=second)
    prices = info.get_prices(moment, variants[0].when if variants else None)
    listed = {field: price for field, key in _KEYS.items() if (price := getattr(prices, key))}
    if not any(vars(prices).values()):  # With no price, not even by the minute, it is free.
        listed = {"input": Decimal(0), "output": Decimal(0)}
    limits = {step.start for price in listed.values() for step in getattr(price, "tiers", ())}
    return {above: _band(listed, above) for above in (-1, *sorted(limits))}


def _band(listed: dict[str, Decimal | types.TieredPrices], above: int) -> dict[str, Decimal]:
    band = {}
    for field, price in listed.items():
        if isinstance(price, types.TieredPrices):
            price = [price.base, *(t.price for t in price.tiers if t.start <= above)][-1]
        band[field] = price
    if "input" in band:  # A provider that lists no cache rate bills those tokens as input.
        band = {"cache_read": band["input"], "cache_write": band["input"], **band}
    return band
