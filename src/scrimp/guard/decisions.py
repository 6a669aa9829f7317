"""Turns the rules' verdicts into decisions: overrides are applied here, and notices left."""

from collections.abc import Iterable
from typing import Literal, get_args

from scrimp.core.errors import ScrimpError
from scrimp.core.times import now_ms
from scrimp.guard import store
from scrimp.guard.notices import Notice, notices, post
from scrimp.guard.rules import Situation, Verdict
from scrimp.system import inbox

Door = Literal["hook", "proxy"]

OVERRIDE_S = 3600

_WAYS_OUT = {
    "secret": "Take it out of the conversation",
    "loop": "Try something else",
    "size": "Compact the conversation",
}


def decide(door: Door, situation: Situation, found: Iterable[Verdict]) -> list[Verdict]:
    """Every decision of the guard is made here. Returns what stands: one block, or warnings."""
    found = list(found)
    held = [v for v in found if v.block and not _is_allowed(door, v, situation)]
    decided = held[:1] or [verdict._replace(block=False) for verdict in found]
    try:
        for verdict in decided:
            post(notice := Notice(now_ms(), door, situation.session, *verdict))
            if not verdict.block and situation.purpose == "":
                _use_override(door, verdict, situation)
            inbox.leave("guard", notice._asdict())
    except OSError as error:
        from scrimp.system.faults import note_fault

        note_fault("keeping the guard's notices", error)
    return [_explained(held[0])] if held else decided


def allow(id: str) -> Notice:
    """Lifts one block for one prompt, with the tool calls that follow from it."""
    block = next((n for n in notices(max_age_s=store.KEPT_S) if n.id == id and n.block), None)
    if block is None:
        raise ScrimpError(f"Nothing is blocked with the id {id!r}. `scrimp guard` lists blocks.")
    try:
        for door in get_args(Door):  # A prompt may have to pass both.
            store.write("allowed", f"{id}-{door}", (False, block.session), OVERRIDE_S)
        inbox.leave("override", block._asdict())
    except OSError as error:
        raise ScrimpError(f"Cannot write {error.filename}: {error.strerror}.") from None
    return block


def _is_allowed(door: Door, verdict: Verdict, situation: Situation) -> bool:
    """A day's block is every conversation's, and its override is the first's to prompt with it."""
    if not (state := store.read("allowed", name := f"{verdict.id}-{door}", OVERRIDE_S)):
        return False
    used, session = state
    own: bool = session == situation.session or not situation.named
    if not used:
        return own or situation.prompt or bool(situation.purpose)
    # Another secret is another matter, even within the same prompt.
    if own and (situation.prompt or verdict.rule == "secret"):
        store.remove("allowed", name)
        return False
    return own


def _use_override(door: Door, verdict: Verdict, situation: Situation) -> None:
    state = store.read("allowed", name := f"{verdict.id}-{door}", OVERRIDE_S)
    if state and not state[0]:
        store.write("allowed", name, (True, situation.session), OVERRIDE_S)


def _explained(verdict: Verdict) -> Verdict:
    way_out = _WAYS_OUT.get(verdict.rule, "Raise the limit under [guard] in the settings")
    return verdict._replace(
        message=f"Blocked by the guard. {verdict.message} {way_out}, or the user can allow it"
        f" once with: scrimp guard allow {verdict.id}"
    )
