"""What the proxy saved: each request's counterfactual, priced, split by lever and summed."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from scrimp.core.sums import added
from scrimp.core.turn import Exchange, Saving, Usage
from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import ALL_TIME, QUARTER_MS, Filter, Span, narrowed
from scrimp.pricing.rates import Card


class Saved(Struct, gc=False):
    """Of requests through the proxy. Money is picodollars, and a loss is negative."""

    requests: int = 0  # the clients' own
    changed: int = 0  # those that have a counterfactual
    unpriced: int = 0  # requests and refreshes that the money leaves out
    tokens: int = 0  # that were not in the prompts
    refreshes: int = 0
    refresh_cost: int = 0  # already taken off `keep_warm`
    cost: int = 0  # what was billed, with the refreshes
    lifetime: int = 0
    markers: int = 0
    cuts: int = 0
    clearing: int = 0
    keep_warm: int = 0

    @property
    def net(self) -> int:
        return self.lifetime + self.markers + self.cuts + self.clearing + self.keep_warm

    @property
    def known_net(self) -> int | None:
        return None if self.unpriced and not self.cost else self.net

    @property
    def active(self) -> bool:
        return bool(self.changed or self.refreshes)


class Row(Struct, gc=False):
    at: int
    project: str
    billing: str
    profile: str  # empty for requests that went as they came
    saved: Saved


class CutSizes(Struct, gc=False):
    """Bytes of the results about one file or command, before and after they were cut."""

    subject: str
    cuts: int
    before: int
    after: int


_EXCHANGE = msgspec.json.Decoder(Exchange)
_CARD = msgspec.json.Decoder(Card)
_FIELDS = Saved.__struct_fields__
_SUMS = ", ".join(f"sum({name})" for name in _FIELDS)
_REQUEST = f"at, card, exchange, {', '.join(Usage.__struct_fields__)}"
_WITH_CARD = "LEFT JOIN cards ON cards.model = o.model AND day = at / 86400000"


def total(db: Ledger, span: Span = ALL_TIME, only: Filter | None = None) -> Saved:
    """The one figure that every screen shows."""
    sums = _select(db, _SUMS, "savings", span, only).fetchone()
    return Saved(*(value or 0 for value in sums))


def rows(db: Ledger, span: Span, only: Filter, given: Card | None = None) -> list[Row]:
    """With `given`, every request is priced again, and that card serves those that have none."""
    if given is None:
        columns = f"quarter * {QUARTER_MS}, project, billing, profile, {', '.join(_FIELDS)}"
        found = _select(db, columns, "savings", span, only, joined=("sessions", "payers"))
        return [Row(*row[:4], Saved(*row[4:])) for row in found]  # type: ignore[call-arg]
    live = f"""(
        SELECT at / {QUARTER_MS} AS quarter, session, o.model, payer, {_REQUEST}
        FROM observations AS o {_WITH_CARD} WHERE source = 'proxy' AND requests)"""
    found = _select(db, f"project, billing, {_REQUEST}", live, span, only, ("sessions", "payers"))
    return [
        Row(at, project, billing, saving.profile if saving else "", saved)
        for (project, billing), at, saving, saved in _priced(found, 2, given)
    ]


def cut_sizes(db: Ledger, span: Span, only: Filter, most: int) -> list[CutSizes]:
    """Those that lost the most bytes."""
    columns = "subject, sum(cuts), sum(before), sum(after)"
    order = f"GROUP BY subject ORDER BY sum(before - after) DESC, subject LIMIT {most}"
    return [CutSizes(*row) for row in _select(db, columns, "cut_sizes", span, only, end=order)]


def last_refresh(db: Ledger, session: int, since: int) -> int:
    """When the conversation's cache was last kept warm, or `since` if it has not been."""
    query = """SELECT max(at) FROM observations INDEXED BY observations_by_session
        WHERE session = ? AND at > ? AND purpose = 'background' AND cache_read
        AND exchange LIKE '%"lever":"keep_warm"%'"""
    return db.execute(query, (session, since)).fetchone()[0] or since


def refresh(db: Ledger) -> None:
    """Sum the stale quarters again."""
    within = f"source = 'proxy' AND at >= quarter * {QUARTER_MS}"
    within += f" AND at < (quarter + 1) * {QUARTER_MS}"
    found = db.execute(  # Most quarters have only logs, and a busy one has many other sessions.
        f"""SELECT quarter, o.session, o.model, payer, {_REQUEST} FROM stale
        CROSS JOIN observations AS o INDEXED BY observations_by_session
            ON o.session = stale.session AND {within}
        {_WITH_CARD} WHERE requests AND EXISTS (
            SELECT 1 FROM observations INDEXED BY observations_live WHERE {within}
        )"""
    )
    groups: dict[tuple[Any, ...], list[Saved]] = {}
    cuts: list[tuple[Any, ...]] = []
    for key, _, saving, saved in _priced(found, 4):
        groups.setdefault((*key, saving.profile if saving else ""), []).append(saved)
        cuts += [(*key, *cut) for cut in saving.cuts] if saving else []
    for table in ("savings", "cut_sizes"):
        db.execute(f"DELETE FROM {table} WHERE (quarter, session) IN (SELECT * FROM stale)")
    db.executemany(
        f"INSERT INTO savings VALUES (?, ?, ?, ?, ?{', ?' * len(_FIELDS)})",
        [(*key, *astuple(added(Saved, each))) for key, each in groups.items()],
    )
    db.executemany(
        "INSERT INTO cut_sizes VALUES (?, ?, ?, ?, ?, 1, ?, ?) ON CONFLICT DO UPDATE SET"
        " cuts = cuts + 1, before = before + excluded.before, after = after + excluded.after",
        cuts,
    )


def saved_by(saving: Saving | None, usage: Usage, card: Card, at: int) -> Saved:
    """The levers of one request add up to its baseline's cost less its own."""

    def price(billed: Usage) -> int | None:
        return card.rates(billed.prompt, at).cost(billed)

    cost = price(usage)
    if saving is None:
        return Saved(1, unpriced=int(cost is None), cost=cost or 0)
    refreshes, uncut = int(saving.is_refresh), saving.uncut or usage
    saved = Saved(1 - refreshes, 1 - refreshes, 0, saving.removed, refreshes)
    whole, uncut_cost = price(saving.baseline), price(uncut)
    if cost is None or whole is None or uncut_cost is None:
        return replace(saved, unpriced=1)
    saved.cost, saved.refresh_cost, saved.cuts = cost, cost * refreshes, uncut_cost - cost
    if saving.cleared:  # Cuts get the prompt's mean rate, and clearing bears the rebuilds.
        prompt_cost = price(replace(uncut, output=0, web_searches=0)) or 0
        saved.cuts = prompt_cost * (saving.removed - saving.cleared) // max(1, uncut.prompt)
        saved.clearing = uncut_cost - cost - saved.cuts
    setattr(saved, saving.lever, whole - uncut_cost)
    return saved


def _priced(
    found: Iterable[tuple[Any, ...]], keys: int, given: Card | None = None
) -> Iterator[tuple[tuple[Any, ...], int, Saving | None, Saved]]:
    """Each row has some keys, and then the columns of `_REQUEST`."""
    cards: dict[bytes | None, Card] = {None: Card()}
    for row in found:
        at, card, exchange, *counts = row[keys:]
        if card not in cards:
            cards[card] = _CARD.decode(card)
        saving, usage = _EXCHANGE.decode(exchange or "{}").saving, Usage(*counts)
        saved = saved_by(saving, usage, cards[card], at)
        if saved.unpriced and given:
            saved = saved_by(saving, usage, given, at)
        yield row[:keys], at, saving, saved


def _select(
    db: Ledger,
    columns: str,
    table: str,
    span: Span,
    only: Filter | None,
    joined: tuple[str, ...] = (),
    end: str = "",
) -> Any:
    source, values = narrowed(table, only or {}, joined)
    quarters = span[0] // QUARTER_MS, span[1] // QUARTER_MS
    return db.execute(f"SELECT {columns} {source} {end}", (*quarters, *values))
