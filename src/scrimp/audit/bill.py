"""The bill of materials: what each agent loads, joined to what the ledger knows of that agent."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from msgspec import Struct

from scrimp.audit.documents import Document
from scrimp.audit.loading import Loaded, Loader
from scrimp.audit.records import AgentBill, Change, Item
from scrimp.audit.trees import Tree
from scrimp.config.adapters import Adapter
from scrimp.core.subjects import plain_name
from scrimp.pricing.rates import usd


class Server(Struct):
    tokens: int  # of its definitions, in a request
    cost: int  # picodollars that they cost here


class Use(Struct):
    """One agent's last month in this repository."""

    model: str = ""
    requests: int = 0
    starts: list[int] = []  # of the conversations whose tool calls are known
    rent: int | None = None  # picodollars that one token in every request cost, if all are priced
    servers: dict[str, Server] = {}  # those still loaded, by `plain_name`
    called: set[tuple[str, str]] = set()  # the kind and plain name of each server and skill

    def dollars(self, tokens: int) -> float | None:
        return None if self.rent is None else usd(tokens * self.rent)


class Context(Struct):
    """What one agent loads."""

    loader: Loader
    use: Use

    def bill(self) -> AgentBill:
        adapter, items = self.loader.adapter, [each.item for each in self.loader.loaded]
        always = sum(item.always_tokens or 0 for item in items)
        return AgentBill(
            id=adapter.id,
            title=adapter.title or adapter.id,
            source=adapter.source,
            date=adapter.date,
            always_tokens=always,
            requests=self.use.requests or None,
            monthly_usd=self.use.dollars(always),
            items=items,
        )


def contexts(
    adapters: Sequence[Adapter], trees: Sequence[Tree], working: str, uses: Mapping[str, Use]
) -> list[Context]:
    """The repository is the last of the trees. Agents that load nothing are left out."""

    @cache
    def read(tree: Tree, path: str) -> Document | None:
        content = tree.read(path)
        return None if content is None else Document(path, content)

    found = []
    for adapter in adapters:
        use = uses.get(adapter.id, Use())
        loader = Loader(adapter, use.model or adapter.id, working, read)
        for tree in trees:
            loader.load(tree)
        _size_servers(loader.loaded, use, trees[-1])
        found += [Context(loader, use)] if loader.loaded else []
    return found


def _size_servers(loaded: list[Loaded], use: Use, tree: Tree) -> None:
    declared = {plain_name(each.item.name): each.item for each in loaded if each.item.kind == "mcp"}
    for name, server in use.servers.items():
        if (item := declared.get(name)) is None:
            reason = "seen in requests, and set up elsewhere"
            item = Item(
                kind="mcp", name=name, path="", origin="ledger", loading="always", reason=reason
            )
            loaded.append(Loaded(item, tree))
        if item.loading != "never":
            item.tokens = item.always_tokens = server.tokens
            item.evidence = "estimated"


def changes(before: list[AgentBill], after: list[AgentBill], tree: Tree) -> Iterator[Change]:
    """A file that git ignores is no part of a branch."""
    old, new = _by_key(before), _by_key(after)
    kept_out = cache(tree.kept_out_of_git)  # It runs git, and many agents load one file.
    for key in old | new:
        was, now = old.get(key, []), new.get(key, [])
        agent, item = key[0], (now or was)[0]
        if _state(was) != _state(now) and (was or not kept_out(item.path)):
            yield Change(
                agent=agent,
                change="changed" if was and now else "added" if now else "removed",
                kind=item.kind,
                name=item.name,
                path=item.path,
                tokens=_growth(was, now, "tokens"),
                always_tokens=_growth(was, now, "always_tokens"),
            )


def _by_key(bills: list[AgentBill]) -> dict[tuple[str, ...], list[Item]]:
    items: dict[tuple[str, ...], list[Item]] = {}
    for bill in bills:
        for item in bill.items:
            if item.origin in ("repository", "outside"):
                items.setdefault((bill.id, item.kind, item.name, item.path), []).append(item)
    return items


def _state(items: list[Item]) -> list[object]:
    """A server's hash is that of the whole file that declares it."""
    return [(item.kind == "mcp" or item.sha256, item.loading, item.cut_bytes) for item in items]


def _growth(was: list[Item], now: list[Item], field: str) -> int | None:
    before, after = ([getattr(item, field) for item in items] for items in (was, now))
    return None if None in before + after else sum(after) - sum(before)
