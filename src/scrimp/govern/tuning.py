"""Proposes settings, and changes or restores one when the user says so."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from scrimp.config.settings import Settings
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import money, plural, share
from scrimp.govern import comparison
from scrimp.imports.merging import SettingsFile
from scrimp.ledger import journal
from scrimp.ledger.database import Ledger, transaction
from scrimp.ledger.replays import Outcome
from scrimp.reports.replay.sample import Extent
from scrimp.reports.replay.view import CAVEAT, WORTH_TRYING

Value = str | bool


class Proposal(Struct):
    setting: str
    current: Value
    value: Value
    evidence: str

    @property
    def name(self) -> str:
        return f"{self.setting}={shown(self.value)}"


class Change(Struct):
    setting: str
    before: Any  # as the file has it, which may be 0 for false; None when it is not set
    after: Any
    evidence: str = ""
    undoes: int | None = None


def shown(value: Value | None) -> str:
    return "default" if value is None else str(value).lower()


def lean_needed(settings: Settings) -> Extent:
    """Playing `lean` takes most of a replay's time, and it is proposed only from `safe`."""
    return "sample" if settings.profile == "safe" else "none"


def proposals(
    settings: Settings, replayed: Outcome, finished: Sequence[comparison.Comparison]
) -> list[Proposal]:
    """At most one for each setting."""
    found = [*_profiles(settings, replayed, finished)][:1]
    caching = settings.profile != "observe"
    if caching and not settings.keep_warm and _matters(replayed.keep_warm, replayed):
        found.append(Proposal("keep_warm", False, True, _estimate(replayed.keep_warm, replayed)))
    if caching and settings.keep_warm and _matters(-replayed.keep_warm, replayed):
        found.append(Proposal("keep_warm", True, False, _estimate(-replayed.keep_warm, replayed)))
    return found


def apply(db: Ledger, proposal: Proposal) -> int:
    """Returns the change's number."""
    with transaction(db):
        file, setting = SettingsFile(with_keys=False), proposal.setting
        return _make(
            db, file, Change(setting, file.get(setting), proposal.value, proposal.evidence)
        )


def roll_back(db: Ledger, number: int | None) -> Change:
    """Without a number, the latest that still stands."""
    with transaction(db):
        made = changes(db)
        undone = {change.undoes for change in made.values()}
        standing = [n for n, change in made.items() if not change.undoes and n not in undone]
        if (number := max(standing, default=0) if number is None else number) not in standing:
            raise ScrimpError("There is no such change to roll back. See `scrimp tune history`.")
        file, change = SettingsFile(with_keys=False), made[number]
        if file.get(change.setting) != change.after:
            raise ScrimpError(
                f"`{change.setting}` has been changed since, and was left as it is."
                f" Edit {file.path} yourself."
            )
        _make(db, file, undo := Change(change.setting, change.after, change.before, undoes=number))
    return undo


def changes(db: Ledger) -> dict[int, Change]:
    """By the number of each one's entry in the journal."""
    return {e.number: msgspec.convert(e.data, Change) for e in journal.entries(db, "change")}


def _make(db: Ledger, file: SettingsFile, change: Change) -> int:
    number = journal.append(db, "change", change)
    file.put(change.setting, change.after)
    file.save()
    return number


def _profiles(
    settings: Settings, replayed: Outcome, finished: Sequence[comparison.Comparison]
) -> Iterator[Proposal]:
    """The best founded first. Real bills of a pair of profiles overrule a replay of it."""
    current, tried = settings.profile, {settings.profile}
    for each in reversed(finished):
        pair = set(each.experiment.profiles)
        if each.enough and current in pair and not pair <= tried:
            tried |= pair
            if each.cheaper and each.cheaper != current:
                size = plural(sum(each.conversations), "conversation")
                evidence = f"Experiment {each.experiment.id}, {size}: {each.verdict}"
                yield Proposal("profile", current, each.cheaper, f"{evidence} {comparison.CAVEAT}")
    if current == "observe" and "safe" not in tried and _matters(replayed.safe, replayed):
        yield Proposal("profile", current, "safe", _estimate(replayed.safe, replayed))
    gain = replayed.lean - replayed.safe
    if current == "safe" and "lean" not in tried and _matters(gain, replayed):
        evidence = f"{_estimate(gain, replayed)} `scrimp experiment start` tests it on real bills."
        yield Proposal("profile", current, "lean", evidence)


def _matters(saving: int, replayed: Outcome) -> bool:
    return saving >= max(1, WORTH_TRYING * replayed.observe)


def _estimate(saving: int, replayed: Outcome) -> str:
    return (
        f"In a replay of {plural(replayed.requests, 'recent request')} it saves {money(saving)},"
        f" {share(saving, replayed.observe)} of the bill. {CAVEAT}"
    )
