"""The conversations that a period and a filter select, analysed, and what they billed in all."""

from pathlib import Path

from msgspec import Struct

from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.ledger import queries
from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import ALL_TIME, Filter, Span
from scrimp.reports import usage
from scrimp.reports.layers.analysis import Conversation, conversations
from scrimp.reports.layers.records import TITLES, Analysis, Part
from scrimp.reports.names import session_names

_MAX_CHOICES = 5


class Selection(Struct):
    conversations: list[Conversation]  # costliest first
    total: usage.Row
    pooled: int = 0  # how many of a team's conversations the only one stands for


def select(
    db: Ledger,
    span: Span = ALL_TIME,
    only: Filter | None = None,
    timeline: bool = False,
    workers: int = 1,
) -> Selection:
    """One conversation is `{"agent": [...], "session": [...]}`.

    A context cannot be split by model or account, so those filters select whole conversations.
    """
    only = only or {}
    if isinstance(db, queries.Remote):
        return _pooled(db, span, only)
    groups = queries.spend(db, ("agent", "session"), [span], only)
    if only.keys() - {"agent", "session", "project"}:
        keys = {group.key for group in groups}
        groups = [g for g in queries.spend(db, ("agent", "session"), [span]) if g.key in keys]
    rows = usage.ranked(usage.rows_of(groups, [span]))
    found = conversations(db, [(row.key[0], row.key[1]) for row in rows], span, timeline, workers)
    return Selection(found, usage.total(rows))


def _pooled(db: queries.Remote, span: Span, only: Filter) -> Selection:
    total = usage.total([usage.Row(g.key, g.spend, g.mix) for g in db.spend((), [span], only)])
    count, layers = db.layers(span, only)
    # A member's newer scrimp may know more layers.
    parts = [
        Part(name if name in TITLES else "unattributed", "", "", "", *n) for name, *n in layers
    ]
    for part in parts:  # The team ledger does not say which layers unpriced requests carried.
        part.unpriced = total.spend.unpriced > 0
    times = total.spend.first_at, total.spend.last_at
    pool = Conversation("", "", "", "", *times, Analysis(parts))
    return Selection([pool] if count else [], total, count)


def find_conversation(db: Ledger, only: Filter, text: str) -> Filter:
    """The filter for the conversation whose id is, or else starts with, this text."""
    keys = [group.key for group in queries.spend(db, ("agent", "session"), only=only)]
    start = text.strip().casefold()
    found = [key for key in keys if key[1] == text] or [
        key for key in keys if key[1].casefold().startswith(start)
    ]
    if not found:
        raise ScrimpError(
            f"No conversation or file is named {text!r}. `scrimp report session` lists them."
        )
    if len(found) > 1:
        names = session_names([session for _, session in found])
        choices = ", ".join(map(printable, names[:_MAX_CHOICES]))
        more = ", and more" * (len(names) > _MAX_CHOICES)
        raise ScrimpError(f"{len(found)} conversations start with {text!r}: {choices}{more}.")
    return {"agent": found[0][:1], "session": found[0][1:]}


def latest_conversation(db: Ledger, only: Filter, folder: Path) -> Filter:
    """In the project that `folder` belongs to if it has any, and otherwise anywhere."""
    groups = queries.spend(db, ("agent", "session", "project"), only=only)
    # Everything lies under the home folder, so a conversation there claims only that folder.
    around = [folder, *(p for p in folder.parents if not Path.home().is_relative_to(p))]
    nearness = {str(path): len(path.parts) for path in around}
    latest = max(
        (group for group in groups if group.spend.tokens),
        key=lambda group: (nearness.get(group.key[2], 0), group.spend.last_at),
        default=None,
    )
    return {"agent": latest.key[:1], "session": latest.key[1:2]} if latest else only
