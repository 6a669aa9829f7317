"""The requests that a replay starts from, and what it found, kept for the overview."""

import os
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from scrimp.core.turn import Billing, Exchange, Purpose, Usage
from scrimp.ledger.cards import USAGE_COLUMNS
from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import QUARTER_MS, Filter, Span, narrowed
from scrimp.ledger.steps import Entered


class Outcome(Struct, gc=False):
    """Money is picodollars. Each lever is what it would have saved beyond those before it."""

    requests: int = 0
    unpriced: int = 0
    observe: int = 0  # the bill with nothing changed
    modelled: int = 0  # the part of it that was replayed; the rest is as it was reported
    with_text: int = 0  # the part that `lean` was replayed on
    scaled: int = 0  # the part that has text too, but takes its `lean` from the rest
    reported: int = 0  # for the replayed requests that the proxy had not changed
    predicted: int = 0  # what the cache model makes of the same
    through_proxy: int = 0  # requests that it had changed
    lifetime: int = 0
    markers: int = 0
    keep_warm: int = 0  # beyond `safe`, after paying for the refreshes
    refreshes: int = 0
    refresh_cost: int = 0
    cuts: int = 0  # beyond `safe`
    clearing: int = 0
    repeats: int = 0
    repeat_cost: int = 0
    setting: int = 0  # by the agent's own one-hour setting, with no proxy

    @property
    def safe(self) -> int:
        return self.lifetime + self.markers

    @property
    def warm(self) -> int:
        return self.safe + self.keep_warm

    @property
    def lean(self) -> int:
        return self.safe + self.cuts + self.clearing - self.repeat_cost

    @property
    def has_lean(self) -> bool:
        return bool(self.with_text or self.scaled)

    @property
    def setting_suffices(self) -> bool:
        """Whether it comes within a point of `safe`."""
        return self.setting > 0 and self.setting >= self.safe - self.observe // 100


class Session(Struct, gc=False):
    id: int
    agent: str
    name: str
    project: str
    first_at: int
    last_at: int
    requests: int


class Recorded(Struct, array_like=True, gc=False):
    """A turn, with what its other accounts add."""

    subagent: str
    role: str
    billing: Billing
    model_id: int
    model: str
    at: int
    logged_at: int | None
    usage: Usage
    cost: int | None
    requests: int
    purpose: Purpose
    measured: bool  # it is one request, and its counts are not estimates
    entries: list[Entered]
    exchange: Exchange | None


_OTHER = "FROM observations WHERE key = turns.key AND source"
_RECORDED = f"""
    SELECT json_array(subagent, role, billing, model, models.name, at,
        (SELECT at {_OTHER} = 'log' AND thread = turns.thread),
        json_array({USAGE_COLUMNS}), cost, requests, purpose,
        source IN ('log', 'proxy') AND evidence != 'estimated', json(entries),
        json((SELECT exchange {_OTHER} = 'proxy' AND exchange != '')))
    FROM turns CROSS JOIN threads ON threads.id = thread CROSS JOIN models ON models.id = model
        CROSS JOIN payers ON payers.id = payer
    WHERE turns.session = ? ORDER BY at, turns.id"""
_TURN = msgspec.json.Decoder(Recorded, strict=False)
_OUTCOME = msgspec.json.Decoder(Outcome)


def sessions(db: Ledger, span: Span, only: Filter) -> list[Session]:
    """Those with a turn in the span, in the order in which they began."""
    source, values = narrowed("rollup", only)
    query = f"""
        SELECT id, sessions.agent, name, project, min(first_at), max(last_at), sum(requests)
        FROM sessions CROSS JOIN rollup ON session = id
        WHERE id IN (SELECT session {source}) GROUP BY id ORDER BY min(first_at), id"""
    found = db.execute(query, (span[0] // QUARTER_MS, span[1] // QUARTER_MS, *values))
    return [Session(*row) for row in found]


def recorded(db: Ledger, session: int) -> list[Recorded]:
    return [_TURN.decode(row) for (row,) in db.execute(_RECORDED, (session,))]


def claude_logs(db: Ledger) -> Iterator[tuple[str, str]]:
    """The session and the path of each of Claude Code's logs that has been read."""
    query = """
        SELECT json_extract(thread, '$[1]'), path FROM (
            SELECT path, json_extract(CAST(cursor AS TEXT), '$[5].thread') AS thread FROM files
        ) WHERE json_extract(thread, '$[0]') = 'claude' ORDER BY path"""
    return ((session, os.fsdecode(path)) for session, path in db.execute(query))


def keep(db: Ledger, outcomes: list[tuple[Session, Outcome]]) -> None:
    rows = [(s.id, s.first_at, msgspec.json.encode(outcome)) for s, outcome in outcomes]
    db.executemany("INSERT OR REPLACE INTO replays VALUES (?, ?, ?)", rows)


def kept(db: Ledger, span: Span, only: Filter) -> dict[tuple[str, str], Outcome]:
    """By agent and name, for the sessions that began in the span."""
    source, values = narrowed("rollup", only)
    query = f"""
        SELECT agent, name, outcome FROM replays CROSS JOIN sessions AS s ON s.id = replays.session
        WHERE at >= ?1 * {QUARTER_MS} AND EXISTS (SELECT 1 {source} AND own.session = s.id)"""
    found = db.execute(query, (span[0] // QUARTER_MS, span[1] // QUARTER_MS, *values))
    return {(agent, name): _OUTCOME.decode(outcome) for agent, name, outcome in found}
