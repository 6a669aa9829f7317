"""What each conversation of an experiment was billed, as the proxy saw it."""

import msgspec
from msgspec import Struct

from scrimp.core.turn import REPLY_KINDS, Entry
from scrimp.ledger.database import Ledger


class Billed(Struct):
    """With its subagents, forks and refreshes."""

    cost: int = 0
    requests: int = 0
    unpriced: int = 0
    repeats: int = 0  # calls with the tool, subject and size of an earlier one in their thread


# A reply that was billed for two models is two observations, and only one has the exchange.
_REQUESTS = """
    SELECT * FROM (
        SELECT max(iif(exchange = '', NULL, json_extract(exchange, '$.trial')))
                OVER (PARTITION BY thread, at) AS trial,
            session, thread, cost, requests, purpose, entries
        FROM observations WHERE source = 'proxy' AND at >= ? AND requests
    ) WHERE trial LIKE ? || ' %'"""
_EARLIER = "SELECT 1 FROM observations WHERE session = ? AND at < ? AND requests AND purpose = ''"
_ENTRIES = msgspec.json.Decoder(list[Entry])


def billed(db: Ledger, experiment: str, started: int) -> dict[str, Billed]:
    """By conversation. One that only looked new, as after a compaction, is left out."""
    found: dict[str, Billed] = {}
    sessions: set[tuple[str, int]] = set()
    calls: set[tuple[int, Entry]] = set()
    for row in db.execute(_REQUESTS, (started, experiment)):
        trial, session, thread, cost, requests, purpose, entries = row
        bill = found.setdefault(name := trial.partition(" ")[2], Billed())
        sessions.add((name, session))
        bill.cost += cost or 0
        bill.unpriced += cost is None
        bill.requests += 0 if purpose == "background" else requests
        for call in _reply_calls(_ENTRIES.decode(entries)):
            bill.repeats += (thread, call) in calls
            calls.add((thread, call))
    old = {name for name, id in sessions if db.execute(_EARLIER, (id, started)).fetchone()}
    return {name: bill for name, bill in sorted(found.items()) if name not in old}


def _reply_calls(entries: list[Entry]) -> list[Entry]:
    """Entries can describe the whole history again, and the reply's come last."""
    calls = []
    for entry in reversed(entries):
        if entry.kind not in REPLY_KINDS:
            break
        if entry.kind == "call" and entry.detail:
            calls.append(entry)
    return calls
