"""One machine's ledger as a file of JSON lines, which another machine merges into its own."""

import os
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import astuple, replace

from scrimp.core.errors import ScrimpError
from scrimp.core.jsonish import BAD_DATA
from scrimp.core.turn import Findings, Thread, Total, Turn
from scrimp.ledger import queries
from scrimp.ledger.cards import USAGE_COLUMNS
from scrimp.ledger.database import Ledger
from scrimp.ledger.runs import runs_of
from scrimp.ledger.sums import LOGGED_SUM, OWN_THREAD, proved
from scrimp.ledger.writer import record
from scrimp.pricing.catalogue import Catalogue
from scrimp.system.files import exists, replacing
from scrimp.team.projects import remember, shared_names

FORMAT = 1
MAX_LINE_BYTES = 50_000_000
_MAGIC = b'{"scrimp_export":'
_BATCH = 5000
_MAX_COUNT, _MAX_AT = 10**12, 10**13

_THREAD = "json_array(agent, sessions.name, project, subagent, role)"
_JOINS = "JOIN threads ON threads.id = {} JOIN sessions ON sessions.id = threads.session"
# The other ledger works out again the remainders that have totals behind them. It settles every sum
# for itself too, since it may hold the requests from an earlier export.
_LINES = (
    f"""SELECT json_array('turn', key, json_array('', at, {_THREAD}, models.name,
            json_array({USAGE_COLUMNS}), tier, json(entries), json_array(billing, account),
            json(iif(anonymous, 'true', 'false')), json(iif(copied, 'true', 'false')),
            purpose, source, evidence, requests, json(nullif(exchange, ''))))
        FROM observations AS o {_JOINS.format(OWN_THREAD)}
            JOIN models ON models.id = model JOIN payers ON payers.id = payer
        WHERE source != 'remainder' OR {LOGGED_SUM} OR (counted AND evidence != 'estimated')
        ORDER BY at, o.id""",
    f"""SELECT json_array('total', json_array({_THREAD}, started, at, json(CAST(usage AS TEXT)),
            json(iif(forked, 'true', 'false')), until))
        FROM totals {_JOINS.format("thread")} ORDER BY started, at""",
    """SELECT json_array('label', json_array(agent, name), label)
        FROM sessions WHERE label != ''""",
)
# The proxy's account changes its key when it is paired with a log's, so it goes by its start.
_SEEN_LIVE = f"""
    SELECT 1 FROM observations
    WHERE id <= ? AND source = 'proxy' AND at = ? AND ({USAGE_COLUMNS}) = (?, ?, ?, ?, ?, ?, ?)"""


def _check(counts: list[int], times: list[int]) -> None:
    if min(counts + times) < 0 or max(counts, default=0) > _MAX_COUNT or max(times) > _MAX_AT:
        raise ValueError("a count or a time is out of range")


class _Head(Struct):
    scrimp_export: int
    projects: dict[str, str] = {}  # the shared name of each folder that is a repository


class _Turn(Struct, array_like=True, tag="turn"):
    key: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
    turn: Turn

    def __post_init__(self) -> None:
        _check([*astuple(self.turn.usage), self.turn.requests], [self.turn.at])


class _Total(Struct, array_like=True, tag="total"):
    total: Total

    def __post_init__(self) -> None:
        total = self.total
        counts = [count for usage in total.usage.values() for count in astuple(usage)]
        _check(counts, [total.started, total.at, total.until or 0])


class _Label(Struct, array_like=True, tag="label"):
    thread: Thread
    label: str


class _End(Struct, array_like=True, tag="end"):
    pass


_LINE = msgspec.json.Decoder(_Turn | _Total | _Label | _End)


def export(db: Ledger, path: Path) -> int:
    """Returns how many requests it holds. It replaces no file but an earlier export."""
    try:
        if exists(path) and not (path.is_file() and (is_export(path) or not path.stat().st_size)):
            raise ScrimpError(f"{path} exists and is not an export. Name another file.")
        with replacing(os.path.realpath(path)) as file:
            file.write(msgspec.json.encode(_Head(FORMAT, _repositories(db))) + b"\n")
            for query in _LINES:
                file.writelines(f"{line}\n".encode() for (line,) in db.execute(query))
            file.write(msgspec.json.encode(_End()) + b"\n")
    except OSError as error:
        raise ScrimpError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
    return _requests(db)


def is_export(path: Path) -> bool:
    with path.open("rb") as file:
        return _MAGIC in file.read(len(_MAGIC) + 3)


def merge(db: Ledger, path: Path, catalogue: Catalogue) -> tuple[int, int]:
    """Call inside a transaction. Returns its requests, and how many the ledger gained."""
    before, billed = _requests(db), set[int]()
    (newest,) = db.execute("SELECT coalesce(max(id), 0) FROM observations").fetchone()
    lines = _read(path)
    head = next(lines)
    assert isinstance(head, _Head)
    placed = _Placer(db, head.projects).placed
    for batch in batched(lines, _BATCH, strict=False):
        found, turns, keys = Findings(), [], []
        for line in batch:
            if isinstance(line, _Turn):
                turn = line.turn
                billed.update([line.key] * bool(turn.requests))
                live = (newest, turn.at, *astuple(turn.usage))
                if turn.source != "proxy" or not db.execute(_SEEN_LIVE, live).fetchone():
                    turns.append(replace(turn, thread=placed(turn.thread)))
                    keys.append(line.key)
            elif isinstance(line, _Total):
                found.totals.append(replace(line.total, thread=placed(line.total.thread)))
            elif isinstance(line, _Label):
                found.labels.append((line.thread, line.label))
        record(db, found, catalogue, runs_of(turns, keys))
    added = max(0, _requests(db) - before)
    return max(len(billed - proved(db)), added), added


class _Placer:
    """Moves a thread to the folder that its conversation, or else its repository, has here."""

    def __init__(self, db: Ledger, theirs: dict[str, str]) -> None:
        # Of a repository's folders the shortest wins, which is its top and not a part of it.
        found = _repositories(db)
        here = {found[folder]: folder for folder in sorted(found, key=len, reverse=True)}
        own = set(queries.values_of(db, "project"))
        foreign = {folder: name for folder, name in theirs.items() if folder not in own}
        remember({folder: name for folder, name in foreign.items() if name not in here})
        self._folders = {folder: here.get(name, folder) for folder, name in foreign.items()}
        rows = db.execute("SELECT agent, name, project FROM sessions")
        self._sessions = {(agent, name): project for agent, name, project in rows}

    def placed(self, thread: Thread) -> Thread:
        project = self._sessions.get((thread.agent, thread.session))
        return replace(thread, project=project or self._folders.get(thread.project, thread.project))


def _repositories(db: Ledger) -> dict[str, str]:
    names = shared_names(queries.values_of(db, "project"))
    return {folder: name for folder, name in remember({}).items() if folder in names}


def _requests(db: Ledger) -> int:
    return sum(group.spend.requests for group in queries.spend(db))


def _read(path: Path) -> Iterator[_Head | _Turn | _Total | _Label]:
    number = 1
    with path.open("rb") as file:
        try:
            first = file.readline(MAX_LINE_BYTES).decode("utf-8-sig")
            head = msgspec.json.decode(first, type=_Head)
            if head.scrimp_export > FORMAT:
                raise ScrimpError(f"{path} was exported by a newer scrimp. Upgrade this one.")
            yield head
            while text := file.readline(MAX_LINE_BYTES):
                number += 1
                if isinstance(line := _LINE.decode(text), _End):
                    return
                yield line
            problem = "it is cut short"
        except BAD_DATA as error:
            problem = f"line {number}: {error}"
    raise ScrimpError(f"{path} is damaged ({problem}). Nothing was taken; export it again.")
