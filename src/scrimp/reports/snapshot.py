"""A conversation's latest turn, in the fields of tokensniff's latest.json and a few more."""

from itertools import takewhile
from typing import Annotated, Literal, NotRequired, TypedDict

import msgspec
from msgspec import Meta

from scrimp.core.errors import ScrimpError
from scrimp.core.formats import percent
from scrimp.core.tokens import estimate
from scrimp.core.turn import REPLY_KINDS, Entry, Exchange, Usage
from scrimp.ledger import latest, queries, savings
from scrimp.ledger.calendar import Calendar
from scrimp.ledger.database import Ledger
from scrimp.ledger.latest import Request
from scrimp.ledger.queries import Spend
from scrimp.pricing.rates import Card, usd

Whole = Annotated[int, Meta(ge=0, le=2**53)]
Amount = Annotated[float, Meta(ge=0, le=2**53)]

# Short and long. Only a provider that charges for cache writes promises them a lifetime.
_CLAUDE_LIFETIMES_S = (300, 3600)
_GPT_LIFETIMES_S = (1800, 43200)
_SHORTEST_STREAM_MS = 20  # A reply that arrives in one piece has no speed.


class ToolUse(TypedDict):
    name: str
    count: Whole
    arg_tk: Whole


class QuotaWindow(TypedDict):
    window_minutes: Annotated[int, Meta(gt=0)]
    used_pct: Amount
    resets_at: Whole | None


class Snapshot(TypedDict):
    """Times are milliseconds since the epoch, and costs dollars. None is unknown."""

    v: Literal[1]
    session_id: str
    turn_index: Whole
    ts: Whole
    model: str
    is_bg: bool
    ctx: Whole
    window: Whole | None
    pct: Amount | None
    cache_read: Whole
    cache_create: Whole
    delta_in: Annotated[int, Meta(ge=-(2**53), le=2**53)]
    in_tokens: Whole
    out_tokens: Whole
    thinking: bool
    thinking_tokens: Whole | None
    tool: str | None
    tool_tk: Whole
    tools_summary: list[ToolUse]
    stop_reason: str | None
    is_label: bool
    label: str
    ttft_ms: Amount | None
    tps: Amount | None
    dur_s: Amount | None
    cost_turn: Amount | None
    cost_session: Amount | None
    cost_today: Amount | None
    error: str | None
    status: Whole | None
    quota_pct: Amount | None
    quota_reset: Whole | None
    tier: str | None
    # tokensniff's own files end here.
    agent: NotRequired[str]
    billing: NotRequired[str | None]
    evidence: NotRequired[str]
    unpriced_session: NotRequired[Whole]
    unpriced_today: NotRequired[Whole]
    quotas: NotRequired[list[QuotaWindow]]
    cache_ttl_s: NotRequired[Whole | None]
    cache_expires_at: NotRequired[Whole | None]
    cache_rebuild_cost: NotRequired[Amount | None]
    saved_today: NotRequired[float | None]


def validate_snapshot(data: object) -> Snapshot:
    """Returns its known fields, or raises a `ScrimpError` that names the first wrong one."""
    try:
        return msgspec.convert(data, Snapshot)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ScrimpError(f"Not a version 1 snapshot: {error}.") from None


def spend_today(db: Ledger, calendar: Calendar, now: int) -> Spend:
    groups = queries.spend(db, spans=[calendar.around("daily", now)])
    return groups[0].spend if groups else Spend()


def tokens_per_second(request: Request) -> int | None:
    seen = request.exchange
    if not seen or seen.first_token_ms is None or not request.usage.output:
        return None
    streaming_ms = seen.duration_ms - seen.first_token_ms
    if streaming_ms < _SHORTEST_STREAM_MS:
        return None
    return round(request.usage.output * 1000 / streaming_ms)


def tools_called(request: Request) -> list[ToolUse]:
    tools: dict[str, ToolUse] = {}
    for entry in _reply(request):
        if entry.kind == "call":
            use = tools.setdefault(entry.name, ToolUse(name=entry.name, count=0, arg_tk=0))
            use["count"] += 1
            use["arg_tk"] += estimate(entry.size, request.model)
    return list(tools.values())


def snapshot_of(db: Ledger, session: int | None, calendar: Calendar, now: int) -> Snapshot | None:
    """A failed request adds its error to the figures of the last billed one."""
    if session is None or (attempt := latest.last_attempt(db, session)) is None:
        return None
    turn, *earlier = latest.main_requests(db, session, 2) or [attempt]
    usage, seen, ended = turn.usage, turn.exchange, attempt.exchange or Exchange()
    card = latest.card_of(db, turn.model, turn.tier, turn.at)
    whole, today = latest.session_spend(db, session), spend_today(db, calendar, now)
    saved = savings.total(db, calendar.around("daily", now))
    tools = tools_called(turn)
    thought = bool(usage.reasoning) or any(e.kind == "thinking" for e in _reply(turn))
    ttl_s, rebuild = _cache(turn, card, latest.writes_long_cache(db, session))
    windows = latest.open_windows(db, now, attempt)
    fullest = max(windows, key=lambda window: window.used_percent, default=None)
    return Snapshot(
        v=1,
        session_id=latest.session_name(db, session),
        turn_index=whole.requests,
        ts=turn.at,
        model=turn.model,
        is_bg=bool(turn.purpose),
        ctx=usage.prompt,
        window=card.window,
        pct=percent(usage.prompt, card.window),
        cache_read=usage.cache_read,
        cache_create=usage.cache_write,
        delta_in=usage.prompt - (earlier[0].usage.prompt if earlier else 0),
        in_tokens=usage.input,
        out_tokens=usage.output,
        thinking=thought,
        thinking_tokens=usage.reasoning or (None if thought else 0),
        tool=tools[0]["name"] if tools else None,
        tool_tk=sum(tool["arg_tk"] for tool in tools),
        tools_summary=tools,
        stop_reason=seen.stop_reason or None if seen else None,
        is_label=bool(seen and seen.titling),
        label=turn.label,
        ttft_ms=seen.first_token_ms if seen else None,
        tps=tokens_per_second(turn),
        dur_s=seen.duration_ms / 1000 if seen else None,
        cost_turn=usd(turn.cost),
        cost_session=usd(whole.known_cost),
        cost_today=usd(today.known_cost),
        error=ended.error or None,
        status=ended.status or None,
        quota_pct=fullest.used_percent if fullest else None,
        quota_reset=fullest.resets_at if fullest else None,
        tier=turn.tier or None,
        agent=turn.thread.agent,
        billing=turn.payer.billing or None,
        evidence=turn.evidence,
        unpriced_session=whole.unpriced,
        unpriced_today=today.unpriced,
        quotas=[
            QuotaWindow(window_minutes=w.minutes, used_pct=w.used_percent, resets_at=w.resets_at)
            for w in windows
        ],
        cache_ttl_s=ttl_s,
        cache_expires_at=ttl_s and savings.last_refresh(db, session, turn.at) + ttl_s * 1000,
        cache_rebuild_cost=usd(rebuild),
        saved_today=usd(saved.known_net) if saved.active else None,
    )


def _reply(request: Request) -> list[Entry]:
    """Earlier replies are among the entries too, when a request's whole history is described."""
    own = takewhile(lambda e: e.kind in REPLY_KINDS, reversed(request.entries))
    return list(own)[::-1]


def _cache(turn: Request, card: Card, long: bool) -> tuple[int | None, int | None]:
    """The lifetime of what the turn left in the cache, and the cost of writing it all again."""
    cached = turn.usage.cache_read + turn.usage.cache_write
    rates, model = card.rates(turn.usage.prompt, turn.at), turn.model.lower()
    if cached and "claude" in model:
        lifetimes = _CLAUDE_LIFETIMES_S
    elif cached and "gpt" in model and rates.cache_write:
        lifetimes = _GPT_LIFETIMES_S
    else:
        return None, None
    return lifetimes[long], rates.cost(Usage(cache_write=cached, cache_write_long=cached * long))
