"""`scrimp`, with no command."""

from itertools import zip_longest

import click

from scrimp.cli import notes, options
from scrimp.cli.history import History, open_history
from scrimp.cli.output import print_json, print_lines, print_prose, screen_height, screen_width
from scrimp.cli.overview_quota import quota_lines
from scrimp.cli.table import fit, styled_width, text_width
from scrimp.core.formats import money, plural, printable, share, short_count
from scrimp.ledger.queries import values_of
from scrimp.pricing.rates import usd
from scrimp.reports.advice import DAYS, Advice, advice, advice_record
from scrimp.reports.names import UNKNOWN, project_names
from scrimp.reports.overview import TREND_DAYS, Overview, overview
from scrimp.reports.quota import Subscription, quota_record, quotas
from scrimp.reports.records import Record, figures
from scrimp.reports.savings import saved_record
from scrimp.reports.usage import Row
from scrimp.system.cores import usable_cores

_BARS = " ▁▂▃▄▅▆▇█"
_ADVICE_SHOWN = 3
#: A gap, a title, two lines for each piece of advice, and the shell's prompt.
_LINES_AFTER = 3 + 2 * _ADVICE_SHOWN
#: Lines of chart, rows of each ranking and windows with their shares. The first that fits is used.
_LAYOUTS = ((4, 5, 2), (3, 4, 2), (2, 3, 2), (1, 3, 2), (0, 3, 1), (0, 2, 1), (0, 0, 1), (0, 0, 0))
_MAX_WIDTH = 110
_SIDE_BY_SIDE_FROM = 72
_GUTTER = 6
_NEXT = "`scrimp layers` shows what ate it, and `scrimp replay` what would save."


@click.command("overview")
@options.scope
@options.as_json
@options.demo
@options.offline
def command(
    timezone: str | None,
    project: str | None,
    sources: list[str] | None,
    account: str | None,
    as_json: bool,
    demo: bool,
) -> None:
    """Shows your quota and spend, the costliest projects and models, and how to pay less."""
    with open_history(sources, timezone, project, demo, account) as history:
        found = overview(history.db, history.calendar, history.now, history.only)
        subscriptions = quotas(history.db, history.now, history.only)
        if as_json:
            windows = list(map(quota_record, subscriptions))
            changes = list(map(advice_record, _advice(history)))
            print_json(_record(found) | {"quotas": windows, "advice": changes, "demo": demo})
        elif not found.models:
            print_prose(history.why_empty())
        else:
            print_lines(screen := _screen(found, subscriptions, history))
            # This may have a month of conversations to analyse, so the rest is printed first.
            if found.recent.spend.cost and (best := _advice(history)[:_ADVICE_SHOWN]):
                print_lines(_fitting_advice(best, screen_height() - len(screen) - 1))
            elif len(screen) + 3 < screen_height():
                print_lines(["", *notes.wrapped(_NEXT, screen_width())])


def _advice(history: History) -> list[Advice]:
    return advice(history.db, history.calendar, history.now, history.only, usable_cores())


def _fitting_advice(best: list[Advice], room: int) -> list[str]:
    """Long reasons are cut first, and then the smallest savings are left out."""
    if len(lines := _advice_lines(best, None)) <= room:
        return lines
    return _advice_lines(best[: max(1, (room - len(_advice_lines(best[:1], 1))) // 2 + 1)], 1)


def _advice_lines(best: list[Advice], most_lines: int | None) -> list[str]:
    width, digits = screen_width(), len(money(best[0].saving))
    lines = ["", *notes.titled(f"What would have saved most, last {DAYS} days (estimated)", width)]
    for each in best:
        saving = click.style(money(each.saving).rjust(digits), fg="green")
        text, command = printable(f"{each.title}: {each.reason}"), printable(each.command)
        lines += notes.labelled(f"{saving}  ", text, width, most_lines)
        # A command is copied, so it gives up its indent but is never broken.
        indent = digits + 2 if digits + 2 + text_width(command) <= width else 0
        lines.append(" " * indent + click.style(command, fg="cyan"))
    return lines


def _record(found: Overview) -> Record:
    return {
        "today": figures(found.today),
        "month": figures(found.month),
        "last_30_days": figures(found.recent),
        "all_time": figures(found.all_time),
        "trend": [{"period": day, **figures(row)} for day, row in found.trend.items()],
        "ranked_over": "last_30_days" if found.ranked_recent else "all_time",
        "projects": [{"project": row.key[0], **figures(row)} for row in found.projects],
        "models": [{"model": row.key[0], **figures(row)} for row in found.models],
        "saved_last_30_days": saved_record(found.saved),
        "replayed_last_30_days": _replayed(found) or None,
    }


def _replayed(found: Overview) -> Record:
    outcome = found.replayed
    saved = {"safe": outcome.safe, "safe_keep_warm": outcome.warm, "lean": outcome.lean}
    return {f"{name}_saved_usd": usd(each) for name, each in saved.items() if outcome.modelled}


def _screen(found: Overview, subscriptions: list[Subscription], history: History) -> list[str]:
    width = min(screen_width(), _MAX_WIDTH)
    equivalent = found.all_time.mix.billing == ("subscription",)
    title = "What your agents cost" + " (API-equivalent)" * equivalent
    projects = project_names(values_of(history.db, "project"))
    room = screen_height() - (_LINES_AFTER if found.recent.spend.cost else 1)
    for chart, top, shares in _LAYOUTS:
        sections = [
            *(quota_lines(each, history, projects, width, shares) for each in subscriptions),
            [*notes.heading(title, history.demo), *_totals(found, width), *_saved(found, width)],
            _chart(found, width, chart) if chart and found.recent.spend.cost else [],
            _rankings(found, projects, width, top) if top else [],
        ]
        lines = [line for section in sections if section for line in ("", *section)][1:]
        lines += notes.footnotes(found.all_time, width)
        if len(lines) <= room:
            break
    return lines


def _totals(found: Overview, width: int) -> list[str]:
    rows = {
        "Today": found.today,
        "This month": found.month,
        f"Last {TREND_DAYS} days": found.recent,
        "All time": found.all_time,
    }
    widest = max(len(notes.cost(row)) for row in rows.values())
    parts = [
        (
            f"{name:<14}{click.style(notes.cost(row).rjust(widest), fg='green', bold=True)}",
            f"  {short_count(row.spend.tokens):>6} tokens",
            f" in {plural(row.spend.requests, 'request')}",
        )
        for name, row in rows.items()
    ]
    for kept in (3, 2, 1):
        lines = ["".join(each[:kept]) for each in parts]
        if max(map(styled_width, lines)) <= width:
            break
    return lines


def _saved(found: Overview, width: int) -> list[str]:
    saved, outcome, rows = found.saved, found.replayed, {}
    if saved.active:
        rows["Saved"] = f"{notes.saved(saved)} by the proxy in {TREND_DAYS} days (estimated)"
    if outcome.modelled:
        lean = f", lean {share(outcome.lean, outcome.observe)}" * outcome.has_lean
        safe = f"{money(outcome.safe)} of {money(outcome.observe)}"
        safe += f" ({share(outcome.safe, outcome.observe)})"
        rows["Last replay"] = f"safe saves {safe}{lean} (estimated)"
    return [
        line for name, text in rows.items() for line in notes.labelled(f"{name:<14}", text, width)
    ]


def _chart(found: Overview, width: int, rows: int) -> list[str]:
    peak = max(found.trend.values(), key=lambda row: row.spend.cost)
    label, steps = f"peak {notes.cost(peak)}", len(_BARS) - 1
    day_width = max(1, (width - len(label) - 1) // TREND_DAYS)
    # Rounded up, so that any spend shows.
    heights = [-(-row.spend.cost * rows * steps // peak.spend.cost) for row in found.trend.values()]
    lines: list[str] = []
    for floor in range((rows - 1) * steps, -1, -steps):
        bars = (_BARS[min(max(height - floor, 0), steps)] for height in heights)
        line = "".join((bar * max(1, day_width - 1)).ljust(day_width) for bar in bars)
        lines.append(click.style(line if not lines else line.rstrip(), fg="cyan"))
    if TREND_DAYS * day_width + len(label) < width:
        lines[0] += click.style(f" {label}", dim=True)
    else:
        lines.insert(0, click.style(label, dim=True))
    first = next(iter(found.trend))
    axis = f"{first:%b} {first.day}".ljust((TREND_DAYS - 1) * day_width - 4) + "today"
    return [*lines, click.style(axis, dim=True)]


def _rankings(found: Overview, projects: dict[str, str], width: int, top: int) -> list[str]:
    beside = width >= _SIDE_BY_SIDE_FROM
    each = (width - _GUTTER) // 2 if beside else width
    whole = found.recent if found.ranked_recent else found.all_time
    period = f"last {TREND_DAYS} days" if found.ranked_recent else "all time"
    by_project = [(projects[row.key[0]], row) for row in found.projects[:top]]
    by_model = [(row.key[0] or UNKNOWN, row) for row in found.models[:top]]
    left = _ranking(f"Top projects, {period}", by_project, whole, each)
    indent = max(map(styled_width, left)) + _GUTTER if beside else 0
    right = _ranking(f"Top models, {period}", by_model, whole, width - indent)
    if not beside:
        return [*left, "", *right]
    pairs = zip_longest(left, right, fillvalue="")
    return [(a + " " * (indent - styled_width(a)) + b).rstrip() for a, b in pairs]


def _ranking(title: str, rows: list[tuple[str, Row]], whole: Row, width: int) -> list[str]:
    cost_width = max(len(notes.cost(row)) for _, row in rows)
    longest = max(text_width(printable(name)) for name, _ in rows)
    name_width = min(longest, max(8, width - cost_width - 7))
    lines = [click.style(title, bold=True)]
    for name, row in rows:
        share = f"{row.spend.cost / whole.spend.cost:.0%}" if row.spend.cost else ""
        share = "<1%" if share == "0%" else share
        lines.append(
            f"{fit(printable(name), name_width)}  {notes.cost(row):>{cost_width}}{share:>5}"
        )
    return lines
