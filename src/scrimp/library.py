"""The library API, which `scrimp` itself offers. See docs/library.md."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from scrimp.agent.status_format import Style, status_text
from scrimp.config.settings import Settings, load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.turn import Usage
from scrimp.ledger import latest, queries
from scrimp.ledger.calendar import Calendar, find_zone
from scrimp.ledger.database import Ledger, open_ledger
from scrimp.logs.agents import select_agents
from scrimp.logs.indexer import index
from scrimp.pricing.rates import usd
from scrimp.proxy.embedded import RunningProxy
from scrimp.reports.records import figures, records
from scrimp.reports.snapshot import Snapshot, snapshot_of, validate_snapshot
from scrimp.reports.usage import Kind, Question, report

__all__ = [
    "RunningProxy",
    "ScrimpError",
    "Settings",
    "Snapshot",
    "Usage",
    "build_snapshot",
    "format_status",
    "load_rollups",
    "load_settings",
    "price",
    "start_proxy",
    "validate_snapshot",
]


def start_proxy(
    *, port: int = 0, upstreams: Mapping[str, str] | None = None, settings: Settings | None = None
) -> RunningProxy:
    """Start a proxy on a thread, and return once it listens. Port 0 takes any free one."""
    settings = settings or load_settings()
    merged = {**settings.upstreams, **(upstreams or {})}
    return RunningProxy(replace(settings, port=port, upstreams=merged))


def price(
    model: str,
    usage: Usage,
    *,
    tier: str = "",
    at: datetime | None = None,
    settings: Settings | None = None,
) -> float | None:
    """The dollars that one request costs, now or `at` another time. None is unknown."""
    if min(msgspec.structs.astuple(usage)) < 0 or usage.cache_write_long > usage.cache_write:
        raise ScrimpError("No count may be negative, nor cache_write_long exceed cache_write.")
    moment = (at or datetime.now()).astimezone(UTC)
    card = (settings or load_settings()).catalogue().card(model, tier, moment.date())
    return usd(card.rates(usage.prompt, int(moment.timestamp() * 1000)).cost(usage))


def build_snapshot(
    session: str | None = None, *, settings: Settings | None = None
) -> Snapshot | None:
    """The latest turn of this conversation, or of the latest one. None before its first turn."""
    with _history(settings or load_settings()) as (db, calendar):
        return snapshot_of(db, latest.find_session(db, session), calendar, _now())


def format_status(
    snapshot: Snapshot | None,
    *,
    width: int | None = None,
    color: bool = False,
    settings: Settings | None = None,
) -> str:
    """The status line for a terminal of this many columns. With no width, nothing is left out."""
    chosen = settings or load_settings()
    style = Style(chosen.warn_pct, chosen.crit_pct, color, chosen.stale_after_s)
    return status_text(snapshot, style, width, _now())


def load_rollups(
    kind: Kind = "daily",
    *,
    since: date | None = None,
    until: date | None = None,
    settings: Settings | None = None,
) -> dict[str, Any]:
    """The `rows` and `totals` that `scrimp report KIND --json` prints."""
    if kind not in get_args(Kind):
        raise ScrimpError(f"Unknown rollup {kind!r}. Choose from {', '.join(get_args(Kind))}.")
    settings = settings or load_settings()
    only: queries.Filter = {}
    if settings.sources:
        only["agent"] = [agent.id for agent in select_agents(settings.sources)]
    with _history(settings) as (db, calendar):
        found = report(db, Question(kind, calendar, _now(), calendar.span(since, until), only))
    plain = msgspec.json.encode({"rows": records(found), "totals": figures(found.total)})
    return msgspec.json.decode(plain, type=dict[str, Any])


@contextmanager
def _history(settings: Settings) -> Iterator[tuple[Ledger, Calendar]]:
    with open_ledger() as db:
        index(db, settings, select_agents(settings.sources))
        with queries.snapshot(db):
            yield db, Calendar(find_zone(settings.timezone))


def _now() -> int:
    return int(time.time() * 1000)
