"""Reads Goose's SQLite database.

Recent versions list each request. Older ones keep only a running total for each session, whose
growth is dated when the session last changed and priced at the model that it then had.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.turn import Count, Findings, Thread, Total, Turn, Usage
from scrimp.logs.counts import Moment, Sum, gross, request
from scrimp.logs.databases import has_table, open_database
from scrimp.logs.reader import StoreReader, milliseconds

_MAX_DEPTH = 20


class _Session(Struct, gc=False):
    id: str
    created_at: str
    updated_at: str
    working_dir: str = ""
    parent_session_id: str | None = None
    model_config_json: str | None = None
    accumulated_input_tokens: Sum | None = None
    accumulated_cache_write_tokens: Sum | None = None
    accumulated_cache_read_tokens: Sum | None = None
    accumulated_output_tokens: Sum | None = None


class _Request(Struct, gc=False):
    id: int
    at: Moment
    model: str | None = None
    is_compaction: int | None = None
    input_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    output_tokens: Count | None = None


class _Model(Struct, gc=False):
    model_name: str = ""


_MODEL = msgspec.json.Decoder(_Model | None)
_CHANGED = (
    "SELECT *, datetime(updated_at) AS changed FROM sessions WHERE changed >= ? ORDER BY changed"
)
# A `carried_forward` row repeats what the total held before requests were listed.
_REQUESTS = (
    "SELECT *, created_timestamp * 1000 AS at FROM usage_ledger"
    " WHERE session_id = ? AND cost_source IS NOT 'carried_forward' ORDER BY id"
)
_FIRST_LISTED = "SELECT created_timestamp * 1000 FROM usage_ledger ORDER BY id LIMIT 1"


class Reader(StoreReader):
    changed: str = ""  # the time of the last session read
    unlisted: dict[str, dict[str, Usage]] = {}  # by session and model, what only totals showed

    def changes(self, path: str) -> Iterator[Findings | str]:
        with open_database(path) as db:
            if not has_table(db, "sessions"):
                return
            first = has_table(db, "usage_ledger") and db.execute(_FIRST_LISTED).fetchone()
            for row in db.execute(_CHANGED, (self.changed,)).fetchall():
                self.changed = row["changed"]
                try:
                    session = msgspec.convert(dict(row), _Session)
                    yield self._session(db, session, first[0] if first else None)
                except BAD_DATA as error:
                    yield f"session {row['id']}: {error}"

    def _session(
        self, db: sqlite3.Connection, session: _Session, listed_from: int | None
    ) -> Findings:
        thread = _thread(db, session)
        rows = db.execute(_REQUESTS, (session.id,)).fetchall() if listed_from else []
        turns = [_turn(msgspec.convert(dict(row), _Request), thread) for row in rows]
        found = Findings([turn for turn in turns if turn.usage.total])
        # A later session's total holds more than its requests only if it was imported.
        if not listed_from or milliseconds(session.created_at) < listed_from:
            found.totals += self._growth(session, thread, turns)
        return found

    def _growth(self, session: _Session, thread: Thread, turns: list[Turn]) -> Iterator[Total]:
        # The ledger takes totals that start together for forks, and Goose's clock counts seconds.
        serial = session.id.rpartition("_")[2]
        started = milliseconds(session.created_at) + (int(serial) % 1000 if serial.isdigit() else 0)
        name = f"{session.id} {started}"
        known = self.unlisted.get(name, {})
        total = _usage(astuple(session))
        counted = [*known.values(), *(turn.usage for turn in turns)]
        gained = _sum([total], minus=counted)
        if gained.total:
            config = decode(_MODEL, (session.model_config_json or "null").encode())
            model = config.model_name if config else ""
            self.unlisted[name] = known | {model: _sum([known.get(model, Usage()), gained])}
            at = turns[0].at if turns else milliseconds(session.updated_at)
            yield Total(thread, started, at, self.unlisted[name], until=0)  # It covers no request.


def _usage(row: tuple[Any, ...]) -> Usage:
    """A row ends with its four counts."""
    return gross(*(count or 0 for count in row[-4:]))


def _sum(usages: Iterable[Usage], minus: Iterable[Usage] = ()) -> Usage:
    rows = [*map(astuple, usages), *([-n for n in astuple(usage)] for usage in minus)]
    return Usage(*(max(0, sum(column)) for column in zip(*rows, strict=True)))


def _turn(row: _Request, thread: Thread) -> Turn:
    name = f"{thread.subagent or thread.session} {row.id} {row.at}"
    turn = request(name, row.at, thread, row.model or "", _usage(astuple(row)))
    turn.purpose = "compaction" if row.is_compaction else ""
    return turn


def _thread(db: sqlite3.Connection, session: _Session) -> Thread:
    root, parent = session.id, session.parent_session_id
    for _ in range(_MAX_DEPTH):
        if parent:
            row = db.execute("SELECT parent_session_id FROM sessions WHERE id = ?", (parent,))
            root, (parent,) = parent, row.fetchone() or (None,)
    return Thread("goose", root, session.working_dir, session.id if root != session.id else "")
