"""Reads and rewrites the tool results in Anthropic messages."""

from collections.abc import Mapping

import msgspec
from msgspec import Raw, Struct

from scrimp.core.subjects import MEDIA_SIZE
from scrimp.wire.document import as_fields, as_list, raw, starts_with
from scrimp.wire.items import Item, Returned, call_of


class _Part(Struct, gc=False):
    text: str | None = None


class _Block(Struct, gc=False):
    type: str = ""
    id: str = ""
    name: str = ""
    input: Raw = Raw()
    tool_use_id: str = ""
    content: Raw = Raw()
    is_error: bool | None = None


class _Message(Struct, gc=False):
    role: str = ""
    content: list[_Block] | str = ""


_MESSAGE = msgspec.json.Decoder(_Message)
_CONTENT = msgspec.json.Decoder(list[_Part] | str | None)


class AnthropicItems:
    def read(self, item: Raw) -> Item:
        message = _MESSAGE.decode(item)
        blocks = message.content if isinstance(message.content, list) else []
        calls = [call_of(b.id, b.name, bytes(b.input)) for b in blocks if b.type == "tool_use"]
        results = [_returned(block) for block in blocks if block.type == "tool_result"]
        return Item(message.role == "assistant", calls, results)

    def rewrite(self, item: Raw, texts: Mapping[str, str]) -> Raw:
        message, typed = as_fields(item), _MESSAGE.decode(item).content
        blocks = as_list(message["content"])
        for index, block in enumerate(typed if isinstance(typed, list) else ()):
            if block.type == "tool_result" and block.tool_use_id in texts:
                content = _with_text(block.content, texts[block.tool_use_id])
                blocks[index] = raw(as_fields(blocks[index]) | {"content": content})
        return raw(message | {"content": blocks})


def _parts(content: Raw) -> list[_Part]:
    parts = _CONTENT.decode(content) if content else None
    return parts if isinstance(parts, list) else [_Part(parts or "")]


def _longest(parts: list[_Part]) -> int | None:
    sizes = {index: len(part.text) for index, part in enumerate(parts) if part.text is not None}
    return max(sizes, key=sizes.__getitem__, default=None)


def _returned(block: _Block) -> Returned:
    parts = _parts(block.content)
    text = "" if (longest := _longest(parts)) is None else parts[longest].text or ""
    size = sum(MEDIA_SIZE if part.text is None else len(part.text) for part in parts)
    return Returned(block.tool_use_id, text, size - len(text), bool(block.is_error))


def _with_text(content: Raw, text: str) -> Raw:
    if not starts_with(content, b"["):
        return raw(text)
    parts = as_list(content)
    if (longest := _longest(_parts(content))) is None:
        return raw([*parts, {"type": "text", "text": text}])
    parts[longest] = raw(as_fields(parts[longest]) | {"text": raw(text)})
    return raw(parts)
