"""The rates kept in the ledger: looked up once per model, tier and day, and again on a change."""

from datetime import date, timedelta
from itertools import batched

import msgspec

from scrimp.core.times import DAY_MS
from scrimp.core.turn import Source, Usage
from scrimp.ledger import rollup
from scrimp.ledger.database import Ledger, transaction
from scrimp.pricing.catalogue import Catalogue
from scrimp.pricing.rates import PICO_PER_USD, Card

#: A turn that would cost more has absurd counts or rates, and a few would overflow every sum.
MAX_COST = 10_000 * PICO_PER_USD
USAGE_COLUMNS = ", ".join(Usage.__struct_fields__)

#: Loading the catalogue takes longer than a report does, so it is not left to happen every day.
_DAYS_AHEAD = 14
_CARD = msgspec.json.Decoder(Card)


class Cards:
    """Without a catalogue, as on a hot path, an unseen model stays unpriced until `reprice`."""

    def __init__(self, db: Ledger, catalogue: Catalogue | None) -> None:
        self._db, self._catalogue = db, catalogue
        self._known: dict[tuple[int, int], Card] = {}

    def card(self, model: int, at: int) -> Card:
        key = model, at // DAY_MS
        if (card := self._known.get(key)) is None:
            if (card := stored_card(self._db, *key)) is None:
                card = _look_up(self._db, self._catalogue, *key) if self._catalogue else Card()
                _store(self._db, *key, self._catalogue.edition if self._catalogue else "", card)
                if self._catalogue:
                    _look_ahead(self._db, self._catalogue, *key)
            self._known[key] = card
        return card


def stored_card(db: Ledger, model: int, day: int) -> Card | None:
    row = db.execute("SELECT card FROM cards WHERE model = ? AND day = ?", (model, day)).fetchone()
    return _CARD.decode(row[0]) if row else None


def cost(card: Card, usage: Usage, at: int, source: Source) -> int | None:
    # A remainder sums several requests, so its size says nothing about long-context rates.
    priced = card.rates(0 if source == "remainder" else usage.prompt, at).cost(usage)
    return None if priced and priced > MAX_COST else priced


def reprice(db: Ledger, catalogue: Catalogue) -> None:
    """Bring every stored rate up to the catalogue, and the cost of the turns that it priced."""
    query = "SELECT model, day, edition FROM cards WHERE edition != ?"
    stale = db.execute(query, (catalogue.edition,)).fetchall()
    fresh = [(model, day, was, _look_up(db, catalogue, model, day)) for model, day, was in stale]
    for batch in batched(fresh, 30, strict=False):  # Other writers get their turn in between.
        with transaction(db):
            for model, day, was, card in batch:
                if stored_card(db, model, day) != card:
                    _reprice_day(db, model, day, card)
                _store(db, model, day, catalogue.edition, card)
                if not was:  # A hot path met it.
                    _look_ahead(db, catalogue, model, day)
            rollup.refresh(db)


def _reprice_day(db: Ledger, model: int, day: int, card: Card) -> None:
    rows = db.execute(
        f"SELECT id, at, source, {USAGE_COLUMNS} FROM observations"
        " WHERE at >= ? AND at < ? AND model = ?",
        (day * DAY_MS, (day + 1) * DAY_MS, model),
    )
    costs = [(cost(card, Usage(*usage), at, source), row) for row, at, source, *usage in rows]
    db.executemany("UPDATE observations SET cost = ?1 WHERE id = ?2 AND cost IS NOT ?1", costs)
    # A counterfactual may use a rate that its request did not.
    db.execute(
        "INSERT OR IGNORE INTO stale SELECT quarter, session FROM savings"
        " WHERE quarter >= ?1 * 96 AND quarter < (?1 + 1) * 96 AND model = ?2",
        (day, model),
    )


def _look_up(db: Ledger, catalogue: Catalogue, model: int, day: int) -> Card:
    name, tier = db.execute("SELECT name, tier FROM models WHERE id = ?", (model,)).fetchone()
    return catalogue.card(name, tier, date(1970, 1, 1) + timedelta(days=day))


def _look_ahead(db: Ledger, catalogue: Catalogue, model: int, today: int) -> None:
    for day in range(today + 1, today + 1 + _DAYS_AHEAD):
        if stored_card(db, model, day) is None:
            _store(db, model, day, catalogue.edition, _look_up(db, catalogue, model, day))


def _store(db: Ledger, model: int, day: int, edition: str, card: Card) -> None:
    row = model, day, edition, msgspec.json.encode(card)
    db.execute("INSERT OR REPLACE INTO cards VALUES (?, ?, ?, ?)", row)
