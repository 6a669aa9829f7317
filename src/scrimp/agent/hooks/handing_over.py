"""Before a compaction, saves a handoff. At the next start, offers it."""

from pathlib import Path

from scrimp.agent.hooks.event import Answer, Event
from scrimp.core.formats import short_duration
from scrimp.core.times import DAY_MS, now_ms
from scrimp.system.repository import STATE, find_root, is_git_top

_OFFERED_FOR_MS = 7 * DAY_MS


def handle(event: Event) -> Answer | None:
    root = find_root(Path(event.text("cwd")))
    has_state = (root / STATE).exists()
    if not (has_state or (event.moment == "compact" and is_git_top(root))):
        return None

    from scrimp.config.settings import load_settings

    if not load_settings().auto_handoff:
        return None
    if event.moment == "start":
        return _offer(event, root)
    _save(event, root)
    return None


def _save(event: Event, root: Path) -> None:
    from scrimp.agent.hooks.conversation import open_conversation
    from scrimp.config.settings import load_settings
    from scrimp.handoff.present import read_present
    from scrimp.handoff.snapshot import read_conversation, save_handoff

    present = read_present(root)
    with open_conversation(event, load_settings()) as (db, session):
        conversation = read_conversation(db, session, root, present.handoff)
    if session is not None:
        save_handoff(present, conversation, "hook")


def _offer(event: Event, root: Path) -> Answer | None:
    """To the compacted conversation itself, and to the first new one. It costs one sentence."""
    from scrimp.handoff import store
    from scrimp.handoff.records import Handoff
    from scrimp.ledger.artifacts import claim_offer

    if event.text("source") in ("resume", "fork") or not (saved := store.trusted(root, Handoff)):
        return None
    age = now_ms() - saved.at
    own = saved.conversation.session == event.text("session_id")
    if age > _OFFERED_FOR_MS or not (
        own if event.text("source") == "compact" else claim_offer(saved.hash)
    ):
        return None
    found = f"scrimp: a handoff was saved here {short_duration(age)} ago."
    return Answer(
        to_user=f"{found} Ask the agent to resume from it, or run `scrimp resume`.",
        to_model=f"{found} If asked to carry on that work, run `scrimp resume --emit prompt`.",
    )
