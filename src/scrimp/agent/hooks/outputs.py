"""After a tool, under `lean`: shortens shell and MCP output before the model first reads it."""

import os
import re
from typing import Any

from scrimp.agent.hooks.event import Answer, Event
from scrimp.agent.hooks.wishes import wishes

#: A base URL that `scrimp run` gave. Its proxy shortens shell output, and accounts for the saving.
_PROXIED = r"/t/[0-9a-f]{32}/"


def handle(event: Event) -> Answer | None:
    if not wishes().shorten:
        return None
    whole = event.fields.get("tool_response")
    if event.text("tool_name").startswith("mcp__"):
        short = _of_mcp(event, whole)
    else:
        short = _of_shell(event, whole)
    return None if short == whole else Answer(result=short)


def _of_shell(event: Event, whole: Any) -> object:
    # Of a saved output the hook has only the start, and the model gets a short preview anyway.
    if not isinstance(whole, dict) or whole.get("persistedOutputPath") or whole.get("isImage"):
        return whole
    if re.search(_PROXIED, os.environ.get("ANTHROPIC_BASE_URL", "")):
        return whole
    return whole | {
        name: _cut(event, whole[name]) for name in ("stdout", "stderr") if name in whole
    }


def _of_mcp(event: Event, whole: Any) -> object:
    if isinstance(whole, list):
        return [_of_mcp(event, block) for block in whole]
    if isinstance(whole, dict) and whole.get("type") == "text":
        return whole | {"text": _cut(event, whole.get("text"))}
    return _cut(event, whole)


def _cut(event: Event, text: object) -> object:
    """Raises if the receipt cannot be saved, and then nothing is cut."""
    if not isinstance(text, str) or len(text) <= 200:
        return text

    import json

    from scrimp.config.settings import load_settings
    from scrimp.planner.cuts import cut_alone
    from scrimp.shrink.redaction import Redactor
    from scrimp.system.receipts import new_id, save_receipt
    from scrimp.wire.items import call_of

    arguments = json.dumps(event.table("tool_input")).encode()
    call, copy = call_of(event.text("tool_use_id"), event.text("tool_name"), arguments), new_id()
    short, transforms = cut_alone(call, text, copy)
    if short != text:
        redact = Redactor(load_settings().redact).data
        whole, shown = (redact(each.encode(errors="replace")) for each in (text, short))
        save_receipt(copy, whole, "hook", transforms, shown)
    return short
