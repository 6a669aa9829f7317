"""Reports on one project, as the few plain lines that a model needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scrimp.config.settings import load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import fine_money, known_money, money, plural, printable, short_count
from scrimp.core.times import now_ms
from scrimp.ledger import queries
from scrimp.ledger.calendar import Calendar, find_zone
from scrimp.ledger.database import Ledger, open_ledger
from scrimp.logs.indexer import index
from scrimp.pricing.rates import PICO_PER_USD
from scrimp.reports.cache import cache_view
from scrimp.reports.layers.selection import Selection, find_conversation, select
from scrimp.reports.layers.tree import Node
from scrimp.reports.layers.view import layers_view
from scrimp.reports.usage import Kind, Question, Row, report
from scrimp.system.repository import projects_in

MAX_ROWS = 31
_CHILDREN = 5
_KINDS: dict[str, Kind] = {"day": "daily", "model": "model", "session": "session"}


def spend(project: Path, by: str, days: int) -> str:
    with _opened(project) as (db, only, calendar):
        now = now_ms()
        span = calendar.span(calendar.first_day("daily", calendar.day(now), 1 - days), None)
        found = report(db, Question(_KINDS[by], calendar, now, span, only, order="desc"))
    names = found.periods("daily") if by == "day" else [row.key[0] for row in found.rows]
    rows = [f"{printable(n)}: {_figures(row)}" for n, row in zip(names, found.rows, strict=True)]
    more = [f"and {len(rows) - MAX_ROWS} more"] * (len(rows) > MAX_ROWS)
    return "\n".join(
        [f"Last {plural(days, 'day')}: {_figures(found.total)}", *rows[:MAX_ROWS], *more]
    )


def layers(project: Path, session: str) -> str:
    selection = _conversation(project, session)
    lines = _tree(layers_view(selection, _CHILDREN).layers)
    return "\n".join([_heading(selection), "Estimated, with tokens added:", *lines])


def cache(project: Path, session: str) -> str:
    view = cache_view(selection := _conversation(project, session))
    saved = money(None if view.saved_usd is None else round(view.saved_usd * PICO_PER_USD))
    lost = known_money(view.extra_cost_usd, any(c.unpriced for c in view.causes))
    lines = [
        _heading(selection),
        f"Hit rate {view.hit_percent or 0}%; saved against no caching: {saved}",
        f"{plural(len(view.rebuilds), 'rebuild')}, estimated: {lost}",
        *(
            f"  {c.title} x{c.rebuilds}: {known_money(c.extra_cost_usd, c.unpriced)}"
            for c in view.causes
        ),
    ]
    return "\n".join(lines)


def audit(project: Path) -> str:
    from scrimp.reports.repository import Repository

    with _opened(project) as (db, _, calendar):
        now = now_ms()
        found = Repository(db, calendar, now, load_settings(), project).audit()
    carried = ", ".join(f"{agent} {tokens:,}" for agent, tokens in found.always_tokens.items())
    rows = [
        printable(f"{each.rule} {each.path}:{each.line} {each.message}"[:400])
        + (f" ({fine_money(each.monthly_usd)} a month)" if each.monthly_usd else "")
        for each in found.findings
        if not each.suppressed
    ]
    heading = f"{plural(len(rows), 'finding')}. Tokens in every request: {carried or 'none'}"
    return "\n".join([heading, *rows[:MAX_ROWS]])


@contextmanager
def _opened(project: Path) -> Iterator[tuple[Ledger, queries.Filter, Calendar]]:
    """What is answered goes to a provider, so other projects stay out of it."""
    settings = load_settings()
    with open_ledger(wait_s=5) as db:
        index(db, settings)
        with queries.snapshot(db):
            own = projects_in(project, queries.values_of(db, "project"))
            yield db, {"project": own}, Calendar(find_zone(settings.timezone))


def _conversation(project: Path, session: str) -> Selection:
    with _opened(project) as (db, only, _):
        groups = [g for g in queries.spend(db, ("agent", "session"), only=only) if g.spend.tokens]
        if not groups:
            raise ScrimpError("No usage is recorded in this project yet.")
        agent, latest = max(groups, key=lambda group: group.spend.last_at).key
        if session:
            return select(db, only=find_conversation(db, only, session))
        return select(db, only={"agent": [agent], "session": [latest]})


def _heading(selection: Selection) -> str:
    names = ", ".join(printable(each.session) for each in selection.conversations)
    return f"Conversation {names}: {_figures(selection.total)}"


def _figures(row: Row) -> str:
    spend = row.spend
    cost = money(spend.known_cost, spend.unpriced > 0)
    cost += " API-equivalent" * ("subscription" in row.mix.billing)
    unpriced = f" ({spend.unpriced:,} unpriced)" * bool(spend.unpriced)
    return (
        f"{cost}, {short_count(spend.tokens)} tokens, {plural(spend.requests, 'request')}{unpriced}"
    )


def _tree(nodes: list[Node], depth: int = 0) -> Iterator[str]:
    for node in nodes:
        cost = known_money(node.cost_usd, node.unpriced)
        yield f"{'  ' * depth}{printable(node.title)}: {cost}, {short_count(node.added_tokens)}"
        if depth < 2:
            yield from _tree(node.children, depth + 1)
