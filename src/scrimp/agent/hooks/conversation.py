"""The ledger, brought up to date with the conversation that an event belongs to."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from scrimp.agent.hooks.event import Event
from scrimp.agent.pricer import claim_path, price_in_background
from scrimp.agent.status_refresh import read_logs
from scrimp.agent.status_sources import transcript_stamps
from scrimp.config.settings import Settings
from scrimp.ledger import latest
from scrimp.ledger.database import Ledger, open_ledger

_LOCK_WAIT_S = 0.5
_PRICE_WAIT_S = 4


@contextmanager
def open_conversation(event: Event, settings: Settings) -> Iterator[tuple[Ledger, int | None]]:
    """Gives the conversation's id in the ledger too, if it has made a request."""
    source, name = event.agent.source, event.text("session_id")
    caught_up = read_logs(source, transcript_stamps(event.text("transcript_path")), settings)
    with open_ledger(wait_s=_LOCK_WAIT_S) as db:
        if caught_up and latest.needs_pricing(db, settings.catalogue().edition):
            _wait_for_prices()
        yield db, latest.find_session(db, name, source) if name else None


def _wait_for_prices() -> None:
    """Once a day for each model. What a hook says is said once, so it cannot be priced later."""
    price_in_background()
    try:
        until = min(claim_path().stat().st_mtime, time.time()) + _PRICE_WAIT_S
    except FileNotFoundError:
        return
    while time.time() < until and claim_path().exists():
        time.sleep(0.02)
