"""Stores findings. Storing the same findings again, in any order, changes nothing."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
from msgspec.structs import astuple
from xxhash import xxh3_64_intdigest

from scrimp.core.times import DAY_MS
from scrimp.core.turn import Findings, Payer, Quota, Thread, Total, Turn, Usage
from scrimp.ledger import matching, rollup
from scrimp.ledger.cards import USAGE_COLUMNS, Cards, cost
from scrimp.ledger.database import Ledger
from scrimp.ledger.remainders import remainders
from scrimp.pricing.catalogue import Catalogue

_encode = msgspec.json.Encoder().encode

# A response is logged several times as it streams, so the largest account of it is the true one.
_LARGER = (
    "excluded.input + excluded.cache_write + excluded.cache_read + excluded.output"
    " > input + cache_write + cache_read + output"
)
_MEASURED = ("model", "requests", *Usage.__struct_fields__, "cost")
_INSERT = f"""
    INSERT OR FAIL INTO observations (
        key, source, thread, session, payer, model, at, requests, {USAGE_COLUMNS}, cost,
        evidence, purpose, anonymous, copied, entries, exchange, counted
    ) VALUES
"""
_ROWS_AT_ONCE = 64
_FIRST_ROW = f"({'?, ' * 22} 1)"
_AGAIN = f"""{_INSERT} ({"?, " * 22} 0)
    ON CONFLICT DO UPDATE SET
        {"".join(f"{c} = iif({_LARGER}, excluded.{c}, {c}), " for c in _MEASURED)}
        entries = iif(length(excluded.entries) > length(entries), excluded.entries, entries)
    WHERE {_LARGER} OR length(excluded.entries) > length(entries)
"""


def record(
    db: Ledger, findings: Findings, catalogue: Catalogue | None, keys: list[int] | None = None
) -> None:
    """Call inside a transaction. `keys` stand for the turns' own, as another ledger hashed them."""
    writer = _Writer(db, catalogue)
    keys = writer.observe(findings.turns, keys)
    keys += matching.pair(db, findings.turns)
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
        writer.observe(unexplained)
    rollup.refresh(db)


class _Writer:
    def __init__(self, db: Ledger, catalogue: Catalogue | None) -> None:
        self._db, self._cards = db, Cards(db, catalogue)
        self._threads: dict[Thread, tuple[int, int]] = {}
        self._payers: dict[Payer, int] = {}
        self._models: dict[tuple[str, str], int] = {}

    def sessions(self) -> set[int]:
        return {session for _, session in self._threads.values()}

    def observe(self, turns: list[Turn], keys: list[int] | None = None) -> list[int]:
        """Returns the keys that the ledger already knew."""
        keys = keys or [xxh3_64_intdigest(turn.key.encode()) - 2**63 for turn in turns]
        query = "SELECT value FROM json_each(?) CROSS JOIN observations ON observations.key = value"
        known = {key for (key,) in self._db.execute(query, (_encode(keys).decode(),))}
        first: list[tuple[Any, ...]] = []
        again: list[tuple[Any, ...]] = []
        for row in self._rows(keys, turns):
            (again if row[0] in known else first).append(row)
            known.add(row[0])
        (newest,) = self._db.execute("SELECT coalesce(max(id), 0) FROM observations").fetchone()
        for start in range(0, len(first), _ROWS_AT_ONCE):
            rows = first[start : start + _ROWS_AT_ONCE]
            statement = _INSERT + ", ".join([_FIRST_ROW] * len(rows))
            self._db.execute(statement, [*chain(*rows)])
        rollup.mark_added(self._db, newest)
        self._db.executemany(_AGAIN, again)
        return [row[0] for row in again]

    def _rows(self, keys: list[int], turns: list[Turn]) -> Iterator[tuple[Any, ...]]:
        last = None
        for key, turn in zip(keys, turns, strict=True):
            at, usage, source = turn.at, turn.usage, turn.source
            alike = turn.thread, turn.payer, turn.model, turn.tier, at // DAY_MS
            if alike != last:
                last, model = alike, self._model(turn.model, turn.tier)
                thread, session = self._thread(turn.thread)
                payer, card = self._payer(turn.payer), self._cards.card(model, at)
            # sqlite3 binds int and str several times faster than bool, bytes or None.
            yield (
                key, source, thread, session, payer, model, at, turn.requests,
                usage.input, usage.cache_write, usage.cache_read, usage.output,
                usage.cache_write_long, usage.reasoning, usage.web_searches,
                cost(card, usage, at, source), turn.evidence, turn.purpose,
                +turn.anonymous, +turn.copied, _encode(turn.entries).decode(),
                _encode(turn.exchange).decode() if turn.exchange else "",
            )  # fmt: skip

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
