"""Text is slow to replay, so a long history's `lean` is played on a sample and scaled up."""

import os
from collections import defaultdict
from contextlib import suppress
from typing import Literal

from scrimp.core.sums import added
from scrimp.ledger import replays
from scrimp.ledger.database import Ledger
from scrimp.ledger.replays import Outcome, Session

SAMPLE_BYTES = 300_000_000

#: How much of the text `lean` is played on.
Extent = Literal["none", "sample", "all"]


class Sample:
    """Evenly spaced sessions of each way of paying, whatever their size."""

    def __init__(self, db: Ledger, sessions: list[Session], extent: Extent) -> None:
        wanted, size = {s.name for s in sessions if s.agent == "claude" and extent != "none"}, 0
        self._logs: dict[str, list[str]] = {}
        for name, path in replays.claude_logs(db):
            with suppress(OSError):
                if name in wanted:
                    size += os.path.getsize(path)
                    self._logs.setdefault(name, []).append(path)
        self._share = 1.0 if extent == "all" else min(1, SAMPLE_BYTES / max(1, size))
        self._due: defaultdict[str, float] = defaultdict(lambda: 1.0)

    def logs(self, session: Session) -> list[str]:
        return self._logs.get(session.name, []) if session.agent == "claude" else []

    def takes_next(self, billing: str) -> bool:
        taken = self._due[billing] >= 1
        self._due[billing] += self._share - taken
        return taken


def scale_up(outcomes: list[Outcome]) -> None:
    """Give the sessions that were passed over the same shares as those that were played."""
    played = added(Outcome, [outcome for outcome in outcomes if outcome.with_text])
    for outcome in outcomes:
        if outcome.scaled and played.with_text:
            for name in ("cuts", "clearing", "repeats", "repeat_cost"):
                figure = getattr(played, name) * outcome.scaled / played.with_text
                setattr(outcome, name, round(figure))
        else:
            outcome.scaled = 0
