"""Arranges parts as a tree, in which dollars and whole cents add up at every level."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from scrimp.core.formats import plural
from scrimp.pricing.rates import PICO_PER_USD
from scrimp.reports.layers.records import CAUSES, TITLES, Part

CENT = PICO_PER_USD // 100
RETURNED, OWN_WORK, REST = "returned", "own work", "…"
_OF_TOOLS = frozenset(("skills", "mcp", "subagents", "files", "shell", "web", "other_tools"))


class Node(Struct, gc=False):
    name: str  # a layer's id, or a server, tool, file, command family, subagent type or cause
    title: str
    calls: int
    added_tokens: int  # counted once each
    carried_tokens: int  # counted on every later request that held them
    cost_usd: float | None
    cents: int | None  # rounded so that siblings add up to their parent
    share_percent: float | None  # of the whole bill
    children: list[Node]  # costliest first; one named "…" stands for those past the limit
    unpriced: bool = False  # the cost leaves out requests with no known price


#: A part, and the names that lead to it.
_Placed = tuple[tuple[str, ...], Part]


def layer_tree(parts: Iterable[Part], bill: int, limit: int | None) -> list[Node]:
    placed = [(_path(part), part) for part in parts]
    return _Grower(bill, limit).nodes(placed, (), whole_cents(bill))


def dollars(picodollars: float) -> float:
    return round(picodollars) / PICO_PER_USD


def known_dollars(picodollars: float, unpriced: bool) -> float | None:
    """A sum of nothing but unpriced requests is unknown, and not free."""
    return dollars(picodollars) or (None if unpriced else 0.0)


def known_figures(
    picodollars: float, cents: int, share: float | None, unpriced: bool
) -> tuple[float | None, int | None, float | None]:
    known = known_dollars(picodollars, unpriced)
    return (None, None, None) if known is None else (known, cents, share)


def whole_cents(picodollars: float) -> int:
    return int((picodollars + CENT // 2) // CENT)


def apportion(costs: Sequence[float], cents: int) -> list[int]:
    """Whole cents for each cost, which add up to `cents`. The largest remainders round up."""
    shares = [int(max(cost, 0) // CENT) for cost in costs]
    order = sorted(range(len(costs)), key=lambda n: shares[n] * CENT - costs[n])
    for n in order[: max(0, cents - sum(shares))]:
        shares[n] += 1
    return shares


def _path(part: Part) -> tuple[str, ...]:
    place = (part.layer, part.name, part.detail)
    if part.role:
        return ("subagents", part.role, OWN_WORK, *place)
    return (*place[:2], RETURNED) if part.layer == "subagents" else place


def _within(above: tuple[str, ...]) -> tuple[str, ...]:
    """The path from the nearest list of layers: the top, or a subagent's own work."""
    return above[3:] if above[:3:2] == ("subagents", OWN_WORK) else above


def _title(name: str, above: tuple[str, ...]) -> str:
    if not (within := _within(above)):
        return "Its brief" if above and name == "user" else TITLES[name]
    return CAUSES[name] if within == ("cache_rebuilds",) else name or "(other)"


class _Grower:
    def __init__(self, bill: int, limit: int | None) -> None:
        self._bill, self._limit = bill, limit

    def nodes(self, placed: list[_Placed], above: tuple[str, ...], cents: int) -> list[Node]:
        depth, groups = len(above), dict[str, list[_Placed]]()
        for each in placed:
            groups.setdefault(each[0][depth] if depth < len(each[0]) else "", []).append(each)
        if groups.keys() <= {""}:
            return []
        ranked = [(sum([p.cost for _, p in group]), name, group) for name, group in groups.items()]
        ranked.sort(key=lambda row: (-row[0], -sum([p.added + p.carried for _, p in row[2]])))
        rest = ranked[self._limit :] if self._limit and _within(above) else []
        if len(rest) > 1:
            pooled = [each for row in rest for each in row[2]]
            ranked[self._limit :] = [(sum([row[0] for row in rest]), REST, pooled)]

        nodes = []
        shares = apportion([row[0] for row in ranked], cents)
        for (cost, name, group), share in zip(ranked, shares, strict=True):
            node = self._node(name, group, cost, share, depth)
            if len(rest) > 1 and group is pooled:
                node.title = plural(len(rest), "other")
            else:
                node.title = _title(name, above)
                node.children = self.nodes(group, (*above, name), share)
            nodes.append(node)
        return nodes

    def _node(self, name: str, group: list[_Placed], cost: float, cents: int, depth: int) -> Node:
        # A subagent is called once, however many tools its own work calls.
        if depth < 2:
            calls = sum([part.calls for _, part in group if not part.role])
        else:
            of_tools = (depth, name) == (2, OWN_WORK)
            calls = sum([p.calls for _, p in group if not of_tools or p.layer in _OF_TOOLS])
        added, carried = sum([p.added for _, p in group]), sum([p.carried for _, p in group])
        share = round(100 * cost / self._bill, 1) if self._bill else None
        unpriced = any(p.unpriced for _, p in group)
        money = known_figures(cost, cents, share, unpriced)
        return Node(name, "", calls, round(added), round(carried), *money, [], unpriced)
