"""Compares a live catalogue with ours, and keeps what it adds. The user's rules play no part."""

from datetime import date
from typing import Any

import msgspec
from msgspec import Struct

from scrimp.pricing import listed
from scrimp.pricing.catalogue import Catalogue
from scrimp.pricing.rates import Card, Rates
from scrimp.pricing.refreshed import FILE_NAME, Refreshed
from scrimp.pricing.rules import PriceRule
from scrimp.providers.openrouter import FIELDS, Bands, Listing, Offer
from scrimp.system.files import file_lock, write_atomically
from scrimp.system.folders import data_folder

#: A rate that moved by more than this factor is more likely a mistake or a promotion than a price.
MAX_MOVE = 10


class Difference(Struct, frozen=True):
    """In dollars per million tokens."""

    model: str
    above: int | None
    rate: str
    ours: float | None
    live: float

    @property
    def is_plausible(self) -> bool:
        return not self.ours or self.ours / MAX_MOVE <= self.live <= self.ours * MAX_MOVE


class Comparison(Struct):
    missing: list[Offer] = []
    changed: list[tuple[Offer, list[Difference]]] = []  # each with our rates where it states none
    same: int = 0


class Update(Struct):
    added: list[str] = []
    changed: list[str] = []
    held_back: list[str] = []


def shared_catalogue() -> Catalogue:
    return Catalogue(None, str(data_folder() / FILE_NAME))


def compare(listing: Listing, catalogue: Catalogue, day: date) -> Comparison:
    found = Comparison()
    for offer in listing.offers:
        card = catalogue.card(offer.model, "", day)
        if not card.is_priced:
            found.missing.append(offer)
        elif not any(band.since for band in card.bands):  # One price cannot check off-peak ones.
            bands = _merged(card, offer.bands)
            if differences := _differences(offer.model, card, bands):
                found.changed.append((Offer(offer.model, bands, None), differences))
            else:
                found.same += 1
    return found


def update(listing: Listing, day: date, new_only: bool) -> Update:
    """A new model is priced for all history, and a changed price from `day` on."""
    path, done = data_folder() / FILE_NAME, Update()
    with file_lock(path.with_suffix(".lock")):
        catalogue = shared_catalogue()
        earlier = catalogue.refreshed.models if catalogue.refreshed else {}
        models = {name: rules for name, rules in earlier.items() if catalogue.is_refreshed(name)}
        found = compare(listing, catalogue, day)
        for offer in found.missing:
            models[offer.model] = _rules(offer, None)
            done.added.append(offer.model)
        for offer, differences in [] if new_only else found.changed:
            if all(each.is_plausible for each in differences):
                kept = [rule for rule in models.get(offer.model, []) if rule.since != day]
                models[offer.model] = kept + _rules(offer, day)
                done.changed.append(offer.model)
            else:
                done.held_back.append(offer.model)
        refreshed = Refreshed(day, listing.source, listed.version(), models)
        write_atomically(path, msgspec.json.encode(refreshed))
    return done


def _stated(rates: Rates) -> dict[str, int]:
    return {field: rate for field in FIELDS if (rate := getattr(rates, field)) is not None}


def _merged(card: Card, live: Bands) -> Bands:
    """Catalogues differ by a token on where a long prompt starts, and ours is kept."""
    limits = [band.above for band in card.bands]
    live = {next((n for n in limits if abs(n - at) <= 1), at): band for at, band in live.items()}
    bands = {}
    for above in sorted({*limits, *live}):
        ours, theirs = _stated(card.rates(above + 1, 0)), dict(live.get(above, {}))
        # Where writing is billed as input, the live figure is a fee for storage.
        if "input" in theirs and ours.get("cache_write") == ours.get("input"):
            theirs["cache_write"] = theirs["input"]
        if ours.get("input") and "input" in theirs:  # Cache rates are multiples of it.
            cached = [field for field in ours if field.startswith("cache_")]
            ours |= {field: ours[field] * theirs["input"] // ours["input"] for field in cached}
        bands[above] = ours | theirs
    return bands


def _differences(model: str, card: Card, bands: Bands) -> list[Difference]:
    return [
        Difference(model, None if above < 0 else above, field, ours and ours / 1e6, live / 1e6)
        for above, band in bands.items()
        for field, live in band.items()
        if (ours := getattr(card.rates(above + 1, 0), field)) != live
    ]


def _rules(offer: Offer, since: date | None) -> list[PriceRule]:
    rules = []
    for above, band in sorted(offer.bands.items()):
        rates: dict[str, Any] = {field: rate / 1e6 for field, rate in band.items()}
        limit = None if above < 0 else above
        rules.append(PriceRule(offer.model, since, above=limit, window=offer.window, **rates))
    return rules
