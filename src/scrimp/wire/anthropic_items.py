"""Reads and rewrites the tool results in Anthropic messages."""

from collections.abc import Mapping

import msgspec
from msgspec import Raw, Struct

from scrimp.wire.content import longest_text, with_longest
from scrimp.wire.document import as_fields, as_list, raw
from scrimp.wire.items import Item, Returned, call_of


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
                content = with_longest(block.content, texts[block.tool_use_id])
                blocks[index] = raw(as_fields(blocks[index]) | {"content": content})
        return raw(message | {"content": blocks})


def _returned(block: _Block) -> Returned:
    return Returned(block.tool_use_id, *longest_text(block.content), bool(block.is_error))
