"""Reads the log of Claude Code, Codex or Gemini CLI as what was said and done."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.logs.scanner import decoded

Record = dict[str, Any]


class Words(NamedTuple):
    by_user: bool
    text: str


class Call(NamedTuple):
    id: str
    tool: str
    arguments: Record


class Result(NamedTuple):
    id: str
    text: str
    failed: bool = False


class Place(NamedTuple):
    folder: str  # that the agent works in from here on


Event = Words | Call | Result | Place

_RECORD = msgspec.json.Decoder(Record)
#: What a record of an unknown shape can raise.
ODD_SHAPE = (*BAD_DATA, AttributeError, LookupError, TypeError)
_SCRIPTED_PLAN = re.compile(r"""step"?:\s*"((?:[^"\\]|\\.)*+)",\s*"?status"?:\s*"(\w+)""")


def events(agent: str, path: str) -> Iterator[Event]:
    for record in decoded(path, _RECORD):
        with suppress(*ODD_SHAPE):
            yield from list(READERS[agent](record))


def _texts(content: Any) -> list[str]:
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return [text for text in texts if isinstance(text, str)]


def _claude(record: Record) -> Iterator[Event]:
    if record["type"] == "attachment" and record["attachment"]["type"] == "queued_command":
        yield from (Words(True, text) for text in _texts(record["attachment"]["prompt"]))
        return
    content = record["message"]["content"]
    yield from map(Place, _texts(record.get("cwd")))
    if not any(map(record.get, ("isMeta", "isSidechain", "isApiErrorMessage"))):
        yield from (Words(record["type"] == "user", text) for text in _texts(content))
    for block in content if isinstance(content, list) else ():
        if block["type"] == "tool_use":
            yield Call(block["id"], block["name"], {"workdir": record.get("cwd")} | block["input"])
        elif block["type"] == "tool_result":
            text = "\n".join(_texts(block.get("content")))
            yield Result(block["tool_use_id"], text, bool(block.get("is_error")))


def _codex(record: Record) -> Iterator[Event]:
    item = record["payload"]
    kind = item.get("type")
    if record.get("type") == "turn_context":
        yield from map(Place, _texts(item["cwd"]))
    elif kind == "message" and item["role"] in ("user", "assistant"):
        if not (record.get("metadata") or {}).get("compaction_output"):
            yield from (Words(item["role"] == "user", text) for text in _texts(item["content"]))
    elif kind == "function_call":
        yield Call(item["call_id"], item["name"], decode(_RECORD, item["arguments"].encode()))
    elif kind == "custom_tool_call" and item["name"] != "exec":
        yield Call(item["call_id"], item["name"], {"input": item["input"]})
    elif kind == "custom_tool_call" and "tools.update_plan(" in item["input"]:
        plan = [{"step": s, "status": state} for s, state in _SCRIPTED_PLAN.findall(item["input"])]
        yield from (Call("plan", "update_plan", {"plan": plan}), Result("plan", ""))
    elif kind in ("function_call_output", "custom_tool_call_output"):
        yield Result(item["call_id"], "\n".join(_texts(item["output"])))
    elif kind == "item_completed":
        yield from _codex_completed(item["item"])


def _codex_completed(item: Record) -> Iterator[Event]:
    """These name the commands and patches inside a script."""
    if item["type"] == "CommandExecution":
        yield Call("nested", "shell", {"command": item["command"]})
        yield Result("nested", item.get("aggregated_output") or "", bool(item.get("exit_code")))
    elif item["type"] == "FileChange" and item.get("status") in (None, "completed"):
        for path, change in item["changes"].items():
            for name in filter(None, (path, change.get("move_path"))):
                yield from (Call("nested", "Edit", {"file_path": name}), Result("nested", ""))


def _gemini(record: Record) -> Iterator[Event]:
    for message in record.get("messages") or [record]:
        if message["type"] in ("user", "gemini"):
            by_user = message["type"] == "user"
            yield from (Words(by_user, text) for text in _texts(message.get("content")))
        for call in message.get("toolCalls") or ():
            yield Call(call["id"], call["name"], call["args"])
            for part in call.get("result") or ():
                response = part.get("functionResponse", {}).get("response", {})
                text = str(response.get("output") or response.get("error") or "")
                yield Result(call["id"], text, call.get("status") != "success")


READERS: dict[str, Callable[[Record], Iterator[Event]]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
}
