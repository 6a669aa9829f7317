"""Finds the requests that one machine's proxy and another's log know under different keys."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from scrimp.ledger.matching import LOGGED_EARLY_MS, LOGGED_LATE_MS

_AT = attrgetter("at")


class Account(NamedTuple):
    kind: int  # the same for those whose token counts are
    source: str
    machine: int
    agent: str
    at: int
    key: int
    conversation: int


def paired(accounts: Iterable[Account]) -> Iterator[Account]:
    """The proxy's accounts that give way. Each is its log's nearest too, so none pairs twice."""
    kinds: dict[int, dict[tuple[str, int, str], list[Account]]] = defaultdict(dict)
    for each in sorted(accounts, key=attrgetter("at", "key")):
        kinds[each.kind].setdefault((each.source, each.machine, each.agent), []).append(each)
    for kind in kinds.values():
        for live in (each for line in kind.values() for each in line if each.source == "proxy"):
            logged = _nearest(live, kind.values())
            if logged and (back := _nearest(logged, kind.values())) and back.key == live.key:
                yield live


def _nearest(own: Account, timelines: Iterable[list[Account]]) -> Account | None:
    """Each timeline is one sender's, so only the closest before and after can be the nearest."""
    twins = []
    for line in timelines:
        after = bisect_left(line, own.at, key=_AT)
        before = bisect_left(line, line[max(0, after - 1)].at, key=_AT)
        twins += [each for each in (line[before], *line[after : after + 1]) if _may_pair(own, each)]
    return min(twins, key=lambda twin: (abs(twin.at - own.at), twin.key), default=None)


def _may_pair(one: Account, other: Account) -> bool:
    live, logged = (one, other) if one.source == "proxy" else (other, one)
    return (
        live.source != logged.source
        and live.machine != logged.machine
        and live.agent in ("", logged.agent)
        and -LOGGED_EARLY_MS <= logged.at - live.at <= LOGGED_LATE_MS
    )
