"""What has been spent, as far as the limits need to know."""

from collections.abc import Sequence

from msgspec import Struct

from scrimp.config.guard import Limits, Rule
from scrimp.config.settings import Settings
from scrimp.core.turn import Payer
from scrimp.guard.rules import Spent
from scrimp.ledger import latest, queries
from scrimp.ledger.calendar import Calendar, find_zone
from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import Dimension, Filter, Span


class Standing(Struct, frozen=True):
    """It stays usable as time passes: a day, month or window that has ended counts for nothing."""

    day_end: int = 0
    month_end: int = 0
    day: Spent = Spent()
    projects: dict[str, Spent] = {}  # this month
    sessions: dict[str, Spent] = {}
    windows: list[latest.Window] = []

    def spent(self, session: str | None, project: str, now: int) -> dict[Rule, Spent]:
        projects = self.projects if now < self.month_end else {}
        spent: dict[Rule, Spent] = {
            "day": self.day if now < self.day_end else Spent(),
            "month": Spent(*map(sum, zip(*projects.values(), strict=True))),
        }
        if session is not None:
            spent["conversation"] = self.sessions.get(session, Spent())
        if project:
            spent["project"] = projects.get(project, Spent())
        return spent

    def quotas(self, agent: str | None, payer: Payer, now: int) -> list[tuple[int, float]]:
        """A limit of tokens per minute is no quota, and an API key has no other."""
        return [
            (window.minutes, window.used_percent)
            for window in self.windows
            if window.minutes > 1
            and payer.billing != "api"
            and agent in (None, window.agent)
            and (not payer.account or window.account in ("", payer.account))
            and (window.resets_at is None or now < window.resets_at)
        ]


def read_standing(
    db: Ledger, settings: Settings, now: int, sessions: Sequence[str] | None
) -> Standing:
    """With these conversations' spend, or with every one's."""
    calendar, limits = Calendar(find_zone(settings.timezone)), settings.guard
    day, month = calendar.around("daily", now), calendar.around("monthly", now)
    return Standing(
        day[1],
        month[1],
        _sums(db, (), day).get("", Spent()),
        _sums(db, ("project",), month),
        _conversations(db, limits, sessions),
        latest.open_windows(db, now),
    )


def _conversations(db: Ledger, limits: Limits, names: Sequence[str] | None) -> dict[str, Spent]:
    if limits.conversation_usd is None:
        return {}
    only: Filter = {} if names is None else {"session": names}
    return _sums(db, ("session", "agent"), queries.ALL_TIME, only)


def _sums(
    db: Ledger, by: Sequence[Dimension], span: Span, only: Filter | None = None
) -> dict[str, Spent]:
    groups = queries.spend(db, by, [span], only)
    return {"".join(g.key[:1]): Spent(g.spend.cost, g.spend.unpriced) for g in groups}
