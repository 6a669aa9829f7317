"""A replay summed by who pays and by project, and what it recommends."""

from msgspec import Struct

from scrimp.core.formats import percent
from scrimp.core.sums import added
from scrimp.ledger.replays import Outcome
from scrimp.pricing.rates import usd
from scrimp.reports.advice.rules import LONG_CACHE, RUN
from scrimp.reports.records import Record
from scrimp.reports.replay.run import Replayed

CAVEAT = "A replay is an estimate, and cannot measure whether tasks would still succeed."
WORTH_TRYING = 0.02  # of the bill


class Suggestion(Struct):
    command: str
    saving: int
    reason: str


class Replay(Struct):
    total: Outcome
    billing: dict[str, Outcome]  # an empty name is unknown, and was replayed as an API key
    projects: dict[str, Outcome]  # the costliest first


def replay_view(sessions: list[Replayed]) -> Replay:
    billing: dict[str, list[Outcome]] = {}
    projects: dict[str, list[Outcome]] = {}
    for each in sessions:
        billing.setdefault(each.billing, []).append(each.outcome)
        projects.setdefault(each.session.project, []).append(each.outcome)
    return Replay(added(Outcome, [s.outcome for s in sessions]), _sums(billing), _sums(projects))


def _sums(groups: dict[str, list[Outcome]]) -> dict[str, Outcome]:
    sums = [(name, added(Outcome, each)) for name, each in groups.items()]
    return dict(sorted(sums, key=lambda each: -each[1].observe))


def suggestions(total: Outcome) -> list[Suggestion]:
    """The simplest first. Each must beat those before it by enough to matter."""
    choices = [
        Suggestion(RUN, total.safe, "changes nothing that the model reads"),
        Suggestion("scrimp run --keep-warm", total.warm, "also pays for refreshes while you pause"),
        Suggestion("scrimp run --profile lean", total.lean, "shortens and clears tool results"),
    ]
    if total.setting_suffices:
        choices[0] = Suggestion(LONG_CACHE, total.setting, "does about as well, with no proxy")
    least = max(1, WORTH_TRYING * total.observe)
    first = choices[:1] if choices[0].saving >= least / 2 else []
    floor = least + (first[0].saving if first else 0)
    return first + [each for each in choices[1:] if each.saving >= floor]


def outcome_record(outcome: Outcome) -> Record:
    known = bool(outcome.observe or not outcome.unpriced)

    def option(saved: int) -> Record:
        return {
            "cost_usd": usd(outcome.observe - saved) if known else None,
            "saved_usd": usd(saved) if known else None,
            "saved_pct": percent(saved, outcome.observe),
        }

    return {
        "requests": outcome.requests,
        "unpriced_requests": outcome.unpriced,
        "profiles": {
            "observe": option(0),
            "safe": option(outcome.safe),
            "safe_keep_warm": option(outcome.warm),
            "lean": option(outcome.lean),
            "one_hour_setting": option(outcome.setting),
        },
        "levers_usd": {name: usd(saved) for name, saved in levers(outcome).items()},
        "refreshes": outcome.refreshes,
        "refresh_cost_usd": usd(outcome.refresh_cost),
        "repeats": outcome.repeats,
        "replayed_pct": percent(outcome.modelled, outcome.observe),
        "lean_covered_pct": percent(outcome.with_text, outcome.observe),
        "lean_scaled_pct": percent(outcome.scaled, outcome.observe),
        "reported_usd": usd(outcome.reported),
        "predicted_usd": usd(outcome.predicted),
    }


def levers(outcome: Outcome) -> dict[str, int]:
    return {
        "lifetime": outcome.lifetime,
        "markers": outcome.markers,
        "keep_warm": outcome.keep_warm,
        "cuts": outcome.cuts,
        "clearing": outcome.clearing,
        "repeats": -outcome.repeat_cost,
    }


def replay_record(found: Replay) -> Record:
    return {
        "evidence": "estimated",
        "note": CAVEAT,
        "totals": outcome_record(found.total),
        "billing": [{"billing": n or None, **outcome_record(o)} for n, o in found.billing.items()],
        "projects": [{"project": n, **outcome_record(o)} for n, o in found.projects.items()],
        "suggestions": [
            {"command": each.command, "saved_usd": usd(each.saving), "reason": each.reason}
            for each in suggestions(found.total)
        ],
    }
