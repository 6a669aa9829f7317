"""What a hook must look up for the guard: secrets in new text, and spend in the ledger."""

from collections.abc import Callable
from typing import Any

from scrimp.config.guard import Limits
from scrimp.config.settings import Settings, load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.times import now_ms
from scrimp.core.tokens import estimate
from scrimp.core.turn import Payer
from scrimp.guard.excerpts import attached, to_read
from scrimp.guard.rules import Situation, needs_ledger
from scrimp.system.faults import note_fault

_WAIT_S = 0.2


def inquire(
    limits: Limits,
    event: dict[str, Any],
    situation: Situation,
    scans: bool,
    catch_up: Callable[[], None],
) -> Situation:
    settings = load_settings()
    if scans:
        situation = situation._replace(secrets=_secrets(settings, event))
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


def _secrets(settings: Settings, event: dict[str, Any]) -> list[str]:
    """In the prompt, or in files about to be read. A call's own arguments came from the provider.

    Gemini CLI has put a prompt's attachments in its text, and Codex attaches none.
    """
    prompt, read = str(event.get("prompt", "")).encode(errors="replace"), to_read(event)
    if not (prompt or read):
        return []

    from scrimp.shrink.redaction import Redactor

    redactor = Redactor(settings.redact)
    excerpts = [read] if read else attached(event) if _agent(event) == "claude" else []
    in_files = [kind for each in excerpts for kind in each.secrets(redactor)]
    return list(dict.fromkeys(redactor.kinds(prompt) + in_files))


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
