"""The changes that would have saved most lately. The rules are in `rules`."""

from pathlib import Path

from scrimp.core.sums import added
from scrimp.ledger import audits, queries, replays, savings
from scrimp.ledger.calendar import Calendar
from scrimp.ledger.database import Ledger
from scrimp.ledger.queries import Filter
from scrimp.ledger.replays import Outcome
from scrimp.pricing.rates import PICO_PER_USD, usd
from scrimp.reports.advice.rules import RULES, Advice, Recent
from scrimp.reports.layers.analysis import Conversation, conversations
from scrimp.reports.records import Record

__all__ = ["DAYS", "Advice", "advice", "advice_record"]

DAYS = 30
LEAST_SAVING = PICO_PER_USD // 20
_COUNTED = {"provider-reported", "agent-reported"}  # Only these tell how the cache was used.


def advice(
    db: Ledger, calendar: Calendar, now: int, only: Filter | None = None, workers: int = 1
) -> list[Advice]:
    """The largest saving first. No two claim the same dollar, so they can be added up."""
    span, only = calendar.last_days(DAYS, now), only or {}
    groups = queries.spend(db, ("agent", "session"), [span], only)
    chosen = {group.key for group in groups if not _COUNTED.isdisjoint(group.mix.evidence)}
    agents = sorted({agent for agent, _ in chosen})
    if only.keys() - {"agent"}:
        groups = queries.spend(db, ("agent", "session"), [span], {"agent": agents})
    sessions = [(group.key[0], group.key[1]) for group in groups]
    everything = conversations(db, sessions, span, workers=workers)
    everything.sort(key=lambda conversation: conversation.last_at)
    found: list[Advice] = []
    replayed, audited = replays.kept(db, span, only), list(audits.kept(db, span[0]))
    for agent in agents:
        own = [conversation for conversation in everything if conversation.agent == agent]
        about = [c for c in own if (agent, c.session) in chosen]
        projects = [Path(project) for project in {c.project for c in about}] if audited else []
        here = [a for a in audited if any(project.is_relative_to(a.root) for project in projects)]
        recent = Recent(agent, about, own, _worth_acting_on(db, about, replayed), here)
        found += [each for rule in RULES for each in rule(recent) if each.saving >= LEAST_SAVING]
    return sorted(found, key=lambda each: each.saving, reverse=True)


def _worth_acting_on(
    db: Ledger, about: list[Conversation], replayed: dict[tuple[str, str], Outcome]
) -> Outcome:
    """Nothing, if the proxy is in use by now, or the agent's own setting would do as well.

    Nor if the rules that it would replace find more in the conversations that it did not play.
    """
    each = [replayed.get((c.agent, c.session)) for c in about]
    found = added(Outcome, filter(None, each))
    unplayed = [c.analysis.levers for c, outcome in zip(about, each, strict=True) if not outcome]
    missed = sum(levers.long_cache + levers.caching for levers in unplayed)
    if found.safe < max(LEAST_SAVING, missed) or found.setting_suffices:
        return Outcome()
    latest: Filter = {"agent": [about[-1].agent], "session": [about[-1].session]}
    return Outcome() if savings.total(db, only=latest).active else found


def advice_record(each: Advice) -> Record:
    return {
        "rule": each.rule,
        "agent": each.agent,
        "title": each.title,
        "saving_usd": usd(each.saving),
        "evidence": "estimated",
        "reason": each.reason,
        "command": each.command,
    }
