"""The library API, which `scrimp` itself offers. See docs/library.md."""

import os
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from numbers import Real
from pathlib import Path
from types import UnionType
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from scrimp.agent.status_format import Style, status_text
from scrimp.config.settings import Settings, checked_settings, load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.times import now_ms
from scrimp.core.turn import Usage
from scrimp.ledger import latest, queries
from scrimp.ledger.calendar import Calendar, find_zone
from scrimp.ledger.database import Ledger, open_ledger
from scrimp.logs.agents import default_agents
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
    "run_agent",
    "save_dashboard",
    "start_proxy",
    "validate_snapshot",
]


def start_proxy(
    *, port: int = 0, upstreams: Mapping[str, str] | None = None, settings: Settings | None = None
) -> RunningProxy:
    """Start a proxy on a thread, and return once it listens. Port 0 takes any free one."""
    _expect(Mapping | None, "a dict", upstreams=upstreams)
    settings = _chosen(settings)
    merged = {**settings.upstreams, **(upstreams or {})}
    return RunningProxy(_chosen(replace(settings, port=port, upstreams=merged), "start_proxy"))


def run_agent(
    argv: Sequence[str | Path] | str = "", *, label: str = "", settings: Settings | None = None
) -> int:
    """As `scrimp run`. Returns the agent's exit code, or minus the signal that ended it."""
    from scrimp.proxy.launch.launcher import run
    from scrimp.system.processes import command_words

    if threading.current_thread() is not threading.main_thread():
        raise ScrimpError("run_agent passes signals on, so call it from the main thread.")
    _expect(Sequence, "a list of words or a command line", argv=argv)
    _expect(str, "a string", label=label)
    for word in argv:
        _expect(str | os.PathLike, "made of strings and paths", argv=word)
    settings = _chosen(settings)
    argv = argv or settings.agent
    words = command_words(argv) if isinstance(argv, str) else [os.fspath(word) for word in argv]
    return run(words, settings, (), label, lambda m: warnings.warn(f"scrimp: {m}", stacklevel=1))


def price(
    model: str,
    usage: Usage,
    *,
    tier: str = "",
    at: datetime | None = None,
    settings: Settings | None = None,
) -> float | None:
    """The dollars that one request costs, now or `at` another time. None is unknown."""
    _expect(str, "a string", model=model, tier=tier)
    _expect(datetime | None, "a datetime", at=at)
    _expect(Usage, "a scrimp.Usage", usage=usage)
    counts = msgspec.structs.asdict(usage)
    _expect(Real, "a number", **counts)
    if not all(n >= 0 for n in counts.values()) or usage.cache_write_long > usage.cache_write:
        raise ScrimpError("No count may be negative, nor cache_write_long exceed cache_write.")
    moment = (at or datetime.now()).astimezone(UTC)
    card = _chosen(settings).catalogue().card(model, tier, moment.date())
    return usd(card.rates(usage.prompt, int(moment.timestamp() * 1000)).cost(usage))


def build_snapshot(
    session: str | None = None, *, settings: Settings | None = None
) -> Snapshot | None:
    """The latest turn of this conversation, or of the latest one. None before its first turn."""
    _expect(str | None, "a string", session=session)
    with _history(_chosen(settings)) as (db, calendar):
        return snapshot_of(db, latest.find_session(db, session), calendar, now_ms())


def format_status(
    snapshot: Snapshot | None,
    *,
    width: int | None = None,
    color: bool = False,
    settings: Settings | None = None,
) -> str:
    """The status line for a terminal of this many columns. With no width, nothing is left out."""
    _expect(int | None, "a whole number", width=width)
    snapshot = None if snapshot is None else validate_snapshot(snapshot)
    chosen = _chosen(settings)
    style = Style(chosen.warn_pct, chosen.crit_pct, color, chosen.stale_after_s)
    return status_text(snapshot, style, width, now_ms())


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
    _check_period(since, until)
    settings = _chosen(settings)
    with _history(settings) as (db, calendar):
        span = calendar.span(since, until)
        found = report(db, Question(kind, calendar, now_ms(), span, default_agents(db, settings)))
    plain = msgspec.json.encode({"rows": records(found), "totals": figures(found.total)})
    return msgspec.json.decode(plain, type=dict[str, Any])


def save_dashboard(
    path: str | Path,
    *,
    since: date | None = None,
    until: date | None = None,
    settings: Settings | None = None,
) -> None:
    """Write the page that `scrimp dashboard --html` does, with the year's heatmap."""
    from scrimp.web.export import export_dashboard
    from scrimp.web.scope import Scope

    _expect(str | os.PathLike, "a path", path=path)
    _check_period(since, until)
    settings = _chosen(settings)
    with _history(settings) as (db, calendar):
        span = calendar.span(since, until)
        scope = Scope(db, calendar, now_ms(), span, default_agents(db, settings))
        export_dashboard(scope, Path(os.path.expanduser(path)))


def _expect(kind: type | UnionType, wanted: str, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, kind):
            raise ScrimpError(f"`{name}` must be {wanted}, not {type(value).__name__}.")


def _check_period(since: date | None, until: date | None) -> None:
    _expect(date | None, "a date", since=since, until=until)
    if isinstance(since, datetime) or isinstance(until, datetime):
        raise ScrimpError("`since` and `until` are whole days. Pass a datetime's .date().")
    if since and until and since > until:
        raise ScrimpError(f"`since` {since} is after `until` {until}.")


def _chosen(settings: Settings | None, origin: str = "settings") -> Settings:
    """`Settings(...)` checks nothing, so what it was given is read as a file's values would be."""
    if settings is None:
        return load_settings()
    _expect(Settings, "a scrimp.Settings", settings=settings)
    try:
        values = msgspec.to_builtins(settings, enc_hook=os.fspath)
    except TypeError as error:
        raise ScrimpError(f"{origin}: a value cannot be a setting: {error}.") from None
    return checked_settings(values, origin)


@contextmanager
def _history(settings: Settings) -> Iterator[tuple[Ledger, Calendar]]:
    with open_ledger() as db:
        index(db, settings)
        with queries.snapshot(db):
            yield db, Calendar(find_zone(settings.timezone))
