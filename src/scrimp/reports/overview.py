"""The first screen: today, this month, the trend, and where most of the money went."""

from datetime import date, timedelta

from msgspec import Struct

from scrimp.core.sums import added
from scrimp.ledger import replays, savings
from scrimp.ledger.calendar import Calendar
from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import ALL_TIME, Filter, Span
from scrimp.ledger.replays import Outcome
from scrimp.ledger.savings import Saved
from scrimp.reports.usage import Kind, Question, Report, Row, report, total

TREND_DAYS = 30
TOP = 5


class Overview(Struct):
    today: Row
    month: Row
    recent: Row  # the days of the trend
    all_time: Row
    trend: dict[date, Row]  # every day, used or not
    ranked_recent: bool  # false when the trend is empty, and all of history is ranked instead
    projects: list[Row]
    models: list[Row]
    saved: Saved  # by the proxy, in the days of the trend
    replayed: Outcome  # the conversations of those days that `scrimp replay` has seen


def overview(db: Ledger, calendar: Calendar, now: int, only: Filter) -> Overview:
    def ask(kind: Kind, span: Span = ALL_TIME) -> Report:
        return report(db, Question(kind, calendar, now, span, only))

    today, daily = calendar.day(now), ask("daily")
    days = {calendar.day(row.span[0]): row for row in daily.rows}
    dates = [today - timedelta(back) for back in reversed(range(TREND_DAYS))]
    trend = {day: days.get(day) or total([]) for day in dates}
    month = [row for day, row in days.items() if day.replace(day=1) == today.replace(day=1)]
    recent = [days[day] for day in dates if day in days]
    lately = calendar.span(dates[0], today)
    ranked = lately if recent else ALL_TIME
    return Overview(
        today=trend[today],
        month=total(month),
        recent=total(recent),
        all_time=daily.total,
        trend=trend,
        ranked_recent=bool(recent),
        projects=ask("project", ranked).rows[:TOP],
        models=ask("model", ranked).rows[:TOP],
        saved=savings.total(db, lately, only),
        replayed=added(Outcome, replays.kept(db, lately, only).values()),
    )
