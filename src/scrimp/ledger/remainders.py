"""Turns an agent's running totals into the spend that no single request explains.

Three rules keep a remainder from ever counting a token twice:

- A fork starts from its parent's total. That total is subtracted, and if it cannot be found, the
  fork's first total explains nothing.
- A total is credited only with what every later total confirms.
- Models together get no more than the sum leaves over, in case a total and a request spell the
  same model differently.
"""

from bisect import bisect_right, insort_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter, le

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from scrimp.core.turn import Billing, Payer, Thread, Total, Turn, Usage
from scrimp.ledger import sums
from scrimp.ledger.cards import USAGE_COLUMNS
from scrimp.ledger.database import Ledger
from scrimp.pricing.names import without_window

#: Tokens by model and by field of `Usage`. Counts may go negative.
Tally = Counter[tuple[str, str]]
#: The fields of a `Usage`, in order.
_Counts = tuple[int, ...]

_BY_MODEL = msgspec.json.Decoder(dict[str, Usage])
_BILLED = ("input", "cache_write", "cache_read", "output")
_SIZE = attrgetter("size")


class _Request(Struct, gc=False):
    counts: _Counts
    key: int
    at: int
    model: str
    tier: str
    billing: Billing
    account: str
    elsewhere: bool  # it is counted in another session


class _Mark(Struct):
    """A total that a fork may have started from."""

    at: int
    tally: Tally
    billed: list[int]
    size: int


def remainders(db: Ledger, sessions: set[int]) -> list[Turn]:
    """Remove the remainders that changes to these sessions could affect, and work them out anew."""
    sessions = sessions | sums.waiting(db, sessions)
    starts = db.execute(
        "SELECT DISTINCT started FROM threads JOIN totals ON totals.thread = threads.id"
        " WHERE session IN (SELECT value FROM json_each(?))",
        (msgspec.json.encode(sorted(sessions)).decode(),),
    ).fetchall()
    turns = [turn for (started,) in starts for turn in _family(db, started)]
    return sums.unmetered(db, sessions, turns)


def _family(db: Ledger, started: int) -> Iterator[Turn]:
    """A conversation and its forks, which share the time at which counting began."""
    family: dict[int, list[Total]] = {}
    for session, agent, name, subagent, at, until, forked, usage in db.execute(
        "SELECT session, agent, name, subagent, at, until, forked, usage FROM totals"
        " JOIN threads ON threads.id = thread JOIN sessions ON sessions.id = session"
        " WHERE started = ? ORDER BY at",
        (started,),
    ).fetchall():
        thread = Thread(agent, name, subagent=subagent)
        total = Total(thread, started, at, _BY_MODEL.decode(usage), forked, until)
        family.setdefault(session, []).append(total)

    earlier: list[_Mark] = []  # the smallest first
    inherited: set[int] = set()
    for session, totals in family.items():
        db.executemany(
            "DELETE FROM observations WHERE session = ? AND at = ? AND source = 'remainder'",
            [(session, total.at) for total in totals if total.usage],
        )
        # Later requests matter only to a fork, and each restart of the count begins a family.
        ends = [total.until for total in totals]
        until = None if len(family) > 1 or None in ends else max(filter(None, ends), default=0)
        requests = _requests(db, session, started, until)
        own = [request for request in requests if request.key not in inherited]
        forked = bool(earlier) or totals[0].forked or any(r.elsewhere for r in own)
        unexplained = list(_unexplained(totals, own))
        base = _baseline(_mark(totals[0].at, unexplained[0]), earlier) if forked else Tally()
        yield from _turns(totals, [_minus(tally, base) for tally in unexplained], own)
        for total in totals if len(family) > 1 else ():
            insort_left(earlier, _mark(total.at, _claimed(total)), key=_SIZE)
        inherited.update(request.key for request in requests)


def _requests(db: Ledger, session: int, since: int, until: int | None) -> list[_Request]:
    """The first one from `until` on is included, so that a run with none still has a payer."""
    usage = ", ".join(f"turns.{column}" for column in USAGE_COLUMNS.split(", "))
    rows = db.execute(
        f"SELECT key, at, name, tier, billing, account, session != ?1, {usage} FROM turns"
        " JOIN models ON models.id = model JOIN payers ON payers.id = payer"
        " WHERE key IN (SELECT key FROM observations WHERE session = ?1 AND at BETWEEN ?2 AND"
        "  coalesce((SELECT at FROM observations WHERE session = ?1 AND at >= max(?2, ?3)"
        "   AND source != 'remainder' ORDER BY at LIMIT 1), 1 << 62))"
        " AND source != 'remainder' ORDER BY at",
        (session, since, until),
    )
    return [_Request(row[7:], *row[:7]) for row in rows]


def _claimed(total: Total) -> Tally:
    return _tally((model, astuple(usage)) for model, usage in total.usage.items())


def _tally(usages: Iterable[tuple[str, _Counts]]) -> Tally:
    by_model = defaultdict(list)
    for model, usage in usages:
        by_model[model].append(usage)
    tally = Tally()
    for model, rows in by_model.items():
        for field, counts in zip(Usage.__struct_fields__, zip(*rows, strict=True), strict=True):
            tally[without_window(model), field] += sum(counts)
    return tally


def _minus(left: Tally, right: Tally) -> Tally:
    difference = left.copy()
    difference.subtract(right)
    return difference


def _by_field(tally: Tally) -> Counter[str]:
    counts = Counter[str]()
    for (_, field), count in tally.items():
        counts[field] += count
    return counts


def _unexplained(totals: list[Total], requests: list[_Request]) -> Iterator[Tally]:
    explained, waiting = Tally(), requests[::-1]
    for total in totals:
        covered = []
        while waiting and (total.until is None or waiting[-1].at < total.until):
            covered.append(waiting.pop())
        explained.update(_tally((request.model, request.counts) for request in covered))
        yield _minus(_claimed(total), explained)


def _mark(at: int, tally: Tally) -> _Mark:
    counts = _by_field(tally)
    billed = [counts[field] for field in _BILLED]
    return _Mark(at, tally, billed, sum(billed))


def _baseline(first: _Mark, earlier: list[_Mark]) -> Tally:
    """The largest earlier total of the family that a fork's first total has room for."""
    for place in reversed(range(bisect_right(earlier, first.size, key=_SIZE))):
        mark = earlier[place]
        if mark.at <= first.at and all(map(le, mark.billed, first.billed, strict=True)):
            return mark.tally
    return first.tally


def _capped(tally: Tally) -> Tally:
    room, capped = _by_field(tally), Tally()
    for (model, field), count in sorted((+tally).items(), key=lambda item: item[1]):
        capped[model, field] = share = max(0, min(count, room[field]))
        room[field] -= share
    return capped


def _tiers(requests: list[_Request]) -> dict[str, str]:
    """By model, those that all its requests had. Fast mode is asked for one request at a time."""
    shared: dict[str, set[str]] = {}
    for name, tier in {(each.model, each.tier) for each in requests}:
        model, had = without_window(name), set(tier.split("+")) - {"fast"}
        shared[model] = shared.get(model, had) & had
    return {model: "+".join(sorted(tiers)) for model, tiers in shared.items()}


def _turns(totals: list[Total], unexplained: list[Tally], own: list[_Request]) -> Iterator[Turn]:
    payer, tiers = Payer(own[-1].billing, own[-1].account) if own else Payer(), _tiers(own)
    confirmed = [_capped(tally) for tally in unexplained]
    for i in reversed(range(len(confirmed) - 1)):
        confirmed[i] &= confirmed[i + 1]
    for total, now, before in zip(totals, confirmed, [Tally(), *confirmed], strict=False):
        new = now - before
        for model in sorted({model for model, _ in new}):
            counts = {field: new[model, field] for field in Usage.__struct_fields__}
            counts["cache_write_long"] = min(counts["cache_write_long"], counts["cache_write"])
            counts["reasoning"] = min(counts["reasoning"], counts["output"])
            usage = Usage(**counts)
            if usage.total or usage.web_searches:
                yield Turn(
                    f"remainder {total.thread.session} {total.started} {total.at} {model}",
                    total.at,
                    total.thread,
                    model,
                    usage,
                    tiers.get(model, ""),
                    payer=payer,
                    purpose="background",
                    source="remainder",
                    requests=int(usage.prompt > 0),  # Output alone ends a request already counted.
                )
