"""How full each subscription's windows are, and which conversations filled them."""

from typing import Literal

from msgspec import Struct

from scrimp.core.times import MINUTE_MS
from scrimp.core.turn import Quota
from scrimp.ledger import queries, subscriptions
from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import ALL_TIME, QUARTER_MS, Filter
from scrimp.ledger.subscriptions import Use
from scrimp.pricing.rates import usd
from scrimp.reports.blocks import BLOCK_MS, block_spans
from scrimp.reports.records import Record, utc

FIVE_HOURS, WEEK = 300, 10_080  # in minutes

#: `current` is a reading with no request after it, and `behind` a lower bound, since requests have
#: followed. A window that has `reset` since its reading, or is `unread`, has no percentage.
State = Literal["current", "behind", "reset", "unread"]


class Share(Struct, gc=False):
    use: Use
    of_use: float  # the fraction of what the ledger saw in the window
    percent: float | None  # of the quota, if the ledger saw everything that used it


class Window(Struct):
    minutes: int
    state: State
    used_percent: float | None = None
    read_at: int | None = None
    resets_at: int | None = None  # with no percentage, the end of the estimated block
    shares: list[Share] = []  # the largest first
    requests_since: int = 0  # made after the reading


class Subscription(Struct):
    agent: str
    account: str
    windows: list[Window]  # the shortest first


def quotas(db: Ledger, now: int, only: Filter | None = None) -> list[Subscription]:
    """Those used in the last week or with a window still open, the latest used first.

    A quota is shared by every project, so a filter on one chooses only which shares are listed.
    """
    if not subscriptions.has_subscription(db):
        return []
    only, readings = only or {}, subscriptions.readings(db)
    week = (now - WEEK * MINUTE_MS) // QUARTER_MS * QUARTER_MS, ALL_TIME[1]
    groups = queries.spend(db, ("agent", "account"), [week], {"billing": ["subscription"]})
    last_used = {(q.agent, q.payer.account): q.at for q in readings if _end(q) > now}
    last_used |= {(g.key[0], g.key[1]): g.spend.last_at for g in groups}
    found = []
    for agent, account in sorted(last_used, key=last_used.__getitem__, reverse=True):
        known = {other for its, other in last_used if its == agent and other}
        # Use that names no account belongs to the agent's only login, if it has only one.
        accounts = [account, ""] if len(known) == 1 else [account]
        asked = agent in only.get("agent", [agent]) and account in only.get("account", [account])
        if asked and (account or len(known) != 1):
            own = [q for q in readings if q.agent == agent and q.payer.account in accounts]
            found.append(Subscription(agent, account, _windows(db, now, agent, accounts, own)))
    if "project" in only:
        for window in (window for each in found for window in each.windows):
            window.shares = [s for s in window.shares if s.use.project in only["project"]]
    return found


def _end(reading: Quota) -> int:
    return reading.resets_at or reading.at + reading.window_minutes * MINUTE_MS


def _windows(
    db: Ledger, now: int, agent: str, accounts: list[str], readings: list[Quota]
) -> list[Window]:
    # One that had reset by the newest reading, and was not read again, is no longer in the plan.
    newest = readings[-1].at if readings else 0
    latest = {r.window_minutes: r for r in readings if max(r.at, _end(r)) >= newest}
    windows = []
    for minutes in sorted(latest) or (FIVE_HOURS, WEEK):
        reading = latest.get(minutes)
        if reading and _end(reading) > now:
            windows.append(_read(db, accounts, reading))
            continue
        window = Window(minutes, "unread")
        if reading:
            window.state, window.read_at = "reset", reading.at
        if minutes == FIVE_HOURS:
            _estimate(db, now, agent, accounts, window, _end(reading) if reading else 0)
        windows.append(window)
    return windows


def _read(db: Ledger, accounts: list[str], reading: Quota) -> Window:
    minutes, at, percent = reading.window_minutes, reading.at, reading.used_percent
    start = (reading.resets_at or at) - minutes * MINUTE_MS
    shares = _shares(subscriptions.uses(db, reading.agent, accounts, start, at + 1), percent)
    # The request that brought a reading is logged when it ends, a little after the reading's time.
    later = subscriptions.uses(db, reading.agent, accounts, at + MINUTE_MS, ALL_TIME[1])
    since = sum(use.requests for use in later)
    state: State = "behind" if since else "current"
    return Window(minutes, state, percent, at, reading.resets_at, shares, since)


def _estimate(
    db: Ledger, now: int, agent: str, accounts: list[str], window: Window, reset: int
) -> None:
    for start, end in block_spans(db, agent, (now - BLOCK_MS + 1, now + 1), reset, accounts):
        if uses := subscriptions.uses(db, agent, accounts, max(start, reset), end):
            window.resets_at, window.shares = end, _shares(uses, None)


def _shares(uses: list[Use], percent: float | None) -> list[Share]:
    """Providers publish no weights, so API prices stand in for them, or else tokens."""
    priced = all(use.cost and not use.unpriced for use in uses)
    weights = [use.cost if priced else use.tokens for use in uses]
    whole = sum(weights)
    shares = [
        Share(use, weight / whole, None if percent is None else percent * weight / whole)
        for use, weight in zip(uses, weights, strict=True)
    ]
    return sorted(shares, key=lambda share: share.of_use, reverse=True)


def quota_record(subscription: Subscription) -> Record:
    windows = [
        {
            "window_minutes": window.minutes,
            "state": window.state,
            "used_pct": window.used_percent,
            "read_at": window.read_at and utc(window.read_at),
            "requests_since": window.requests_since,
            "resets_at": window.resets_at and utc(window.resets_at),
            "conversations": [_share_record(share) for share in window.shares],
        }
        for window in subscription.windows
    ]
    return {"agent": subscription.agent, "account": subscription.account, "windows": windows}


def _share_record(share: Share) -> Record:
    use = share.use
    return {
        "session": use.session,
        "project": use.project,
        "label": use.label,
        "requests": use.requests,
        "total_tokens": use.tokens,
        "cost_usd": usd(use.cost) if use.cost or not use.unpriced else None,
        "unpriced_requests": use.unpriced,
        "share_of_use_pct": round(100 * share.of_use, 1),
        "quota_pct": share.percent and round(share.percent, 1),
        "evidence": "estimated",
    }
