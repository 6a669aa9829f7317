"""A conversation's requests, in order, with what entered the context before each."""

import msgspec
from msgspec import Struct

from scrimp.core.turn import EntryKind, Purpose, Usage
from scrimp.ledger.cards import DAY_MS, USAGE_COLUMNS, stored_card
from scrimp.ledger.database import Ledger
from scrimp.pricing.rates import Card, Rates

#: The fields of an `Entry`. Plain tuples unpack several times faster.
Entered = tuple[EntryKind, int, str, str]

PREAMBLE = ("system", "tools", "deferred")

_ENTRIES = msgspec.json.Decoder(list[Entered])


class Step(Struct, gc=False):
    at: int
    model: str
    tier: str
    usage: Usage
    rates: Rates
    cost: int | None
    entries: list[Entered]
    purpose: Purpose = ""
    requests: int = 1
    billed: bool = True  # not a fork's copy of a request that its parent paid for
    live: bool = False  # the proxy saw it, so its entries leave nothing out


class Chain(Struct, gc=False):
    """The main thread of a conversation, or one subagent's."""

    subagent: str
    role: str
    steps: list[Step]


class Steps:
    def __init__(self, db: Ledger) -> None:
        self._db = db
        self._models = {row: (name, tier) for row, name, tier in db.execute("SELECT * FROM models")}
        self._cards: dict[tuple[int, int], Card] = {}

    def chains(self, session: int) -> list[Chain]:
        query = (
            "SELECT id, subagent, role FROM threads WHERE session = ? ORDER BY subagent != '', id"
        )
        chains = {row[0]: Chain(row[1], row[2], []) for row in self._db.execute(query, (session,))}
        seen: dict[tuple[int, int], Step] = {}
        for row in self._db.execute(
            "SELECT thread, key, source, counted, at, model, cost, entries, purpose, requests,"
            f" {USAGE_COLUMNS} FROM observations WHERE session = ? ORDER BY at, id",
            (session,),
        ):
            thread, key, source, counted, at, model, cost, entries, purpose, requests = row[:10]
            usage = Usage(*row[10:])
            rates = self._card(model, at).rates(0 if source == "remainder" else usage.prompt, at)
            name, tier = self._models[model]
            entered, live = _ENTRIES.decode(entries), source == "proxy"
            step = Step(
                at, name, tier, usage, rates, cost, entered, purpose, requests, counted, live
            )
            if (other := seen.setdefault((thread, key), step)) is step:
                chains[thread].steps.append(step)
            else:
                _merge(other, step, other is chains[thread].steps[0])
        return [chain for chain in chains.values() if chain.steps]

    def _card(self, model: int, at: int) -> Card:
        key = model, at // DAY_MS
        if (card := self._cards.get(key)) is None:
            card = self._cards[key] = stored_card(self._db, *key) or Card()
        return card


def _merge(kept: Step, other: Step, first: bool) -> None:
    """The counted account gives the numbers. The log names things better, but may lack tools."""
    wire, logged = (kept, other) if kept.live else (other, kept)
    entries = logged.entries or wire.entries
    if not any(kind == "tools" for kind, *_ in entries):
        resets = [entry for entry in entries if entry[0] == "reset"]
        preamble = [entry for entry in wire.entries if entry[0] in PREAMBLE]
        if preamble and first:  # Such a log lacks the instruction files too.
            entries = wire.entries
        elif preamble:
            entries = resets + preamble + [e for e in entries if e[0] not in ("reset", *PREAMBLE)]
    if other.billed:
        kept.at, kept.model, kept.tier, kept.usage = other.at, other.model, other.tier, other.usage
        kept.rates, kept.cost, kept.requests, kept.billed = (
            other.rates,
            other.cost,
            other.requests,
            True,
        )
    kept.entries, kept.live = entries, kept.live or other.live
    kept.purpose = kept.purpose or other.purpose
