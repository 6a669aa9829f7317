"""Reads and rewrites the tool results in OpenAI's two APIs."""

import re
from collections.abc import Mapping

import msgspec
from msgspec import Raw, Struct

from scrimp.core.tools import printer_in, reads_files, tool_family
from scrimp.wire.content import longest_text, with_longest
from scrimp.wire.document import as_fields, encode, raw
from scrimp.wire.items import Call, Item, Returned, call_of
from scrimp.wire.responses_reply import nested_calls

_OUTPUTS = ("function_call_output", "custom_tool_call_output")
#: Codex puts a command's output after a header, or inside the JSON that a script has printed.
_HEADER = re.compile(r"(?:Chunk ID|Exit code): (?:.*\n){1,6}?Output:\n").match
_PRINTED = re.compile(
    r'(\{"chunk_id":[^{}]{0,400}?"output":)("(?:[^"\\]++|\\.)*+")(\}\s*)'
).fullmatch


class _Function(Struct, gc=False):
    name: str = ""
    arguments: str = ""
    input: str = ""


class _ChatCall(Struct, gc=False):
    id: str = ""
    function: _Function | None = None
    custom: _Function | None = None


class _Message(Struct, gc=False):
    role: str = ""
    content: Raw = Raw()
    tool_calls: list[_ChatCall] | None = None
    tool_call_id: str | None = None


class _Item(Struct, gc=False):
    type: str = ""
    role: str | None = None
    call_id: str | None = None
    namespace: str | None = None
    output: Raw = Raw()


_MESSAGE = msgspec.json.Decoder(_Message)
_ITEM = msgspec.json.Decoder(_Item)
_FUNCTION = msgspec.json.Decoder(_Function)
_TEXT = msgspec.json.Decoder(str)


class ChatResults:
    def read(self, item: Raw) -> Item:
        message = _MESSAGE.decode(item)
        if message.role == "tool":
            id = message.tool_call_id or ""
            return Item(False, results=[Returned(id, *longest_text(message.content))])
        made = [(call.id, call.function or call.custom) for call in message.tool_calls or ()]
        return Item(message.role == "assistant", [_call(id, f) for id, f in made if f])

    def rewrite(self, item: Raw, texts: Mapping[str, str]) -> Raw:
        (text,), fields = texts.values(), as_fields(item)
        return raw(fields | {"content": with_longest(fields["content"], text)})


class ResponsesResults:
    def read(self, item: Raw) -> Item:
        typed = _ITEM.decode(item)
        id = typed.call_id or ""
        if typed.type in _OUTPUTS:
            wrapped, rest = longest_text(typed.output)
            text = _unwrapped(wrapped)
            return Item(False, results=[Returned(id, text, rest + len(wrapped) - len(text))])
        if typed.type in ("function_call", "custom_tool_call"):
            function = _FUNCTION.decode(item)
            if (typed.namespace or "").startswith("mcp__"):
                function.name = f"{typed.namespace}__{function.name}"
            return Item(True, [_call(id, function)])
        replied = typed.type.endswith(("_call", "reasoning", "item_reference"))
        return Item(replied or typed.role == "assistant")

    def rewrite(self, item: Raw, texts: Mapping[str, str]) -> Raw:
        (text,), fields = texts.values(), as_fields(item)
        wrapped, _ = longest_text(fields["output"])
        if found := _PRINTED(wrapped):
            text = found[1] + encode(text).decode() + found[3]
        elif found := _HEADER(wrapped):
            text = found[0] + text
        return raw(fields | {"output": with_longest(fields["output"], text)})


def _unwrapped(text: str) -> str:
    if found := _PRINTED(text):
        return _TEXT.decode(found[2])
    return text[found.end() :] if (found := _HEADER(text)) else text


def _call(id: str, function: _Function) -> Call:
    """A script of Codex's that only runs commands counts as one, and as a read if any might be."""
    call = call_of(id, function.name, (function.arguments or function.input).encode())
    nested = nested_calls(function.input) if function.name == "exec" else []
    if nested and all(tool_family(tool) == "shell" for tool, _ in nested):
        reads = (each for each in nested if reads_files(*each))
        tool, first = nested[0]
        call.tool, call.subject = next(reads, (tool, printer_in(function.input) or first))
        if any(each == ("exec_command", "") for each in nested):  # The command is worked out.
            call.tool, call.subject = function.name, ""
    return call
