"""Puts turns straight into the scratch ledger."""

from datetime import datetime
from itertools import count

from scrimp.core.turn import Findings, Payer, Thread, Turn, Usage
from scrimp.ledger.database import open_ledger, transaction
from scrimp.ledger.writer import record
from scrimp.pricing.catalogue import Catalogue

_keys = count()


def at(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def turn(
    when="2026-10-01T12:00Z", tokens=100_000, model="claude-sonnet-4-6", billing="api", **more
):
    """By default it costs $0.30. `more` holds fields of the thread, or of the turn."""
    thread = {"agent": "claude", "session": "one", "project": "/srv/shop"}
    thread = Thread(**{name: more.pop(name, value) for name, value in thread.items()})
    when = at(when) if isinstance(when, str) else when
    return Turn(f"k{next(_keys)}", when, thread, model, Usage(tokens), payer=Payer(billing), **more)


def store(*turns):
    with open_ledger() as db, transaction(db):
        record(db, Findings(list(turns)), Catalogue())
