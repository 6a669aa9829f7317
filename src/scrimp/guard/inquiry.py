"""What a hook must look up for the guard: secrets in new text, and spend in the ledger."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from scrimp.config.guard import Limits
from scrimp.config.settings import Settings, load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.times import now_ms
from scrimp.core.tokens import estimate
from scrimp.core.turn import Payer
from scrimp.guard.rules import Situation, needs_ledger
from scrimp.system.faults import note_fault

MAX_FILE_BYTES = 2_000_000  # Agents cut a longer read well before this.

_WAIT_S = 0.2


def inquire(
    limits: Limits,
    event: dict[str, Any],
    file: str,
    situation: Situation,
    scans: bool,
    catch_up: Callable[[], None],
) -> Situation:
    settings = load_settings()
    if scans and (text := _new_text(event, file)):
        from scrimp.shrink.redaction import Redactor

        situation = situation._replace(secrets=Redactor(settings.redact).kinds(text))
    if needs_ledger(limits) or limits.size_tokens:
        try:
            catch_up()
        except ScrimpError as error:  # A ledger that is being written can still be read.
            note_fault("reading logs for the guard", error)
        try:
            return _with_spend(settings, event, situation)
        except ScrimpError as error:  # The other rules still apply.
            note_fault("guarding in a hook", error)
    return situation


def _new_text(event: dict[str, Any], file: str) -> bytes:
    """The prompt, or a file about to be read. A call's own arguments came from the provider."""
    if not os.path.isfile(file):
        return str(event.get("prompt", "")).encode(errors="replace")
    with suppress(OSError), open(file, "rb") as opened:
        return opened.read(MAX_FILE_BYTES)
    return b""


def _with_spend(settings: Settings, event: dict[str, Any], situation: Situation) -> Situation:
    from scrimp.guard.standing import read_standing
    from scrimp.ledger import latest
    from scrimp.ledger.database import open_ledger

    now, name = now_ms(), situation.session
    with open_ledger(wait_s=_WAIT_S) as db:
        standing = read_standing(db, settings, now, [name])
        session = latest.find_session(db, name) if name else None
        last = next(iter(latest.main_requests(db, session, 1)), None) if session else None
    project = (last and last.thread.project) or str(event.get("cwd", ""))
    tokens = estimate(len(str(event.get("prompt", ""))), last.model if last else "")
    if last and not situation.prompt and not event.get("agent_id"):
        # At a prompt the last request may be from before a compaction, so only calls count it.
        tokens += last.usage.total
    return situation._replace(
        project=project,
        spent=standing.spent(name, project, now),
        quotas=standing.quotas(_agent(event), last.payer if last else Payer(), now),
        tokens=tokens,
    )


def _agent(event: dict[str, Any]) -> str:
    if event["hook_event_name"].startswith("Before"):
        return "gemini"
    return "codex" if "turn_id" in event else "claude"
