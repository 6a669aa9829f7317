"""Stores findings. Storing the same findings again, in any order, changes nothing."""

from collections.abc import Sequence
from itertools import batched
from typing import Any

import msgspec
from msgspec.structs import astuple

from scrimp.core.turn import Findings, Payer, Quota, Thread, Total, Usage
from scrimp.ledger import matching, rollup
from scrimp.ledger.cards import Cards, cost
from scrimp.ledger.database import Ledger
from scrimp.ledger.remainders import remainders
from scrimp.ledger.runs import Row, Run, runs_of
from scrimp.pricing.catalogue import Catalogue

_encode = msgspec.json.Encoder().encode

# A response is logged several times as it streams, so the largest account of it is the true one.
_LARGER = (
    "excluded.input + excluded.cache_write + excluded.cache_read + excluded.output"
    " > input + cache_write + cache_read + output"
)
_MEASURED = ("model", "requests", *Usage.__struct_fields__, "cost")
_COLUMNS = (
    *("key", "cost", "source", "evidence", "thread", "session", "payer", "model"),
    *Row.__struct_fields__,
)
_INSERT = f"INSERT OR FAIL INTO observations ({', '.join(_COLUMNS)}, counted) VALUES "
_BLANKS = "?, " * len(_COLUMNS)
_ROWS_AT_ONCE = 64
_VALUES_AT_ONCE = _ROWS_AT_ONCE * len(_COLUMNS)
_FIRST = f"{_INSERT} ({_BLANKS} 1)"
_FIRST_MANY = _FIRST + f", ({_BLANKS} 1)" * (_ROWS_AT_ONCE - 1)
_AGAIN = f"""{_INSERT} ({_BLANKS} 0)
    ON CONFLICT DO UPDATE SET
        {"".join(f"{c} = iif({_LARGER}, excluded.{c}, {c}), " for c in _MEASURED)}
        entries = iif(length(excluded.entries) > length(entries), excluded.entries, entries)
    WHERE {_LARGER} OR length(excluded.entries) > length(entries)
"""


def record(
    db: Ledger, findings: Findings, catalogue: Catalogue | None, packed: Sequence[Run] = ()
) -> None:
    """Call inside a transaction. `packed` holds more turns."""
    writer, runs = _Writer(db, catalogue), [*packed, *runs_of(findings.turns)]
    keys = writer.observe(runs) + matching.pair(db, runs)
    sessions = matching.elect(db, keys)
    matching.supersede(db, writer.sessions())
    for thread in findings.threads:
        writer.introduce(thread)
    for thread, label in findings.labels:
        writer.label(thread, label)
    for total in findings.totals:
        writer.total(total)
    for quota in findings.quotas:
        writer.quota(quota)
    for refusal in findings.refusals:
        db.execute("INSERT OR REPLACE INTO refusals VALUES (?, ?, ?)", astuple(refusal))
    if unexplained := remainders(db, sessions | writer.sessions()):
        writer.observe(runs_of(unexplained))
    rollup.refresh(db)


class _Writer:
    def __init__(self, db: Ledger, catalogue: Catalogue | None) -> None:
        self._db, self._cards = db, Cards(db, catalogue)
        self._threads: dict[Thread, tuple[int, int]] = {}
        self._payers: dict[Payer, int] = {}
        self._models: dict[tuple[str, str], int] = {}

    def sessions(self) -> set[int]:
        return {session for _, session in self._threads.values()}

    def observe(self, runs: list[Run]) -> list[int]:
        """Returns the keys that the ledger already knew."""
        db, keys = self._db, _encode([key for run in runs for key in run.keys]).decode()
        query = "SELECT value FROM json_each(?) CROSS JOIN observations ON observations.key = value"
        known = {key for (key,) in db.execute(query, (keys,))}
        (newest,) = db.execute("SELECT coalesce(max(id), 0) FROM observations").fetchone()
        first: list[object] = []  # the values of one row after another
        again: list[tuple[Any, ...]] = []
        for run in runs:
            model, source = self._model(run.model, run.tier), run.source
            shared = source, run.evidence, *self._thread(run.thread), self._payer(run.payer), model
            card = self._cards.card(model, run.first_at)
            for key, row in zip(run.keys, run.rows(), strict=True):
                values = (key, cost(card, row, row.at, source), *shared, *astuple(row))
                if key in known:
                    again.append(values)
                    continue
                known.add(key)
                first += values
                if len(first) == _VALUES_AT_ONCE:
                    db.execute(_FIRST_MANY, first)
                    first = []
        db.executemany(_FIRST, batched(first, len(_COLUMNS), strict=True))
        rollup.mark_added(db, newest)
        db.executemany(_AGAIN, again)
        return [values[0] for values in again]

    def introduce(self, thread: Thread) -> None:
        self._thread(thread)

    def label(self, thread: Thread, label: str) -> None:
        _, session = self._thread(thread)
        self._db.execute("UPDATE sessions SET label = ? WHERE id = ?", (label, session))

    def total(self, total: Total) -> None:
        thread, _ = self._thread(total.thread)
        self._db.execute(
            "INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET until = coalesce(excluded.until, until), usage = excluded.usage",
            (thread, total.started, total.at, total.until, total.forked, _encode(total.usage)),
        )

    def quota(self, quota: Quota) -> None:
        self._db.execute(
            "INSERT INTO quotas VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET at = excluded.at, used_percent = excluded.used_percent,"
            " resets_at = excluded.resets_at WHERE excluded.at >= at",
            (quota.agent, self._payer(quota.payer), *astuple(quota)[2:]),
        )

    def _id(self, statement: str, *values: object) -> int:
        found: int = self._db.execute(f"{statement} RETURNING id", values).fetchone()[0]
        return found

    def _thread(self, thread: Thread) -> tuple[int, int]:
        if thread not in self._threads:
            # A subagent may work in another folder, so only the main thread can move a project.
            session = self._id(
                "INSERT INTO sessions (agent, name, project) VALUES (?1, ?2, ?3)"
                " ON CONFLICT DO UPDATE"
                " SET project = iif(project = '' OR (?3 != '' AND ?4 = ''), ?3, project)",
                *astuple(thread)[:4],
            )
            row = self._id(
                "INSERT INTO threads (session, subagent, role) VALUES (?1, ?2, ?3)"
                " ON CONFLICT DO UPDATE SET role = iif(?3 = '', role, ?3)",
                session,
                thread.subagent,
                thread.role,
            )
            self._threads[thread] = row, session
        return self._threads[thread]

    def _payer(self, payer: Payer) -> int:
        if payer not in self._payers:
            self._payers[payer] = self._id(
                "INSERT INTO payers (machine, billing, account)"
                " VALUES ((SELECT value FROM meta WHERE name = 'machine'), ?, ?)"
                " ON CONFLICT DO UPDATE SET billing = billing",
                *astuple(payer),
            )
        return self._payers[payer]

    def _model(self, name: str, tier: str) -> int:
        if (name, tier) not in self._models:
            self._models[name, tier] = self._id(
                "INSERT INTO models (name, tier) VALUES (?, ?)"
                " ON CONFLICT DO UPDATE SET tier = tier",
                name,
                tier,
            )
        return self._models[name, tier]
