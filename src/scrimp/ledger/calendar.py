"""Local days, weeks and months, as spans of time."""

from datetime import date, datetime, time, timedelta, tzinfo
from typing import Literal

from msgspec import Struct

from scrimp.core.errors import ScrimpError
from scrimp.ledger.queries import ALL_TIME, QUARTER_MS, Span

Period = Literal["daily", "weekly", "monthly"]
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

# Every platform can convert the dates between these, and no request lies outside them.
_EARLIEST, _LATEST = date(1971, 1, 1), date(2999, 1, 1)


class Calendar(Struct, frozen=True):
    zone: tzinfo | None = None  # None asks the system, for each moment, what its offset was
    first_weekday: int = 0  # Monday

    def moment(self, at: int) -> datetime:
        return datetime.fromtimestamp(at // 1000, self.zone)

    def day(self, at: int) -> date:
        day = self.moment(at).date()
        # Clocks that go back across midnight do not bring yesterday back.
        return day + timedelta(1) if self.midnight(day + timedelta(1)) <= at else day

    def midnight(self, day: date) -> int:
        """When the day begins, even if the clocks skip its midnight or strike it twice."""
        start = datetime.combine(min(max(day, _EARLIEST), _LATEST), time(), self.zone)
        return int(start.timestamp()) * 1000 // QUARTER_MS * QUARTER_MS

    def span(self, since: date | None, until: date | None) -> Span:
        """Both days are included."""
        return (
            self.midnight(since) if since else ALL_TIME[0],
            self.midnight(min(until, _LATEST) + timedelta(1)) if until else ALL_TIME[1],
        )

    def last_days(self, count: int, now: int) -> Span:
        """Today is one of them."""
        today = self.day(now)
        return self.span(today - timedelta(count - 1), today)

    def first_day(self, period: Period, day: date, later: int = 0) -> date:
        """Of the period that holds `day`, or of the one that many periods after it."""
        if period == "monthly":
            year, month = divmod(day.year * 12 + day.month - 1 + later, 12)
            return date(year, month + 1, 1)
        if period == "weekly":
            return day + timedelta(7 * later - (day.weekday() - self.first_weekday) % 7)
        return day + timedelta(later)

    def around(self, period: Period, at: int) -> Span:
        day = self.day(at)
        first, following = self.first_day(period, day), self.first_day(period, day, 1)
        return self.midnight(first), self.midnight(following)

    def name(self, period: Period, at: int) -> str:
        """A week goes by its first day."""
        return self.first_day(period, self.day(at)).isoformat()[: 7 if period == "monthly" else 10]


def find_zone(name: str) -> tzinfo | None:
    """An empty name is the machine's zone."""
    if not name:
        return None
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except zoneinfo.ZoneInfoNotFoundError, ValueError, OSError:
        for known in zoneinfo.available_timezones():
            if known.lower() == name.lower():
                return zoneinfo.ZoneInfo(known)
    raise ScrimpError(f"Unknown time zone {name!r}. Use a name such as UTC or Europe/Berlin.")
