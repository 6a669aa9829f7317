"""The Anthropic Messages API."""

import re
from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec import Raw, Struct

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.turn import Entry, Payer, Purpose, Quota
from scrimp.wire.anthropic_content import Block, Calls, Content, add_entries, preamble
from scrimp.wire.anthropic_reply import AnthropicMeter
from scrimp.wire.api import Asked, Headers, Meter
from scrimp.wire.claude_text import add_prompt, asks_for_summary

_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
}
_WINDOW_MINUTES = {"5h": 300, "7d": 10_080}
_PURPOSES: dict[str, Purpose] = {"main": "", "subagent": "", "compaction": "compaction"}
_FOLDER = re.compile(rb'(?:Primary w|W)orking directory: ((?:[^"\\]|\\[^n])+)')
_ASKS_FOR_TITLE = re.compile(rb'\\?"title\\?"')


class _Metadata(Struct, gc=False):
    user_id: str | None = None


class _Thread(Struct, gc=False):
    previous_message_id: str | None = None


class _Request(Struct, gc=False):
    messages: list[Raw]
    model: str = ""
    system: Raw = Raw()
    tools: list[Raw] | None = None
    metadata: _Metadata | None = None
    output_config: Raw = Raw()
    thread: _Thread | None = None
    compaction: object = None


class _Identity(Struct, gc=False):
    session_id: str = ""
    account_uuid: str = ""


class _Item(Struct, gc=False):
    role: str = ""
    content: Content = None


_REQUEST = msgspec.json.Decoder(_Request)
_IDENTITY = msgspec.json.Decoder(_Identity)
_ITEM = msgspec.json.Decoder(_Item)
_TEXT = msgspec.json.Decoder(str)


class Anthropic:
    name = "anthropic"

    def ask(self, path: str, headers: Headers, body: bytes) -> Asked:
        request = decode(_REQUEST, body)
        identity = _identity((request.metadata and request.metadata.user_id) or "")
        session = headers.get("x-claude-code-session-id") or identity.session_id
        # Without the hint, Claude Code's side calls are the ones that offer the model no tools.
        side_call = session and not request.tools and not request.thread
        kind = headers.get("x-claude-code-request-class") or (
            "compaction"
            if session and asks_for_summary(request.messages)
            else ("side" if side_call else "main")
        )
        purpose = "compaction" if request.compaction else _PURPOSES.get(kind, "background")
        format_and_system = (
            (request.output_config, request.system) if purpose == "background" else ()
        )
        subagent = headers.get("x-claude-code-agent-id", "")
        role = "headless" if ", sdk-" in headers.get("user-agent", "") else ""
        return Asked(
            request.model,
            request.messages,
            request.system,
            request.tools or (),
            (request.thread and request.thread.previous_message_id) or "",
            session,
            subagent,
            _subagent_type(headers) if subagent else role,
            purpose=purpose,
            titling=any(_ASKS_FOR_TITLE.search(memoryview(part)) for part in format_and_system),
            account=identity.account_uuid,
        )

    def opening(self, asked: Asked) -> bytes:
        # The first message's marker moves on, and a list of one text then becomes a plain string.
        content = decode(_ITEM, asked.items[0]).content if asked.items else None
        if not isinstance(content, list):
            return (content or "").encode()
        texts = (b.text for b in content if isinstance(b, Block) and b.text)
        return "".join(decode(_TEXT, text) for text in texts).encode()

    def preamble(self, asked: Asked) -> list[Entry]:
        return preamble(asked.system, list(asked.tools))

    def describe(self, items: Sequence[Raw], calls: Calls, after_reply: bool) -> list[Entry]:
        entries: list[Entry] = []
        for raw in items:
            item = decode(_ITEM, raw)
            after_reply &= item.role == "assistant"
            if item.role == "assistant":
                add_entries([] if after_reply else entries, item.content, calls, "reply")
            else:
                add_prompt(
                    entries, item.content, calls, "user" if item.role == "user" else "notice"
                )
        return entries

    def project(self, asked: Asked) -> str:
        for part in (*asked.items[:2], asked.system):
            if found := _FOLDER.search(memoryview(part)):
                return decode(_TEXT, b'"%s"' % found[1]).strip()
        return ""

    def meter(self, calls: Calls) -> Meter:
        return AnthropicMeter(calls)

    def quotas(self, headers: Headers, agent: str, payer: Payer, at: int) -> list[Quota]:
        quotas = []
        for window, minutes in _WINDOW_MINUTES.items():
            prefix = f"anthropic-ratelimit-unified-{window}"
            if used := headers.get(f"{prefix}-utilization"):
                reset = headers.get(f"{prefix}-reset")
                resets_at = round(float(reset) * 1000) if reset else None
                quotas.append(Quota(agent, payer, minutes, at, 100 * float(used), resets_at))
        prefix = "anthropic-ratelimit-tokens"
        limit, left = headers.get(f"{prefix}-limit"), headers.get(f"{prefix}-remaining")
        if limit and left and float(limit):
            reset = headers.get(f"{prefix}-reset")
            resets_at = round(datetime.fromisoformat(reset).timestamp() * 1000) if reset else None
            quotas.append(
                Quota(agent, payer, 1, at, 100 - 100 * float(left) / float(limit), resets_at)
            )
        return quotas

    def error(self, status: int, message: str) -> bytes:
        error = {"type": _ERRORS.get(status, "api_error"), "message": message}
        return msgspec.json.encode({"type": "error", "error": error})


def _subagent_type(headers: Headers) -> str:
    """Claude Code does not tell the provider the names of the user's own types."""
    stated = headers.get("x-claude-code-agent-type", "")
    return "" if stated == "custom" else stated


def _identity(user_id: str) -> _Identity:
    try:
        return _IDENTITY.decode(user_id)
    except BAD_DATA:
        older = re.fullmatch(r"user_\w+?_account_([\w-]*)_session_([\w-]+)", user_id[:300])
        return _Identity(older[2], older[1]) if older else _Identity()
