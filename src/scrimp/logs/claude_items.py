"""Reads a Claude Code transcript as the messages that its requests held, tool results and all."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from scrimp.core.jsonish import BAD_DATA
from scrimp.logs.claude import Reader
from scrimp.logs.reader import milliseconds
from scrimp.logs.scanner import decoded
from scrimp.wire.anthropic_items import AnthropicItems
from scrimp.wire.items import Item


class Said(Struct, gc=False):
    """One message, which a log spreads over several lines."""

    item: Item
    size: int = 0  # bytes
    texts: list[str] = []  # the words of a person, the model or the client
    arguments: list[str] = []  # of its calls, apart from the lines in `replaced`
    replaced: list[str] = []  # what its edits must quote exactly


class Round(Struct, gc=False):
    """A reply, and all that followed before the next one. A context opens with no reply."""

    subagent: str
    at: int | None  # as the ledger has it from this log
    reply: Said
    after: Said


class _Block(Struct, gc=False):
    text: str = ""
    input: dict[str, object] = {}


class _Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: Raw = Raw()


class _Line(Struct, rename="camel", gc=False):
    is_sidechain: bool | None = None
    agent_id: str | None = None
    type: str = ""
    subtype: str | None = None
    message: Raw = Raw()
    request_id: str | None = None
    timestamp: str = ""
    rendered: Raw = Raw()


_LINE = msgspec.json.Decoder(_Line)
_MESSAGE = msgspec.json.Decoder(_Message)
_CONTENT = msgspec.json.Decoder(list[_Block] | str)
_ITEMS = AnthropicItems()


def rounds(path: str) -> Iterator[Round]:
    """Only one round of each thread is held. A file that has gone has none."""
    own = Reader.start(path).thread.subagent
    open_rounds: dict[str, tuple[object, Round]] = {}
    for line in decoded(path, _LINE):
        subagent = line.agent_id or ((own or "sidechain") if line.is_sidechain else "")
        name, current = open_rounds.get(subagent) or (None, _round(subagent))
        following = None
        with suppress(*BAD_DATA):
            if line.subtype == "compact_boundary":
                name, following = None, _round(subagent)
            elif line.type == "assistant":
                message = _MESSAGE.decode(line.message)
                if message.model == "<synthetic>":
                    continue
                if name != (message.id, line.request_id):  # Results can come between its lines.
                    following = _round(subagent, milliseconds(line.timestamp))
                    name = message.id, line.request_id
                _add((following or current).reply, line.message)
            elif line.type == "user":
                _add(current.after, line.message)
            elif line.rendered:
                current.after.size += len(line.rendered)
                current.after.texts.append(bytes(line.rendered).decode())
        if following:
            yield current
        open_rounds[subagent] = name, following or current
    yield from (last for _, last in open_rounds.values())


def _round(subagent: str, at: int | None = None) -> Round:
    return Round(subagent, at, Said(Item(True, [], [])), Said(Item(False, [], [])))


def _add(said: Said, message: Raw) -> None:
    item, content = _ITEMS.read(message), _CONTENT.decode(_MESSAGE.decode(message).content)
    said.item.calls = [*said.item.calls, *item.calls]
    said.item.results = [*said.item.results, *item.results]
    texts: list[str] = []
    arguments: list[str] = []
    for block in [_Block(content)] if isinstance(content, str) else content:
        texts += [block.text] * bool(block.text)
        for name, value in block.input.items():
            (said.replaced if name == "old_string" else arguments).append(str(value))
    said.texts += texts
    said.arguments += arguments
    said.size += sum(map(len, texts + arguments))
    said.size += sum([len(result.text) + result.other_size for result in item.results])
