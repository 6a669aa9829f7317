"""The overview's lines about subscriptions."""

import click

from scrimp.cli import notes
from scrimp.cli.history import History
from scrimp.cli.table import clipped, styled_width
from scrimp.core.formats import money, plural, printable, short_duration, window_name
from scrimp.core.times import DAY_MS, MINUTE_MS
from scrimp.reports.names import UNKNOWN, session_name
from scrimp.reports.quota import Subscription, Window

_BAR_CELLS = 16
_SHARES = 3
_OLD_MS = 15 * MINUTE_MS


def quota_lines(
    found: Subscription, history: History, projects: dict[str, str], width: int, shares: int
) -> list[str]:
    """Conversations are listed under the first `shares` windows that have any."""
    agent = printable(found.agent or UNKNOWN)
    account = f", account {printable(found.account)}" * bool(found.account)
    lines = notes.titled(f"Your {agent} subscription{account}", width)
    listed = [window for window in found.windows if window.shares][:shares]
    for window in found.windows:
        if window.used_percent is not None:
            lines += _reading(window, window.used_percent, history, width)
        elif window.resets_at or window.state == "reset":
            name = f"{window_name(window.minutes):<4}"
            lines += notes.labelled(name, _no_reading(window, history), width)
        if window in listed:
            lines.append(click.style(clipped(_shares(window, projects), width), dim=True))
    if any(w.state == "unread" or (w.state == "reset" and w.shares) for w in found.windows):
        hint = f"No current quota reading. Start the agent with `scrimp run {agent}` to get one."
        lines += notes.small_print(hint, width)
    return lines


def _reading(window: Window, percent: float, history: History, width: int) -> list[str]:
    filled = min(_BAR_CELLS, round(percent * _BAR_CELLS / 100))
    warn, critical = history.settings.warn_pct, history.settings.crit_pct
    colour = "red" if percent > critical else "yellow" if percent >= warn else "green"
    bar = click.style("█" * filled, fg=colour) + click.style("░" * (_BAR_CELLS - filled), dim=True)
    used = f"{'≥' * (window.state == 'behind')}{percent:.0f}%"
    facts = [f"resets {_when(window.resets_at, history)}"] if window.resets_at else []
    age = history.now - (window.read_at or 0)
    if window.state == "behind" or age > _OLD_MS:
        facts.append(f"read {short_duration(age)} ago")
    gauge, said = f"{window_name(window.minutes):<4}{bar} {used:>4}", "; ".join(facts)
    if styled_width(line := f"{gauge}  {said}".rstrip()) <= width or not said:
        return [line]
    return [gauge, *notes.labelled("    ", said, width)]


def _no_reading(window: Window, history: History) -> str:
    if not window.resets_at:
        age = short_duration(history.now - (window.read_at or 0))
        return f"has reset since it was read, {age} ago"
    uses = [share.use for share in window.shares]
    cost, unpriced = sum(use.cost for use in uses), any(use.unpriced for use in uses)
    used = money(cost if cost or not unpriced else None, unpriced)
    requests = plural(sum(use.requests for use in uses), "request")
    return f"estimated block: {used} in {requests}; ends {_when(window.resets_at, history)}"


def _when(at: int, history: History) -> str:
    moment, left = history.calendar.moment(at), at - history.now
    return f"{moment:{'%a ' * (left > DAY_MS // 2)}%H:%M}, in {short_duration(left)}"


def _shares(window: Window, projects: dict[str, str]) -> str:
    named = []
    for share in window.shares[:_SHARES]:
        percent = 100 * share.of_use if share.percent is None else share.percent
        name = f"{projects[share.use.project]} {session_name(share.use.session)}"
        named.append(f"{'<1' if percent < 0.5 else f'~{percent:.0f}'}% {printable(name)}")
    return f"    {'of it: ' * (window.used_percent is None)}{', '.join(named)}"
