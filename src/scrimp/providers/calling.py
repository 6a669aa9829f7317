"""Sends one prompt to a provider, as its definition says, and meters the reply."""

import os
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from scrimp.core.accounts import account_id
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.core.jsonish import BAD_DATA, decode, lookup
from scrimp.core.subjects import MAX_NAME
from scrimp.core.tokens import estimate_text
from scrimp.core.turn import Count, Exchange, Payer, Thread, Turn, Usage
from scrimp.providers.definitions import Definition
from scrimp.shrink.redaction import Redactor
from scrimp.system.network import Client
from scrimp.wire.apis import metered_api
from scrimp.wire.stream import ReplyReader

AGENT = "invoke"
WAIT_S = 600

_ANY = msgspec.json.Decoder()
_USAGE = {
    "inputTokens": "input",
    "cacheWriteTokens": "cache_write",
    "cacheReadTokens": "cache_read",
    "outputTokens": "output",
}


class Question(Struct, frozen=True):
    model: str
    prompt: str
    max_tokens: int
    project: str


class Answer(Struct, frozen=True):
    text: str  # the whole reply, where the definition finds no text in it
    turns: list[Turn]


def call(client: Client, definition: Definition, question: Question) -> Answer:
    url = definition.url.replace("{model}", quote(question.model, safe=""))
    headers = {"content-type": "application/json"}
    headers |= {name.lower(): value for name, value in definition.headers.items()}
    key = ""
    if credential := definition.credential:
        key = _key(credential.env)
        headers[credential.header.lower()] = credential.prefix + key
    values = {
        "$model": question.model,
        "$prompt": question.prompt,
        "$messages": [{"role": "user", "content": question.prompt}],
        "$max_tokens": question.max_tokens,
    }
    body = msgspec.json.encode(_filled(definition.body, values))
    began = time.time()
    reply = client.post(url, headers, body, WAIT_S)
    whole = _without(key, reply.body.decode(errors="replace"))
    if not 200 <= reply.status < 300:
        raise _failure(definition, reply.status, whole)

    document = None
    with suppress(*BAD_DATA):
        document = decode(_ANY, reply.body)
    pieces = [p for p in _pick(document, definition.response.text) if isinstance(p, str)]
    text = _without(key, "".join(pieces)) if pieces else whole
    name = os.urandom(16).hex()
    turn = Turn(
        name,
        round(began * 1000),
        Thread(AGENT, name[:12], question.project, role="headless"),
        question.model,
        Usage(
            estimate_text(question.prompt, question.model),
            output=estimate_text(text, question.model),
        ),
        payer=Payer("api", account_id(key)),
        source="proxy",
        evidence="estimated",
        exchange=Exchange(definition.id, reply.status, round((time.time() - began) * 1000)),
    )
    declared = _declared_counts(definition, document)
    turn.usage = replace(turn.usage, **declared)
    if {"input", "output"} <= declared.keys():
        turn.evidence = "declared"
        return Answer(text, [turn])
    turns = _metered(turn, urlsplit(url).path, reply.body)
    if lookup(document, "error") and not (pieces or declared) and turn.evidence == "estimated":
        raise _failure(definition, reply.status, whole)  # A gateway sends its status early.
    return Answer(text, turns)


def _failure(definition: Definition, status: int, reply: str) -> ScrimpError:
    said = " ".join(Redactor().text(reply[:20_000]).split())[:300] or "no reason given"
    return ScrimpError(printable(f"{definition.id} answered {status}: {said}"))


def _key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise ScrimpError(f"{variable} is not set. Set it to the provider's API key.")
    if not (key.isascii() and key.isprintable()):
        raise ScrimpError(f"{variable} holds a character that no key has. Set it again.")
    return key


def _without(key: str, text: str) -> str:
    """A reply may quote the key. One as short as `none` is a stand-in, and an ordinary word."""
    return text.replace(key, "[redacted:key]") if len(key) >= 8 else text


def _filled(template: Any, values: dict[str, Any]) -> Any:
    if isinstance(template, dict):
        return {key: _filled(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_filled(item, values) for item in template]
    return values.get(template, template)


def _pick(document: Any, path: str | None) -> list[Any]:
    found = [document] if path else []
    for key in (path or "").split("."):
        found = [
            item
            for value in found
            if isinstance(value, dict | list)
            for name, item in (value.items() if isinstance(value, dict) else enumerate(value))
            if key in ("*", str(name))
        ]
    return found


def _declared_counts(definition: Definition, document: Any) -> dict[str, int]:
    """By the fields of `Usage`. One that is not found is left out, as unknown."""
    found = {_USAGE[name]: _pick(document, at) for name, at in definition.response.usage.items()}
    try:
        lists = msgspec.convert(found, dict[str, list[Count | None]], strict=False)
    except msgspec.ValidationError:
        return {}
    counts = {field: sum(filter(None, each)) for field, each in lists.items() if {*each} - {None}}
    return counts if any(counts.values()) else {}


def _metered(turn: Turn, path: str, body: bytes) -> list[Turn]:
    """A path of one of the APIs that the proxy knows is read as the proxy would read it."""
    if not (api := metered_api(path)):
        return [turn]
    meter = api.meter({})
    reader = ReplyReader(meter)
    reader.feed(body)
    reader.close()
    if meter.usage is None:
        return [turn]
    turn.usage, turn.evidence = meter.usage, "provider-reported"
    turn.model, turn.tier = (meter.model or turn.model)[:MAX_NAME], meter.tier[:MAX_NAME]
    turn.key, turn.requests = meter.id if meter.named else turn.key, int(turn.usage.total > 0)
    return meter.turns(turn)
