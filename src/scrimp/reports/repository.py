"""A repository's bill of materials and audit, priced by its last month in the ledger."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from scrimp.audit.bill import Context, Server, Use, changes, contexts
from scrimp.audit.catalogue import catalogue, chosen
from scrimp.audit.git import fork_point
from scrimp.audit.records import Audit, Bill, Change, Finding, Item
from scrimp.audit.trees import Commit, Home, Tree
from scrimp.config.settings import Settings
from scrimp.core.subjects import plain_name
from scrimp.ledger import audits, queries
from scrimp.ledger.calendar import Calendar
from scrimp.ledger.database import Ledger
from scrimp.pricing.rates import PICO_PER_USD, Rates
from scrimp.shrink.redaction import Redactor
from scrimp.system.repository import find_root, projects_in

_TYPED = "name", "path", "reason", "imported_by", "globs", "message"


class Repository:
    """Agents are taken to start in `path`. With `user`, the home folder's files count too."""

    def __init__(
        self,
        db: Ledger,
        calendar: Calendar,
        now: int,
        settings: Settings,
        path: Path,
        agents: Sequence[str] | None = None,
        user: bool = False,
    ) -> None:
        self._db, self._now, self._settings, self._named = db, now, settings, agents
        self._redactor = Redactor(settings.redact)
        self._clean = cache(self._redactor.text)
        self._tree = tree = Tree(find_root(path))
        self._working = "/".join(Path(os.path.realpath(path)).relative_to(tree.root).parts)
        self._uses = _uses(db, calendar, now, tree.root)
        self._known = catalogue(tree, settings.agents.get("adapters", ()))
        self._contexts = self._load([Home(Path.home()), tree] if user else [tree])

    def bill(self, ref: str | None = None) -> Bill:
        bill = Bill(working_folder=self._working or ".", agents=[c.bill() for c in self._contexts])
        if ref is not None:
            root = self._tree.root
            before = [each.bill() for each in self._load([Commit(root, fork_point(root, ref))])]
            bill.changes = list(map(self._redacted, changes(before, bill.agents, self._tree)))
        for agent in bill.agents:
            agent.items = list(map(self._redacted, agent.items))
        return bill

    def audit(self) -> Audit:
        from scrimp.audit.checks import check, ranked

        found = check(self._contexts, self._tree, self._redactor)
        if self._uses and not self._named:
            self._remember(found)
        bills = (context.bill() for context in self._contexts)
        always = {each.id: each.always_tokens for each in bills}
        return Audit(always_tokens=always, findings=list(map(self._redacted, ranked(found))))

    def _redacted[R: (Item, Change, Finding)](self, record: R) -> R:
        """A name, a glob or an import's path is whatever someone typed, and so may hold a key."""
        texts = {
            field: self._clean(value) if isinstance(value, str) else list(map(self._clean, value))
            for field in _TYPED
            if (value := getattr(record, field, None))
        }
        return replace(record, **texts)

    def _load(self, trees: list[Tree]) -> list[Context]:
        adapters = chosen(self._known, trees[-1], self._named, self._uses)
        return contexts(adapters, trees, self._working, self._uses)

    def _remember(self, found: list[Finding]) -> None:
        """Unused servers and large files are left out, as each has advice of its own."""
        from scrimp.reports.advice.rules import LARGE_TOKENS

        items = (each.item for context in self._contexts for each in context.loader.loaded)
        advised = {
            item.path
            for item in items
            if item.kind == "mcp" or (item.always_tokens or 0) >= LARGE_TOKENS
        }
        waste = []
        for each in found:
            if each.monthly_usd and not each.suppressed and each.path not in advised:
                with suppress(OSError):
                    modified = (self._tree.root / each.path).stat().st_mtime_ns
                    cost = round(each.monthly_usd * PICO_PER_USD)
                    waste.append(audits.Waste(each.agents[0], each.path, modified, cost))
        audits.keep(self._db, audits.Audited(str(self._tree.root), self._now, waste))


def _uses(db: Ledger, calendar: Calendar, now: int, root: Path) -> dict[str, Use]:
    projects = projects_in(root, queries.values_of(db, "project"))
    if not projects:
        return {}
    from scrimp.ledger.habits import latest_rates
    from scrimp.reports.advice import DAYS

    span = calendar.last_days(DAYS, now)
    groups = queries.spend(db, ("agent", "session", "model"), [span], {"project": projects})
    rates, uses = latest_rates(db), dict[str, Use]()
    for group in sorted(groups, key=lambda group: group.spend.requests):
        agent, _, model = group.key
        use = uses.setdefault(agent, Use(rent=0))
        use.model, use.requests = model, use.requests + group.spend.requests
        rent = _rent(group.spend, rates.get(model)) if group.spend.tokens else 0
        use.rent = None if rent is None or use.rent is None else use.rent + rent
    _add_tools(db, span, list(dict.fromkeys((g.key[0], g.key[1]) for g in groups)), uses)
    return uses


def _rent(spend: queries.Spend, rates: Rates | None) -> int | None:
    """What a token at the start of one conversation cost: written once, and then read."""
    if not rates or rates.input is None:
        return None
    first = (rates.cache_write if spend.cache_write else None) or rates.input
    later = rates.cache_read if spend.cache_read and rates.cache_read is not None else first
    return first + max(spend.requests - 1, 0) * later


def _add_tools(
    db: Ledger, span: queries.Span, sessions: list[tuple[str, str]], uses: dict[str, Use]
) -> None:
    from scrimp.reports.advice.rules import Recent
    from scrimp.reports.layers.analysis import conversations

    found = sorted(conversations(db, sessions, span), key=lambda each: each.last_at)
    for agent, use in uses.items():
        own = [conversation for conversation in found if conversation.agent == agent]
        for conversation in own:
            parts = conversation.analysis.parts
            use.starts += [conversation.first_at] * any(part.layer == "user" for part in parts)
            for part in parts:
                if kind := {"mcp": "mcp", "skills": "skill"}.get(part.layer):
                    use.called.add((kind, plain_name(part.name)))
        for name, seen in Recent(agent, own, own).still_loaded("tool_definitions").items():
            if name != "built-in":
                latest = [part for each, part in seen if each is seen[-1][0] and not part.role]
                tokens = round(sum(part.added / max(part.calls, 1) for part in latest))
                use.servers[plain_name(name)] = Server(
                    tokens, int(sum(part.cost for _, part in seen))
                )
