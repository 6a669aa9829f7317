"""OpenAI's Responses API, and what Codex adds to it."""

import html
import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.turn import Entry, Purpose
from scrimp.wire.anthropic_content import Calls
from scrimp.wire.api import Asked, Headers, Meter
from scrimp.wire.openai import OpenAi, split_system
from scrimp.wire.responses_items import item_of
from scrimp.wire.responses_reply import ResponsesMeter, WireItems

_TURN_HEADER = "x-codex-turn-metadata"
_PURPOSES: dict[str, Purpose] = {"": "", "turn": "", "compaction": "compaction"}
_FOLDER = re.compile(rb'<cwd>((?:[^"\\<]|\\.)+)</cwd>')
_OPENING_ITEMS = 16


class _Conversation(Struct, gc=False):
    id: str = ""


class _Request(Struct, gc=False):
    model: str | None = None
    input: list[Raw] | str | None = None
    instructions: Raw = Raw()
    tools: list[Raw] | None = None
    previous_response_id: str | None = None
    conversation: _Conversation | str | None = None
    generate: bool | None = None
    client_metadata: dict[str, object] | None = None


class _CodexTurn(Struct, gc=False):
    session_id: str | None = None
    thread_id: str | None = None
    window_id: str | None = None
    request_kind: str | None = None
    subagent_kind: str | None = None


_REQUEST = msgspec.json.Decoder(_Request)
_CODEX_TURN = msgspec.json.Decoder(_CodexTurn)
_TEXT = msgspec.json.Decoder(str)


class Responses(OpenAi):
    name = "responses"

    def ask(self, path: str, headers: Headers, body: bytes) -> Asked:
        request = decode(_REQUEST, body)
        asked = Asked(request.model or "", tools=request.tools or ())
        if isinstance(request.input, str):
            asked.items = [Raw(msgspec.json.encode({"role": "user", "content": request.input}))]
        else:
            asked.items = request.input or ()
        stored = request.conversation
        asked.session = stored.id if isinstance(stored, _Conversation) else stored or ""
        asked.previous = request.previous_response_id or asked.session
        if len(request.instructions) > len("null"):
            asked.system = request.instructions
        elif not asked.previous:
            asked.system, asked.items = split_system(asked.items)
        _identify(asked, _codex_turn(request, headers), headers)
        if path.rstrip("/").endswith("/compact"):
            asked.purpose = "compaction"
        elif request.generate is False:
            asked.purpose = "background"
        return asked

    def describe(self, items: Sequence[Raw], calls: Calls, after_reply: bool) -> list[Entry]:
        described = WireItems(calls=calls)
        for raw in items:
            with suppress(*BAD_DATA):  # New kinds of item may use the same names for other things.
                item = item_of(raw)
                after_reply &= item.role == "assistant" or item.type.endswith(
                    ("_call", "reasoning")
                )
                described.add(item)
                if after_reply:
                    described.waiting = []
        return described.waiting

    def project(self, asked: Asked) -> str:
        for raw in asked.items[:_OPENING_ITEMS]:
            if found := _FOLDER.search(memoryview(raw)):
                return html.unescape(decode(_TEXT, b'"%s"' % found[1]))
        return ""

    def meter(self, calls: Calls) -> Meter:
        return ResponsesMeter(calls)


def _codex_turn(request: _Request, headers: Headers) -> _CodexTurn:
    """A socket's headers describe only its first request, so each message has its own copy."""
    given = (request.client_metadata or {}).get(_TURN_HEADER) or headers.get(_TURN_HEADER)
    try:
        return _CODEX_TURN.decode(given) if isinstance(given, str) else _CodexTurn()
    except BAD_DATA:
        return _CodexTurn()


def _identify(asked: Asked, turn: _CodexTurn, headers: Headers) -> None:
    """As Codex's logs name things: a subagent is a thread in its first ancestor's session."""
    session = turn.session_id or headers.get("session-id") or headers.get("session_id", "")
    thread = turn.thread_id or headers.get("thread-id") or session
    kind = turn.subagent_kind or headers.get("x-openai-subagent", "")
    if kind and kind != "compact" and thread != session:
        asked.session, asked.subagent = session, thread
        asked.role = "" if kind.endswith("_spawn") else kind  # The wire lacks a spawned one's role.
    else:
        asked.session = thread or asked.session
    asked.window = turn.window_id or ""
    asked.purpose = _PURPOSES.get(turn.request_kind or "", "background")
