"""The conversations that a period and a filter select, analysed, and what they billed in all."""

from msgspec import Struct

from scrimp.ledger import queries
from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import ALL_TIME, Filter, Span
from scrimp.reports import usage
from scrimp.reports.layers.analysis import Conversation, conversations


class Selection(Struct):
    conversations: list[Conversation]  # costliest first
    total: usage.Row


def select(
    db: Ledger, span: Span = ALL_TIME, only: Filter | None = None, timeline: bool = False
) -> Selection:
    """One conversation is `{"agent": [...], "session": [...]}`.

    A context cannot be split by model or account, so those filters select whole conversations.
    """
    only = only or {}
    groups = queries.spend(db, ("agent", "session"), [span], only)
    if only.keys() - {"agent", "session", "project"}:
        keys = {group.key for group in groups}
        groups = [g for g in queries.spend(db, ("agent", "session"), [span]) if g.key in keys]
    groups = [g for g in groups if g.spend.cost or g.spend.requests or g.spend.tokens]
    groups.sort(key=lambda group: group.spend.cost, reverse=True)
    found = conversations(db, [(g.key[0], g.key[1]) for g in groups], span, timeline)
    return Selection(found, usage.total([usage.Row(g.key, g.spend, g.mix) for g in groups]))
