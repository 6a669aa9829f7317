"""`scrimp prices`"""

from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any

import click

from scrimp.cli import completing, options
from scrimp.cli.output import print_json, print_lines, screen_width, warn
from scrimp.cli.table import Column, table
from scrimp.config.settings import load_settings
from scrimp.core.formats import plural, printable, short_count
from scrimp.ledger.cards import reprice
from scrimp.ledger.database import ledger_path, open_ledger
from scrimp.pricing.catalogue import Catalogue
from scrimp.pricing.rates import Rates
from scrimp.pricing.refreshed import DAMAGED
from scrimp.providers import openrouter
from scrimp.providers.definitions import presets
from scrimp.system.network import Client

if TYPE_CHECKING:
    from scrimp.providers.updating import Comparison


_TITLES = ("Input", "Output", "Cache\nread", "Cache\nwrite", "Long\nwrite")


@click.group("prices")
def command() -> None:
    """Rates are dollars per million tokens. Only `show` works without the network."""


_live = options.together(options.allow_network, options.allow_private_network, options.as_json)


@command.command("show")
@click.argument("models", nargs=-1, metavar="[MODEL]...", shell_complete=completing.models)
@click.option("--date", "day", type=options.Day(), help="A UTC day, instead of today.")
@click.option("--tier", default="", help="Such as fast, priority, flex or batch.")
@options.as_json
def show(models: tuple[str, ...], day: date | None, tier: str, as_json: bool) -> None:
    """Show rates and their sources: of your models, by default."""
    day, catalogue = day or _today(), load_settings().catalogue()
    names = list(map(printable, models)) or _used() or [m.id for p in presets() for m in p.models]
    rows = [row for name in names for row in _rows(name, catalogue, tier, day)]
    if catalogue.is_damaged:
        warn(DAMAGED)
    if as_json:
        print_json({"date": day, "tier": tier, "rows": rows})
        return
    numbers = {s: n for n, s in enumerate(dict.fromkeys(s for r in rows for s in r["sources"]), 1)}
    cited = [",".join(str(numbers[s]) for s in row["sources"]) or "unpriced" for row in rows]
    lines = table([*_columns(rows), Column("Source", cited)], screen_width())
    notes = [f"{number}: {printable(source)}" for source, number in numbers.items()]
    print_lines([f"Dollars per million tokens on {day} (UTC)", "", *lines, "", *notes])


@command.command("check")
@_live
def check(allow_network: bool, allow_private_network: bool, as_json: bool) -> None:
    """List the rates that differ from the live catalogue."""
    listing = _fetch(allow_network, allow_private_network)
    found = _compare(listing)
    rows = [each for _, differences in found.changed for each in differences]
    if as_json:
        counts = {"same": found.same, "missing": len(found.missing), "left_out": listing.left_out}
        print_json({"source": listing.source, "date": _today(), "differences": rows} | counts)
        return
    columns = [
        Column("Model", [_label(row.model, row.above) for row in rows], least=20),
        Column("Rate", [row.rate for row in rows]),
        Column("Ours", [_dollars(row.ours) for row in rows], right=True),
        Column("Live", [_dollars(row.live) for row in rows], right=True),
    ]
    summary = (
        f"Models at {listing.source}: {len(found.changed):,} different, {found.same:,} the same,"
        f" {len(found.missing):,} that scrimp lacks."
    )
    print_lines([*table(columns, screen_width()), "", summary] if rows else [summary])


@command.command("update")
@click.option("--new-only", is_flag=True, help="Add missing models, and change no known price.")
@_live
def update(new_only: bool, allow_network: bool, allow_private_network: bool, as_json: bool) -> None:
    """Take new models and changed prices from the live catalogue."""
    from scrimp.providers import updating

    listing = _fetch(allow_network, allow_private_network)
    done = updating.update(listing, _today(), new_only)
    if ledger_path().exists():
        with open_ledger() as db:
            reprice(db, load_settings().catalogue())
    if done.held_back:
        names = ", ".join(done.held_back[:5])
        warn(f"Not taken, as a rate moved over tenfold: {names}. See `scrimp prices check`.")
    if as_json:
        print_json(done)
        return
    added, changed = plural(len(done.added), "model"), plural(len(done.changed), "model")
    print_lines([f"From {listing.source}: {added} added, {changed} repriced from today on."])


@command.command("discover")
@_live
def discover(allow_network: bool, allow_private_network: bool, as_json: bool) -> None:
    """List the live catalogue's models that scrimp cannot price."""
    listing = _fetch(allow_network, allow_private_network)
    missing = _compare(listing).missing
    rows = [_row(offer.model, Rates(**offer.bands[-1]), offer.window) for offer in missing]
    if as_json:
        print_json({"source": listing.source, "rows": rows})
    elif rows:
        hint = f"`scrimp prices update` adds {plural(len(rows), 'model')} from {listing.source}."
        print_lines([*table(_columns(rows), screen_width()), "", hint])
    else:
        print_lines([f"scrimp can price every model that has a fixed price at {listing.source}."])


def _today() -> date:
    return datetime.now(UTC).date()


def _fetch(allow_network: bool, allow_private: bool) -> openrouter.Listing:
    return openrouter.fetch(Client(allow_network, allow_private), load_settings().prices_url)


def _compare(listing: openrouter.Listing) -> Comparison:
    from scrimp.providers import updating

    return updating.compare(listing, updating.shared_catalogue(), _today())


def _used() -> list[str]:
    if not ledger_path().exists():
        return []
    with open_ledger() as db:
        query = "SELECT DISTINCT name FROM models WHERE name != '' ORDER BY name"
        return [name for (name,) in db.execute(query)]


def _rows(model: str, catalogue: Catalogue, tier: str, day: date) -> list[dict[str, Any]]:
    card = catalogue.card(model, tier, day)
    sources = {"sources": catalogue.sources(model, day) if card.is_priced else []}
    return [_row(model, band, card.window) | sources for band in card.bands or [Rates()]]


def _row(model: str, band: Rates, window: int | None) -> dict[str, Any]:
    rates = {f: (rate := getattr(band, f)) and rate / 1e6 for f in openrouter.FIELDS}
    return {
        "model": model,
        "above": None if band.above < 0 else band.above,
        "from_utc": f"{band.since // 3600:02}:{band.since // 60 % 60:02}" if band.since else None,
        **rates,
        "web_search": band.web_search and band.web_search / 1e9,
        "window": window,
    }


def _columns(rows: list[dict[str, Any]]) -> list[Column]:
    labels = [_label(row["model"], row["above"], row["from_utc"]) for row in rows]
    rates = [
        Column(title, [_dollars(row[field]) for row in rows], right=True)
        for field, title in zip(openrouter.FIELDS, _TITLES, strict=True)
    ]
    windows = [short_count(row["window"]) if row["window"] else "-" for row in rows]
    return [Column("Model", labels, least=24), *rates, Column("Window", windows, True, rank=1)]


def _label(model: str, above: int | None, from_utc: str | None = None) -> str:
    size = f" >{short_count(above)}" if above is not None else ""
    return model + size + (f" from {from_utc}" if from_utc else "")


def _dollars(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.6f}".rstrip("0").rstrip(".")
