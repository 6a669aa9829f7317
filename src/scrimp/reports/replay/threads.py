"""A session's requests as its client sent them, and what their counts show of its cache."""

from collections.abc import Callable
from itertools import groupby

from msgspec import Struct

from scrimp.core.tokens import estimate
from scrimp.core.turn import REPLY_KINDS, Usage
from scrimp.ledger.queries import Span
from scrimp.ledger.replays import Outcome, Recorded, Session
from scrimp.ledger.steps import PREAMBLE
from scrimp.planner.markers import LOOKBACK
from scrimp.planner.records import Kind, kind_of, thread_name
from scrimp.planner.terms import Terms, terms_for
from scrimp.pricing.rates import Card

_ANY_USE = Usage(1, 2, 1, 1, 1)
_BREAKS = ("reset", *PREAMBLE)
_SLACK = 0.98  # A read this near the last prompt is a hit.


class Ask(Struct, gc=False):
    at: float
    logged_at: int | None
    usage: Usage  # as reported, or as it would have been without the proxy
    card: Card
    terms: Terms
    charged: bool  # it lies in the span
    reported: int | None  # None if the proxy had changed it
    opening: int = 0  # tokens of messages, if it starts a context
    long: bool = False  # the client's own lifetime
    broke: bool = False  # its prefix changed, so it would have missed under any profile
    missed: bool = True
    positions: int = 2  # of the look-back, in what the client added


class Played(Struct, gc=False):
    """One thread."""

    name: str
    subagent: str
    kind: Kind
    agent: str
    subscription: bool
    asks: list[Ask]
    marks_end: bool = False
    marks_preamble: bool = False


def billing_of(turns: list[Recorded]) -> str:
    """Older logs do not say. Only a subscription has the one-hour cache unasked."""
    if named := next((turn.billing for turn in reversed(turns) if turn.billing), ""):
        return named
    return "subscription" if any(t.usage.cache_write_long and not t.exchange for t in turns) else ""


def threads_of(
    session: Session, turns: list[Recorded], span: Span, card_of: Callable[[int, int], Card]
) -> tuple[list[Played], Outcome]:
    """Also returns the outcome of the requests that cannot be replayed."""
    billing, rest = billing_of(turns), Outcome()
    own: dict[str, list[tuple[Recorded, Ask]]] = {}
    for turn in turns:
        saving = turn.exchange.saving if turn.exchange else None
        usage, charged = saving.baseline if saving else turn.usage, span[0] <= turn.at < span[1]
        if saving and not usage.prompt:  # Without the proxy, there had been no such request.
            continue
        card = card_of(turn.model_id, turn.at)
        rates = card.rates(usage.prompt, turn.at)
        cost = rates.cost(usage) if saving else turn.cost
        rest.requests += turn.requests * charged
        rest.through_proxy += bool(saving and charged)
        follows_rules = "claude" in turn.model.lower() and billing != "cloud"
        main = turn.measured and usage.prompt and not turn.purpose
        if follows_rules and main and cost is not None and rates.cost(_ANY_USE) is not None:
            terms, reported = terms_for(turn.model, rates), None if saving else cost
            ask = Ask(turn.at / 1000, turn.logged_at, usage, card, terms, charged, reported)
            own.setdefault(turn.subagent, []).append((turn, ask))
        elif charged:
            rest.observe += cost or 0
            rest.unpriced += cost is None
    return [_thread(session, billing, pairs) for pairs in own.values()], rest


def _thread(session: Session, billing: str, pairs: list[tuple[Recorded, Ask]]) -> Played:
    first, asks = pairs[0][0], [ask for _, ask in pairs]
    kind = kind_of(session.agent, first.subagent, first.role, "")
    name = thread_name(session.name, first.subagent)
    thread = Played(name, first.subagent, kind, session.agent, billing == "subscription", asks)
    cached = [ask.usage for ask in asks if ask.usage.input < ask.usage.prompt]
    thread.marks_preamble = bool(cached)
    thread.marks_end = sum([u.input for u in cached]) < sum([u.prompt for u in cached]) / 10
    long = next((2 * u.cache_write_long > u.cache_write for u in cached if u.cache_write), False)
    for position, (turn, ask) in enumerate(pairs):
        usage = ask.usage
        ask.long = long = (
            2 * usage.cache_write_long > usage.cache_write if usage.cache_write else long
        )
        messages = [
            size for kind, size, *_ in turn.entries if kind not in (*PREAMBLE, *REPLY_KINDS)
        ]
        ask.opening = estimate(sum(messages), turn.model)
        if position:
            _compare(thread, *pairs[position - 1], turn, ask)
    return thread


def _compare(thread: Played, before: Recorded, last: Ask, turn: Recorded, ask: Ask) -> None:
    """Tell a miss that a marker or a lifetime would have prevented from one that none would."""
    held = last.usage.prompt - last.usage.input
    ask.missed = not held or ask.usage.cache_read < _SLACK * held
    if not ask.missed:
        return
    edited = any(entry[0] in _BREAKS for entry in turn.entries)
    ask.broke = edited or turn.model_id != before.model_id or ask.usage.prompt < last.usage.prompt
    if ask.broke or not held or ask.at - last.at > last.terms.lifetime_s(last.long):
        return
    kinds = [e[0] for e in before.entries if e[0] in REPLY_KINDS]
    kinds += [e[0] for e in turn.entries if e[0] not in REPLY_KINDS]
    positions = sum(1 if k in ("call", "result") else len(list(run)) for k, run in groupby(kinds))
    if thread.marks_end and positions >= LOOKBACK:
        ask.positions = positions
    else:
        ask.broke = True
