"""Looks up a model's rates: list prices, refreshed ones, the corrections, then the user's."""

import os
from contextlib import suppress
from datetime import date
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

import msgspec
import xxhash

from scrimp import __version__, data
from scrimp.pricing.names import plain_name, without_window
from scrimp.pricing.rates import Card, Rates
from scrimp.pricing.refreshed import Refreshed
from scrimp.pricing.rules import PriceRule, Prices

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_TOKEN_RATES = ("input", "output", "cache_read", "cache_write", "cache_write_long")
_PICO = {**dict.fromkeys(_TOKEN_RATES, 10**6), "web_search": 10**9}
_USUAL_TIER = {"", "standard", "default"}


class Catalogue:
    def __init__(self, own: Prices | None = None, refreshed_file: str = "") -> None:
        self._own, self._refreshed_file = own or Prices(), refreshed_file

    @cached_property
    def edition(self) -> str:
        """Changes whenever a rate might have, without loading the catalogue to find out."""
        spec = find_spec("genai_prices")
        listed = os.stat(os.path.join(os.path.dirname((spec and spec.origin) or ""), "data.py"))
        parts = (__version__, listed.st_size, listed.st_mtime_ns, data.read("prices.toml"))
        return xxhash.xxh3_64_hexdigest(msgspec.json.encode((parts, self._own, self._stamp)))

    @cached_property
    def _stamp(self) -> tuple[int, int] | None:
        with suppress(OSError):
            found = os.stat(self._refreshed_file)
            return found.st_size, found.st_mtime_ns
        return None

    @cached_property
    def refreshed(self) -> Refreshed | None:
        """The stamp is taken first, so old rates are never stored under a newer edition."""
        if self._stamp:
            with suppress(OSError, ValueError), open(self._refreshed_file, "rb") as file:
                return msgspec.json.decode(file.read(), type=Refreshed)
        return None

    @property
    def is_damaged(self) -> bool:
        return bool(self._stamp and not self.refreshed)

    @cached_property
    def _all(self) -> Prices:
        built_in = msgspec.toml.decode(data.read("prices.toml"), type=Prices)
        given = built_in.aliases | self._own.aliases
        aliases = {without_window(name.lower()): model for name, model in given.items()}
        return Prices(built_in.prices + self._own.prices, aliases)

    def _find(self, model: str) -> tuple[ModelInfo | None, set[str], list[str], list[PriceRule]]:
        """Its list entry, its names, the tiers that they imply, and its refreshed rules."""
        from scrimp.pricing import listed

        model, given = without_window(model.lower()), set()
        while model in self._all.aliases and model not in given:
            given.add(model)
            model = without_window(self._all.aliases[model].lower())
        name, implied = plain_name(model)
        info, fetched = listed.find(model, name), []
        if self.refreshed and (not info or self.refreshed.bundled == listed.version()):
            fetched = self.refreshed.rules(model, name, info.id if info else None)
        return info, {*given, model, name, info.id if info else name}, implied, fetched

    def is_refreshed(self, model: str) -> bool:
        return bool(self._find(model)[3])

    def sources(self, model: str, day: date) -> list[str]:
        """Where the rates of that day come from, in the order in which they are applied."""
        from scrimp.pricing import listed

        info, names, _, fetched = self._find(model)
        found = [f"genai-prices {listed.version()}"] if info else []
        if self.refreshed and any((rule.since or day) <= day for rule in fetched):
            found.append(f"{self.refreshed.source}, fetched {self.refreshed.fetched}")
        corrections = f"the corrections of scrimp {__version__}"
        for rule in self._all.prices:
            if _applies(rule, names, day):
                found.append("your settings" if rule in self._own.prices else corrections)
        return list(dict.fromkeys(found))

    def card(self, model: str, tier: str, day: date) -> Card:
        from scrimp.pricing import listed

        info, names, implied, fetched = self._find(model)
        rules = [rule for rule in fetched if (rule.since or day) <= day]
        rules += [rule for rule in self._all.prices if _applies(rule, names, day)]
        window = next((r.window for r in reversed(rules) if r.window), None)
        window = window or (info.context_window if info else None)

        factors = {t: _exact(factor) for rule in rules for t, factor in rule.tiers.items()}
        tiers = {*tier.split("+"), *implied} - _USUAL_TIER
        listed_tier = None
        if info:
            listed_tier = next((t for t in sorted(tiers) if listed.variant(info, t)), None)
        if not tiers <= {listed_tier, *factors}:
            return Card(window=window)

        rates = []
        for second in listed.changes(info) if info else [0]:
            standard = listed.bands(info, day, second, None) if info else {-1: {}}
            bands = _corrected(standard, rules)
            if info and listed_tier:
                on_tier = listed.bands(info, day, second, listed_tier)
                bands = _rescaled(bands, standard, on_tier)
            for above, band in sorted(bands.items()):
                for other in tiers - {listed_tier}:
                    band |= {f: band[f] * factors[other] for f in _TOKEN_RATES if f in band}
                if band:
                    pico = {field: round(rate * _PICO[field]) for field, rate in band.items()}
                    rates.append(Rates(**pico, above=above, since=second))
        return Card(tuple(rates), window)


_Bands = dict[int, dict[str, Decimal]]


def _exact(number: float) -> Decimal:
    return Decimal(repr(number))


def _applies(rule: PriceRule, names: set[str], day: date) -> bool:
    patterns = [rule.model] if isinstance(rule.model, str) else rule.model
    patterns = [without_window(pattern.lower()) for pattern in patterns]
    return (rule.since or day) <= day <= (rule.until or day) and any(
        fnmatchcase(name, pattern) for name in names for pattern in patterns
    )


def _band_at(bands: _Bands, above: int) -> dict[str, Decimal]:
    return bands[max(limit for limit in bands if limit <= above)]


def _corrected(listed: _Bands, rules: list[PriceRule]) -> _Bands:
    bands = {above: dict(band) for above, band in listed.items()}
    for rule in rules:
        lowest = -1 if rule.above is None else rule.above
        bands[lowest] = dict(_band_at(bands, lowest))
        given = {f: _exact(rate) for f in _PICO if (rate := getattr(rule, f)) is not None}
        for band in (band for above, band in bands.items() if above >= lowest):
            band |= given
            if rule.long_write_factor is not None and "input" in band:
                band.setdefault("cache_write_long", band["input"] * _exact(rule.long_write_factor))
            if rule.factor is not None:
                band |= {field: rate * _exact(rule.factor) for field, rate in band.items()}
    return bands


def _rescaled(corrected: _Bands, standard: _Bands, on_tier: _Bands) -> _Bands:
    """Move corrected rates to a tier, by the ratio between that tier's list price and the usual."""
    bands = {}
    for above in {*corrected, *on_tier}:
        usual, special = _band_at(standard, above), _band_at(on_tier, above)
        bands[above] = band = dict(_band_at(corrected, above))
        for field in _TOKEN_RATES:
            like = field if field in usual and field in special else "input"
            if field in band and usual.get(like):
                band[field] = band[field] * special[like] / usual[like]
    return bands
