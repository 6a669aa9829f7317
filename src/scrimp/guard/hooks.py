"""The guard as a hook applies it. With nothing to look into, it needs no msgspec, SQLite or RE2."""

import json
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from scrimp.core.errors import ScrimpError
from scrimp.guard import store
from scrimp.guard.rules import Situation, Verdict, digest, needs_ledger, verdicts

if TYPE_CHECKING:
    from scrimp.config.guard import Limits
    from scrimp.config.settings import Settings


_PROMPTS, _CALLS = ("UserPromptSubmit", "BeforeAgent"), ("PreToolUse", "BeforeTool")
_COMPACTING = (["/compact"], ["/compress"])


def judge(event: dict[str, Any], catch_up: Callable[[], None] = lambda: None) -> Verdict | None:
    """Takes a hook's input. A warning is given once a prompt, and a fault gives None.

    Settings that cannot be read raise `ScrimpError` on a prompt, so that the user can be told.
    `catch_up` brings the ledger up to date, and is called only if a rule needs that.
    """
    name, limits = event.get("hook_event_name"), None
    try:
        if name not in _PROMPTS + _CALLS:
            return None
        return _judge(event, limits := _limits(), name in _PROMPTS, catch_up)
    except Exception as error:
        _survive(error)
        if limits is None and name in _PROMPTS and isinstance(error, ScrimpError):
            raise
        return None


def _judge(
    event: dict[str, Any], limits: Limits, is_prompt: bool, catch_up: Callable[[], None]
) -> Verdict | None:
    session = str(event.get("session_id", ""))
    thread = digest(session, event.get("agent_id"))
    last = {} if is_prompt else store.read("threads", thread, store.KEPT_S) or {}
    tool, prompt = str(event.get("tool_name", "")), str(event.get("prompt", ""))
    call = "" if is_prompt else digest(tool, json.dumps(event.get("tool_input"), sort_keys=True))
    repeats = 1 + (last["repeats"] if last.get("call") == call else 0)
    purpose = "compaction" if prompt.split(maxsplit=1)[:1] in _COMPACTING else ""
    situation = Situation(session, "", is_prompt, purpose, tool=tool, repeats=repeats)

    scans = limits.secret and (is_prompt or "secret" in limits.block)
    if scans or needs_ledger(limits) or limits.size_tokens:
        from scrimp.guard.inquiry import inquire

        situation = inquire(limits, event, situation, scans, catch_up)
    told = last.get("told", [])
    found = [v for v in verdicts(limits, situation) if v.block or v.id not in told]
    if found:
        from scrimp.guard.decisions import decide

        found = [v for v in decide("hook", situation, found) if v.block or v.id not in told]
    told += [verdict.id for verdict in found if not verdict.block]
    try:
        store.write(
            "threads", thread, {"call": call, "repeats": repeats, "told": told}, store.KEPT_S
        )
    except OSError as error:
        _survive(error)
    return found[0]._replace(message=" ".join(v.message for v in found)) if found else None


def _limits() -> Limits:
    def pick(settings: Settings) -> object:
        return {name: getattr(settings.guard, name) for name in settings.guard.__struct_fields__}

    return cast("Limits", SimpleNamespace(**store.of_settings("limits", pick)))


def _survive(error: Exception) -> None:
    from scrimp.system.faults import note_fault

    note_fault("guarding in a hook", error)
