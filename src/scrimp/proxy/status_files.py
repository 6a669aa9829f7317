"""Writes tokensniff's latest.json, totals.json and history.ndjson, for scripts that read them."""

import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import msgspec

from scrimp.config.settings import Settings
from scrimp.core.times import now_ms
from scrimp.core.turn import Findings, Thread, Turn
from scrimp.ledger import latest, queries
from scrimp.ledger.calendar import Calendar, find_zone
from scrimp.ledger.cards import cost
from scrimp.ledger.database import Ledger, open_ledger
from scrimp.ledger.queries import Spend
from scrimp.pricing.rates import usd
from scrimp.reports.snapshot import snapshot_of, spend_today
from scrimp.system.faults import note_fault
from scrimp.system.files import private_folder, private_opener, write_atomically
from scrimp.system.folders import data_folder

MAX_HISTORY_BYTES = 10_000_000
_LEAST_PAUSE_S = 0.25
_PAUSE_PER_WORK = 20


class StatusFiles:
    """A listener for the recorder.

    History gets a line for each request as it is stored. The other two files sum the whole day, so
    a thread of their own rewrites them, and rests twenty times as long as it works.
    """

    def __init__(self, settings: Settings) -> None:
        named = settings.status_dirs
        folders = [data_folder() / "status"] if named is None else map(os.path.expanduser, named)
        self._folders = list(dict.fromkeys(Path(folder).absolute() for folder in folders))
        self._calendar = Calendar(find_zone(settings.timezone))
        self._max_sessions = settings.max_sessions
        self._last: Turn | None = None
        self._wake, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="status", daemon=True)

    def __call__(self, db: Ledger, batch: Findings) -> None:
        if not self._folders or not batch.turns:
            return
        first, self._last = self._last is None, batch.turns[-1]
        self._wake.set()
        if first:
            self._thread.start()
        if lines := msgspec.json.Encoder().encode_lines(self._history(db, batch.turns)):
            for folder in self._folders:
                try:
                    _append(private_folder(folder) / "history.ndjson", lines)
                except OSError as error:
                    note_fault(f"writing history to {folder}", error)

    def close(self) -> None:
        """Call after the recorder has closed. The files then hold its last request."""
        self._closed.set()
        self._wake.set()
        if self._last:
            self._thread.join()

    def _history(self, db: Ledger, turns: list[Turn]) -> Iterator[dict[str, object]]:
        card_of = cache(partial(latest.card_of, db))
        to_come = Counter[tuple[str, str]]()
        for turn in turns:
            to_come[turn.thread.session, turn.thread.agent] += turn.requests
        stored = {k: latest.session_spend(db, latest.find_session(db, *k)) for k in to_come}
        for turn in filter(lambda turn: turn.requests, turns):
            usage, key = turn.usage, (turn.thread.session, turn.thread.agent)
            to_come[key] -= turn.requests
            card = card_of(turn.model, turn.tier, turn.at - turn.at % queries.QUARTER_MS)
            yield {
                "d": self._calendar.day(turn.at),
                "ts": turn.at,
                "s": turn.thread.session,
                "t": max(1, stored[key].requests - to_come[key]),
                "m": turn.model,
                "tk": usage.total,
                "c": usd(cost(card, usage, turn.at, turn.source)),
                "cr": usage.cache_read,
                "th": usage.reasoning,
            }

    def _run(self) -> None:
        published = None
        while self._wake.wait():
            self._wake.clear()
            closed, last, began = self._closed.is_set(), self._last, time.monotonic()
            try:
                if last and last is not published:
                    self._publish(last.thread)
                    published = last
            except Exception as error:
                note_fault("publishing status", error)
            if closed:
                return
            self._closed.wait(max(_LEAST_PAUSE_S, _PAUSE_PER_WORK * (time.monotonic() - began)))

    def _publish(self, thread: Thread) -> None:
        now, calendar = now_ms(), self._calendar
        with open_ledger(wait_s=2) as db, queries.snapshot(db):
            own = latest.find_session(db, thread.session, thread.agent)
            # A request that was matched with a log's has moved to the log's conversation.
            snapshot = snapshot_of(db, own, calendar, now) or snapshot_of(
                db, latest.find_session(db, None), calendar, now
            )
            recent = latest.recent_sessions(db, self._max_sessions)
            totals = {
                "v": 1,
                "day": calendar.day(now),
                "today": _sums(spend_today(db, calendar, now)),
                "sessions": {name: _sums(latest.session_spend(db, id)) for id, name in recent},
            }
        for folder in self._folders:
            try:
                write_atomically(folder / "totals.json", msgspec.json.encode(totals))
                write_atomically(folder / "latest.json", msgspec.json.encode(snapshot))
            except OSError as error:
                note_fault(f"writing status to {folder}", error)


def _sums(spend: Spend) -> dict[str, object]:
    return {
        "turns": spend.requests,
        "tokens": spend.tokens,
        "cost": usd(spend.known_cost),
        "unpriced": spend.unpriced,
        "ts": spend.last_at or None,
    }


def _append(path: Path, lines: bytes) -> None:
    """In one write, so that the lines of two proxies never mix."""
    # Another proxy may have moved it first, and Windows refuses while a reader has it open.
    with suppress(FileNotFoundError, PermissionError):
        if path.stat().st_size + len(lines) > MAX_HISTORY_BYTES:
            os.replace(path, path.with_suffix(".old.ndjson"))
    with open(path, "ab", buffering=0, opener=private_opener) as file:
        if (written := file.write(lines)) < len(lines):
            file.truncate(file.tell() - written)
            raise OSError(f"no room is left for {path}")
