"""A conversation's requests, in order, with what entered the context before each."""

import msgspec
from msgspec import Struct

from scrimp.core.times import DAY_MS
from scrimp.core.turn import EntryKind, Purpose, Usage
from scrimp.ledger.cards import USAGE_COLUMNS, stored_card
from scrimp.ledger.database import Ledger
from scrimp.pricing.rates import Card, Rates

#: The fields of an `Entry`. Plain tuples unpack several times faster.
Entered = tuple[EntryKind, int, str, str]

PREAMBLE = ("system", "tools", "deferred")


class Step(Struct, array_like=True, gc=False):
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


class Stored(Struct, gc=False):
    """A session as the ledger holds it, which another process can turn into chains."""

    threads: list[tuple[int, str, str]]
    cards: dict[tuple[int, int], tuple[str, str, Card]]  # by model and day, with its name and tier
    rows: str


# Text passes between processes far faster than rows do.
_QUERY = f"""
    SELECT printf('[%d,%d,%d,%d,[%d,"","",[%d,%d,%d,%d,%d,%d,%d],{{}},%s,%s,"%s",%d,%d,%d]]',
        thread, key, model, source = 'remainder', at, {USAGE_COLUMNS},
        coalesce(cost, 'null'), entries, purpose, requests, counted, source = 'proxy')
    FROM observations WHERE session = ? ORDER BY at, id"""
_ROWS = msgspec.json.Decoder(list[tuple[int, int, int, bool, Step]], strict=False)


def stored(db: Ledger, session: int) -> Stored:
    threads = "SELECT id, subagent, role FROM threads WHERE session = ? ORDER BY subagent != '', id"
    used = f"""
        SELECT id, day, name, tier FROM models JOIN (
            SELECT DISTINCT model, at / {DAY_MS} AS day FROM observations WHERE session = ?
        ) ON model = id"""
    cards = {
        (model, day): (name, tier, stored_card(db, model, day) or Card())
        for model, day, name, tier in db.execute(used, (session,))
    }
    rows = ",".join([row for (row,) in db.execute(_QUERY, (session,))])
    return Stored(db.execute(threads, (session,)).fetchall(), cards, f"[{rows}]")


def chains_of(session: Stored) -> list[Chain]:
    chains = {thread: Chain(subagent, role, []) for thread, subagent, role in session.threads}
    seen: dict[tuple[int, int], Step] = {}
    for thread, key, model, summed, step in _ROWS.decode(session.rows):
        step.model, step.tier, card = session.cards[model, step.at // DAY_MS]
        step.rates = card.rates(0 if summed else step.usage.prompt, step.at)
        if (other := seen.setdefault((thread, key), step)) is step:
            chains[thread].steps.append(step)
        else:
            _merge(other, step, other is chains[thread].steps[0])
    return [chain for chain in chains.values() if chain.steps]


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
