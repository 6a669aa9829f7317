"""One frame of `scrimp top`."""

from collections import Counter

import click

from scrimp.cli import notes
from scrimp.cli.table import Column, table
from scrimp.config.settings import Settings
from scrimp.core.formats import (
    fine_money,
    money,
    percent,
    plural,
    printable,
    short_count,
    short_duration,
    window_name,
)
from scrimp.guard.notices import Notice, notices
from scrimp.ledger.calendar import Calendar
from scrimp.ledger.latest import Request, Window
from scrimp.ledger.savings import Saved
from scrimp.pricing.rates import usd
from scrimp.proxy.directory import Listing
from scrimp.reports.live import BURN_MINUTES, Activity
from scrimp.reports.names import UNKNOWN, project_names
from scrimp.reports.snapshot import tokens_per_second, tools_called

_EMPTY = "No requests yet. They appear here as soon as an agent makes them."


def summary(found: Activity, proxies: list[Listing], settings: Settings) -> list[str]:
    today, lately, hits = found.today, found.lately, found.today.spend.hit_percent
    billing = today.mix.billing
    spent = click.style(notes.cost(today), fg="green", bold=True)
    if "subscription" in billing:
        spent += " (API-equivalent)" if len(billing) == 1 else " (partly API-equivalent)"
    burn = money(found.cost_per_hour, lately.unpriced > 0)
    rows = [
        (
            "Today",
            f"{spent} for {short_count(today.spend.tokens)} tokens"
            f" in {plural(today.spend.requests, 'request')}",
        ),
        (
            "Burn",
            f"{burn} an hour, {short_count(found.tokens_per_minute)} tokens a minute"
            f" (last {BURN_MINUTES}m)",
        ),
        ("Cache", "-" if hits is None else f"{hits}% of today's prompt tokens were hits"),
        *[("Saved", _saved(found.saved))] * found.saved.active,
        *[("Quota", line) for line in _quotas(found, settings)],
        *[("Guard", line) for line in list(dict.fromkeys(map(notice_line, notices())))[:3]],
        ("Proxy", ", ".join(printable(p.url) for p in proxies) or "none running; reading logs"),
    ]
    return [f"{click.style(name.ljust(7), bold=True)}{text}" for name, text in rows]


def notice_line(notice: Notice) -> str:
    return click.style(printable(notice.line), fg="red" if notice.block else "yellow")


def _saved(saved: Saved) -> str:
    spent = f", net of {saved.refreshes:,} keep-warm for {money(saved.refresh_cost)}"
    return f"{notes.saved(saved)} today, estimated" + spent * bool(saved.refresh_cost)


def request_table(requests: list[Request], calendar: Calendar, now: int, width: int) -> list[str]:
    if not requests:
        return [click.style(_EMPTY, dim=True)]
    projects = project_names({request.thread.project for request in requests})
    today = range(*calendar.around("daily", now))
    times = [f"{calendar.moment(r.at):{'%X' if r.at in today else '%b %d'}}" for r in requests]
    columns = [
        Column("Time", times),
        Column("Agent", [r.thread.agent or "-" for r in requests], rank=4),
        Column("Project", [projects[r.thread.project] for r in requests], rank=2, least=12),
        Column("Model", [r.model.removeprefix("claude-") or UNKNOWN for r in requests], least=12),
        Column("Context", [short_count(r.usage.prompt) for r in requests], right=True),
        Column("Cached", map(_cached, requests), right=True, rank=1),
        Column("Output", [short_count(r.usage.output) for r in requests], right=True, rank=3),
        Column("Cost", map(_cost, requests), right=True),
        Column("TTFT", map(_first_token, requests), right=True, rank=5),
        Column("Tok/s", [str(tokens_per_second(r) or "") for r in requests], right=True, rank=5),
        Column("Activity", map(_activity, requests), rank=1, least=14, holds="prose"),
    ]
    failed = {row: "red" for row, r in enumerate(requests) if r.exchange and r.exchange.error}
    return table(columns, width, colours=failed)


def _quotas(found: Activity, settings: Settings) -> list[str]:
    def described(window: Window) -> str:
        pct, reset = window.used_percent, window.resets_at
        colour = (
            "red" if pct > settings.crit_pct else "yellow" if pct >= settings.warn_pct else None
        )
        left = f" (resets in {short_duration(reset - found.now)})" if reset else ""
        return f"{window_name(window.minutes)} {click.style(f'{pct:.0f}%', fg=colour)}{left}"

    payers: dict[tuple[str, str], list[str]] = {}
    for window in found.quotas:
        payers.setdefault((window.agent, window.account), []).append(described(window))
    accounts, lines = Counter(agent for agent, _ in payers), []
    for (agent, account), windows in payers.items():
        name = (agent or "API") + f" {account or UNKNOWN}" * (accounts[agent] > 1)
        lines.append(f"{printable(name)}: {', '.join(windows)}")
    return lines


def _cached(request: Request) -> str:
    share = percent(request.usage.cache_read, request.usage.prompt)
    return "" if share is None else f"{int(share)}%"


def _cost(request: Request) -> str:
    estimated = request.evidence == "estimated" and request.cost is not None
    return "~" * estimated + fine_money(usd(request.cost)) if request.usage.total else "-"


def _first_token(request: Request) -> str:
    seen = request.exchange
    return f"{seen.first_token_ms / 1000:.1f}s" if seen and seen.first_token_ms is not None else ""


def _activity(request: Request) -> str:
    if (seen := request.exchange) and seen.error:
        return f"{seen.status} {seen.error}"
    thread = request.thread
    who = request.purpose or (thread.subagent and (thread.role or "subagent"))
    tools = ", ".join(tool["name"].rpartition("__")[2] for tool in tools_called(request))
    return ": ".join(filter(None, (who, tools)))
