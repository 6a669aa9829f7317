"""Subscriptions' latest quota readings, and the requests that counted towards them."""

from msgspec import Struct

from scrimp.core.turn import Payer, Quota
from scrimp.ledger.database import Ledger


class Use(Struct, gc=False):
    """What one conversation used."""

    session: str
    project: str
    label: str
    requests: int
    tokens: int
    cost: int
    unpriced: int


def readings(db: Ledger) -> list[Quota]:
    """The oldest first."""
    rows = db.execute(
        "SELECT agent, account, window_minutes, at, used_percent, resets_at"
        " FROM quotas JOIN payers ON payers.id = payer WHERE billing = 'subscription' ORDER BY at"
    )
    return [Quota(agent, Payer("subscription", account), *rest) for agent, account, *rest in rows]


def has_subscription(db: Ledger) -> bool:
    return bool(db.execute("SELECT 1 FROM payers WHERE billing = 'subscription'").fetchone())


def uses(db: Ledger, agent: str, accounts: list[str], start: int, end: int) -> list[Use]:
    """To the millisecond. Older logs name no billing mode, and count as an unknown account's."""
    marks = ", ".join("?" * len(accounts))
    rows = db.execute(
        "SELECT name, project, label, sum(requests),"
        " sum(input + cache_write + cache_read + output), coalesce(sum(cost), 0), sum(cost IS NULL)"
        " FROM turns CROSS JOIN sessions ON sessions.id = session"
        " WHERE at >= ? AND at < ? AND agent = ? AND payer IN (SELECT id FROM payers"
        f"  WHERE billing IN ('', 'subscription') AND account IN ({marks}))"
        " GROUP BY session",
        (start, end, agent, *accounts),
    )
    return [use for row in rows if (use := Use(*row)).tokens]
