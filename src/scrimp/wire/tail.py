"""The end of a conversation, in any API: what the provider has yet to see, and what it last did."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from scrimp.core.jsonish import decode
from scrimp.core.subjects import MEDIA_SIZE
from scrimp.wire.client_text import is_from_client

_BASE64 = re.compile(rb'[",][A-Za-z0-9+/]{%d,}' % MEDIA_SIZE)
_CALLS = ("tool_use", "function_call", "custom_tool_call")
#: Fields that hold media, ciphertext or ids, and no text.
_OPAQUE = re.compile(r"(file_)?data|encrypted_\w+|(thought)?[sS]ignature|(\w+_)?id").fullmatch
#: What Claude Code and Gemini CLI write in the model's name after a request that had no answer.
_NOT_REPLIES = (
    ["No response requested."],
    ["[The previous response was interrupted before it completed.]"],
)
_SKILL = "Launching skill: "
_ANY = msgspec.json.Decoder(object)

Message = dict[str, Any]


class Tail(Struct):
    new: list[Message]  # since the model last spoke
    opening: bool  # it has not spoken yet
    prompt: bool  # a person wrote some of what is new
    tool: str = ""
    repeats: int = 0  # how many times running, since the last prompt, it made its last call


def tail_of(items: Sequence[Raw], most_repeats: int) -> Tail:
    """Reads no further back than it must. Raises one of `BAD_DATA`."""
    tail, last = Tail([], True, False), None
    for raw in reversed(items):
        if not isinstance(message := parsed(raw), dict):
            continue
        if not _is_models(message):
            if not tail.opening and _is_prompt(message):
                break
            if tail.opening:
                tail.new.append(message)
                tail.prompt |= _is_prompt(message)
            continue
        tail.opening = False
        for call in reversed(list(_calls(message))):
            if tail.prompt or call != (last := last or call):
                return tail
            tail.tool, tail.repeats = str(call[0]), tail.repeats + 1
        if tail.prompt or tail.repeats >= most_repeats:
            break
    return tail


def parsed(raw: Raw) -> object:
    return decode(_ANY, raw)


def texts(value: object) -> Iterator[str]:
    """In order. JSON decodes to a greater depth than a function can recurse."""
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            named = reversed(value.items())
            waiting += [v for name, v in named if not (isinstance(v, str) and _OPAQUE(name))]
        elif isinstance(value, list):
            waiting += reversed(value)
        elif isinstance(value, str) and not value.startswith("data:image/"):
            yield value


def text_size(body: bytes) -> int:
    """Images and other base64 cost far less than their length."""
    return len(body) - sum(len(found[0]) - MEDIA_SIZE for found in _BASE64.finditer(body))


def _parts(message: Message) -> list[Message]:
    content = message.get("content") or message.get("parts") or []
    parts = content if isinstance(content, list) else [content]
    return [part if isinstance(part, dict) else {"text": part} for part in parts]


def _is_models(message: Message) -> bool:
    if message.get("role") in ("assistant", "model"):
        return [part.get("text") for part in _parts(message)] not in _NOT_REPLIES
    return str(message.get("type")).endswith(("_call", "reasoning", "compaction"))


def _is_prompt(message: Message) -> bool:
    """Beside a tool's result, any tagged text is the client's, and so is a skill's."""
    parts = _parts(message)
    said = [text for part in parts if (text := str(part.get("text") or "").lstrip())]
    results = [p for p in parts if p.get("type") == "tool_result" or "functionResponse" in p]
    if said and results:
        skill = any(str(result.get("content")).startswith(_SKILL) for result in results)
        said = [] if skill else [text for text in said if text[0] != "<"]
    return message.get("role", "user") == "user" and not all(map(is_from_client, said))


def _calls(message: Message) -> Iterator[tuple[object, object]]:
    """The tool and the arguments of each."""
    for part in (message, *_parts(message), *(message.get("tool_calls") or ())):
        call = part.get("functionCall") or part.get("function")
        if call := call or (part.get("type") in _CALLS and part):
            yield call.get("name"), call.get("input") or call.get("arguments") or call.get("args")
