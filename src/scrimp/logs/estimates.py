"""Keeps a log's rounded counts out of the ledger when the proxy has metered the same requests."""

from pathlib import PurePath

from scrimp.core.turn import Turn
from scrimp.ledger.database import Ledger
from scrimp.ledger.matching import LOGGED_EARLY_MS

#: An estimate is dated by its prompt, and the agent may ask the user something before it sends it.
_SENT_WITHIN_MS = 300_000
_METERED = """
    SELECT DISTINCT project FROM observations INDEXED BY observations_live
    JOIN sessions ON sessions.id = session
    WHERE source = 'proxy' AND at BETWEEN ? AND ? AND requests AND agent = ?
"""


def without_metered(db: Ledger, turns: list[Turn]) -> list[Turn]:
    """Rounded counts cannot be paired with exact ones, so this goes by agent, project and time."""
    return [turn for turn in turns if turn.evidence != "estimated" or not _metered(db, turn)]


def _metered(db: Ledger, turn: Turn) -> bool:
    window = turn.at - LOGGED_EARLY_MS, turn.at + _SENT_WITHIN_MS
    return any(
        not project or PurePath(project).is_relative_to(turn.thread.project)
        for (project,) in db.execute(_METERED, (*window, turn.thread.agent))
    )
