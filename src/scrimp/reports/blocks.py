"""Five-hour blocks: the windows in which subscriptions count usage."""

from collections.abc import Sequence

from msgspec import Struct

from scrimp.core.times import HOUR_MS, MINUTE_MS
from scrimp.ledger import queries
from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import Filter, Span, Spend

BLOCK_MS = 5 * HOUR_MS


class Pace(Struct):
    """The rate between a block's first and last requests, and where it leads by the block's end."""

    tokens_per_minute: int
    cost_per_hour: int | None
    projected_tokens: int
    projected_cost: int | None


def block_spans(
    db: Ledger, agent: str, starting: Span, since: int = 0, accounts: Sequence[str] | None = None
) -> list[Span]:
    """A block opens on the hour before the agent's first request outside any block.

    Each depends on those before it, so they are followed from `since`, when none was open.
    """
    only: Filter = (
        {"agent": [agent]} if accounts is None else {"agent": [agent], "account": accounts}
    )
    blocks = queries.active_spans(db, _around, (since, starting[1] + HOUR_MS), only)
    return [block for block in blocks if starting[0] <= block[0] < starting[1]]


def pace(spend: Spend, left_ms: int) -> Pace | None:
    """None until the requests cover a minute, before which a rate means nothing."""
    elapsed, cost = spend.last_at - spend.first_at, spend.known_cost
    if elapsed < MINUTE_MS:
        return None
    return Pace(
        spend.tokens * MINUTE_MS // elapsed,
        cost and cost * HOUR_MS // elapsed,
        spend.tokens * (elapsed + left_ms) // elapsed,
        cost and cost * (elapsed + left_ms) // elapsed,
    )


def _around(at: int) -> Span:
    start = at - at % HOUR_MS
    return start, start + BLOCK_MS
