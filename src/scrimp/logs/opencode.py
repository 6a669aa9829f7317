"""Reads OpenCode's SQLite database, and the folders of JSON messages that it replaced.

A fork copies messages under new ids, and the move to SQLite left the files behind. Both keep a
message's time and counts, which are therefore its key.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Raw, Struct, field

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.turn import Count, Entry, Findings, Thread, Turn, Usage
from scrimp.logs.context import Context
from scrimp.logs.counts import Moment, request, sent_by
from scrimp.logs.databases import has_table, open_database
from scrimp.logs.reader import StoreReader

_PAGE = 500
_MAX_UNFINISHED = 200
_MAX_DEPTH = 20
_MAX_UNANSWERED = 50


class _Cache(Struct, gc=False):
    write: Count = 0
    read: Count = 0


class _Tokens(Struct, gc=False):
    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    total: Count | None = None
    cache: _Cache = field(default_factory=_Cache)

    def counts(self, provider: str) -> Usage:
        """Reasoning used to be inside the output, except from Google, and is now extra."""
        prompt = self.input, self.cache.write, self.cache.read
        if self.total:
            extra = self.total > sum(prompt) + self.output
        else:
            extra = provider.startswith("google")
        output = self.output + self.reasoning * (extra or self.reasoning > self.output)
        return Usage(*prompt, output, 0, self.reasoning)


class _Time(Struct, gc=False):
    created: Moment
    completed: int | None = None


class _Session(Struct, gc=False):
    time: _Time | None = None
    directory: str = ""
    parent: str | None = field(default=None, name="parentID")


class _Message(Struct, gc=False):
    time: _Time
    role: str = ""
    mode: str = ""
    model: str = field(default="", name="modelID")
    provider: str = field(default="", name="providerID")
    tokens: _Tokens = field(default_factory=_Tokens)


class _State(Struct, gc=False):
    input: Raw = Raw()
    output: Raw = Raw()


class _Part(Struct, gc=False):
    type: str = ""
    text: Raw = Raw()
    tool: str = ""
    call: str = field(default="", name="callID")
    state: _State = field(default_factory=_State)


_SESSION = msgspec.json.Decoder(_Session)
_MESSAGE = msgspec.json.Decoder(_Message)
_PART = msgspec.json.Decoder(_Part)
_DATA = "CAST(ifnull(data, '') AS BLOB) AS data"
_ROWS = f"SELECT rowid, id, session_id, time_created, time_updated, {_DATA} FROM message WHERE"

#: A session and then its ancestors, by id.
_Lineage = dict[str, _Session]


class Reader(StoreReader):
    row: int = 0  # the last one read
    row_id: str = ""
    updated: int = 0  # when it last changed
    unfinished: list[str] = []  # replies whose counts may still be filled in

    def changes(self, path: str) -> Iterator[Findings | str]:
        if os.path.isdir(path):
            yield from _folder(Path(path))
            return
        with open_database(path) as db:
            for row in self._rows(db) if has_table(db, "message") else ():
                try:
                    yield self._message(db, row)
                except BAD_DATA as error:
                    yield f"message {row['id']}: {error}"

    def _rows(self, db: sqlite3.Connection) -> Iterator[sqlite3.Row]:
        """In pages, because a long read would keep the agent's write-ahead log from shrinking."""
        for name in list(self.unfinished):
            self.unfinished.remove(name)
            yield from db.execute(f"{_ROWS} id = ?", (name,)).fetchall()
        since = 0
        if not db.execute(f"{_ROWS} rowid = ? AND id = ?", (self.row, self.row_id)).fetchall():
            self.row, since = 0, self.updated  # Rows were deleted, and their numbers get reused.
        query = f"{_ROWS} rowid > ? AND time_updated >= ? ORDER BY rowid LIMIT {_PAGE}"
        while page := db.execute(query, (self.row, since)).fetchall():
            for row in page:
                self.row, self.row_id, self.updated = row["rowid"], row["id"], row["time_updated"]
                yield row

    def _message(self, db: sqlite3.Connection, row: sqlite3.Row) -> Findings:
        message = decode(_MESSAGE, row["data"])
        if message.role != "assistant":
            return Findings()
        if not message.time.completed:
            self.unfinished = [*self.unfinished[-_MAX_UNFINISHED:], row["id"]]
        turns = _turns(message, _stored_lineage(db, row["session_id"]))
        for turn in turns:
            with suppress(sqlite3.OperationalError, *BAD_DATA):
                turn.entries = [] if turn.purpose else _entries(db, row)
        return Findings(turns)


def _turns(message: _Message, lineage: _Lineage) -> list[Turn]:
    if not (usage := message.tokens.counts(message.provider)).total:
        return []
    created, (own, *ancestors) = message.time.created, lineage
    at = sent_by(created, message.time.completed)
    root = ancestors[-1] if ancestors else own
    subagent = (own, message.mode) if ancestors else ()
    thread = Thread("opencode", root, lineage[root].directory, *subagent)
    turn = request(f"{created} {usage.prompt} {usage.output}", at, thread, message.model, usage)
    turn.copied = bool((began := lineage[own].time) and created < began.created)
    turn.purpose = "compaction" if message.mode == "compaction" else ""
    return [turn]


def _stored_lineage(db: sqlite3.Connection, name: str | None) -> _Lineage:
    lineage: _Lineage = {}
    query = "SELECT time_created, directory, parent_id FROM session WHERE id = ?"
    while name and name not in lineage and len(lineage) < _MAX_DEPTH:
        row = db.execute(query, (name,)).fetchone()
        fields = row and {"time": {"created": row[0]}, "directory": row[1], "parentID": row[2]}
        lineage[name] = msgspec.convert(fields or {}, _Session)
        name = lineage[name].parent
    return lineage


def _entries(db: sqlite3.Connection, row: sqlite3.Row) -> list[Entry]:
    """The previous reply's tool results, the prompts since, and this reply."""
    context, found = Context(), list[Entry]()
    query = (
        f"{_ROWS} session_id = ? AND (time_created, id) < (?, ?)"
        f" ORDER BY time_created DESC, id DESC LIMIT {_MAX_UNANSWERED}"
    )
    for earlier in db.execute(query, (row["session_id"], row["time_created"], row["id"])):
        message, parts = decode(_MESSAGE, earlier["data"]), _parts(db, earlier["id"])
        if message.role != "assistant":
            found[:0] = [Entry("user", len(part.text)) for part in parts if part.text]
            continue
        for part in parts:
            if part.tool:
                context.call(part.call, part.tool, part.state.input)
                context.result(part.call, len(part.state.output))
        if message.mode == "compaction":
            context.compacted(sum(len(part.text) for part in parts if part.type == "text"))
        if message.tokens.counts(message.provider).total:
            break
    for part in _parts(db, row["id"]):
        if part.tool:
            found.append(context.call(part.call, part.tool, part.state.input))
        elif part.text:
            found.append(Entry("thinking" if part.type == "reasoning" else "reply", len(part.text)))
    return context.waiting + found


def _parts(db: sqlite3.Connection, message: str) -> list[_Part]:
    query = f"SELECT {_DATA} FROM part WHERE message_id = ? ORDER BY id"
    return [decode(_PART, data) for (data,) in db.execute(query, (message,))]


def _folder(folder: Path) -> Iterator[Findings | str]:
    lineage = _filed_lineage(folder.parent.parent / "session", folder.name)
    for file in sorted(folder.glob("*.json")):
        try:
            yield Findings(_turns(decode(_MESSAGE, file.read_bytes()), lineage))
        except (FileNotFoundError, *BAD_DATA) as error:
            yield f"{file.name}: {error}"


def _filed_lineage(sessions: Path, name: str | None) -> _Lineage:
    lineage: _Lineage = {}
    while name and name not in lineage and len(lineage) < _MAX_DEPTH:
        lineage[name] = _Session()
        with suppress(OSError, *BAD_DATA):
            for project in sessions.iterdir():
                if (file := project / f"{name}.json").exists():
                    lineage[name] = decode(_SESSION, file.read_bytes())
        name = lineage[name].parent
    return lineage
