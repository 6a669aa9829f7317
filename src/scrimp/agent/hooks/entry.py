"""`scrimp hook AGENT [--from SOURCE]`: an event on standard input, and an answer on the output."""

import json
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from scrimp.agent.hooks.claims import is_ours
from scrimp.agent.hooks.dialects import DIALECTS, Moment
from scrimp.agent.hooks.event import Answer, Event

#: Each is a module beside this one, with `handle(event) -> Answer | None`. They run in this order,
#: until one refuses. Those of a tool must import nothing heavy until they have something to do.
HANDLERS: dict[Moment, tuple[str, ...]] = {
    "start": ("expiry", "handing_over"),
    "prompt": ("guarding", "expiry"),
    "before_tool": ("guarding", "reads"),
    "after_tool": ("outputs",),
    "compact": ("handing_over",),
    "stop": ("summary", "pushing"),
}

MAX_INPUT_BYTES = 20_000_000


def run(words: list[str]) -> NoReturn:
    """Always succeeds, since an agent takes some failures as a refusal."""
    if sys.stdin is None or sys.stdin.isatty() or {"-h", "--help"} & set(words):
        print("An agent runs this, with an event on standard input. See `scrimp hooks --help`.")
        sys.exit(0)
    try:
        if output := _respond(words, sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)):
            print(json.dumps(output), flush=True)
    except Exception as error:
        _survive("reading a hook's event", error)
    os._exit(0)


def _respond(words: list[str], given: bytes) -> dict[str, Any]:
    if not words or words[0] not in DIALECTS:
        raise ValueError(f"`scrimp hook` takes one of {', '.join(DIALECTS)}")
    if len(given) > MAX_INPUT_BYTES:
        raise ValueError("the event is over the limit of 20 MB")
    agent, fields = DIALECTS[words[0]], json.loads(given.decode("utf-8-sig", "replace"))
    moment = agent.events.get(fields["hook_event_name"])
    if moment is None or (words[1:2] == ["--from"] and not is_ours(given, words[-1])):
        return {}
    event, answers = Event(agent, moment, fields), []
    for name in HANDLERS[moment]:
        try:
            answer: Answer | None = import_module(f"scrimp.agent.hooks.{name}").handle(event)
        except Exception as error:
            _survive(f"the {fields['hook_event_name']} hook ({name})", error)
            continue
        if answer and answer.refusal:
            return _refusal(event, answer)
        answers += [answer] if answer else []
    return _advice(event, answers)


def _refusal(event: Event, answer: Answer) -> dict[str, Any]:
    reason, source = answer.refusal, event.agent.source
    if event.moment != "before_tool":
        return {"decision": "block", "reason": reason}
    output: dict[str, Any] = {"decision": "deny", "reason": reason}
    if source != "gemini":
        output = _specific(event, permissionDecision="deny", permissionDecisionReason=reason)
    if answer.ends_turn and source != "codex":  # It would take the whole answer as faulty.
        output |= {"continue": False, "stopReason": reason}
    return output


def _advice(event: Event, answers: list[Answer]) -> dict[str, Any]:
    results = [a.result for a in answers if a.result is not None]
    specific = {"updatedToolOutput": results[-1]} if results else {}
    if to_model := "\n".join(a.to_model for a in answers if a.to_model):
        specific["additionalContext"] = to_model
    output = _specific(event, **specific) if specific else {}
    if to_user := "\n".join(a.to_user for a in answers if a.to_user):
        output["systemMessage"] = to_user
    return output


def _specific(event: Event, **fields: object) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": event.text("hook_event_name"), **fields}}


def _survive(where: str, error: Exception) -> None:
    with suppress(Exception):
        from scrimp.system.faults import note_fault

        note_fault(where, error)
