"""Meters a reply of the Anthropic Messages API, streamed or not."""

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import asdict, replace

from scrimp.core.jsonish import decode
from scrimp.core.turn import Cleared, Count, Entry, Turn, Usage
from scrimp.wire.anthropic_content import Block, Calls, add_entries
from scrimp.wire.anthropic_usage import (
    ApiUsage,
    Message,
    billed_turns,
    is_free_refusal,
    issued_by_provider,
    refusal_categories,
)
from scrimp.wire.api import MAX_REPLY_TEXT, Meter
from scrimp.wire.gemini_usage import UsageMetadata


class _Edit(Struct, gc=False):
    cleared_tool_uses: Count = 0
    cleared_input_tokens: Count = 0


class _Managed(Struct, gc=False):
    applied_edits: list[_Edit] = []


class _Message(Message, gc=False):
    context_management: _Managed | None = None
    usageMetadata: UsageMetadata | None = None


class _Delta(_Message, gc=False):
    text: str = ""
    thinking: str = ""
    signature: str = ""
    partial_json: str = ""


class _Error(Struct, gc=False):
    type: str = ""
    message: str = ""


class _Event(_Message, gc=False):
    type: str = ""
    index: int = 0
    delta: _Delta | None = None
    content_block: Block | None = None
    message: _Message | str | None = None
    error: _Error | str | None = None


_EVENT = msgspec.json.Decoder(_Event)
_TEXT = msgspec.json.Decoder(str)


class _Open(Struct, gc=False):
    """A block whose deltas are still arriving."""

    block: Block
    shown: int = 0
    sealed: int = 0
    arguments: list[str] = []


class AnthropicMeter(Meter):
    def __init__(self, calls: Calls) -> None:
        super().__init__(calls)
        self._message = Message()
        self._bridged: UsageMetadata | None = None
        self._open: dict[int, _Open] = {}
        self._refusals: list[str] = []

    def event(self, data: bytes) -> None:
        event = decode(_EVENT, data)
        kind, delta = event.type, event.delta
        if kind == "content_block_delta" and delta:
            self._delta(event.index, delta)
        elif kind == "content_block_start" and event.content_block:
            self._open[event.index] = _Open(event.content_block, len(event.content_block.text))
        elif kind == "content_block_stop":
            self._end_block(event.index)
        elif event.error:
            error = event.error
            self.error = error if isinstance(error, str) else f"{error.type}: {error.message}"
        for part in (event.message, delta, event) if kind != "content_block_delta" else ():
            if isinstance(part, _Message):
                self._update(part)
        self._bridged = event.usageMetadata or self._bridged
        whole = event.content is not None
        self.counted_output |= bool(event.usage or event.usageMetadata) and (
            whole or kind in ("message_delta", "message_stop")
        )
        self.complete |= whole or kind == "message_stop"

    def close(self) -> None:
        for index in list(self._open):
            self._end_block(index)
        message = self._message
        self.id, self.model = message.id or "", message.model or ""
        self.named, self.stop_reason = bool(issued_by_provider(self.id)), message.stop_reason or ""
        if self._bridged:
            self.usage, self.tier = self._bridged.counts(), self._bridged.tier()
        elif is_free_refusal(message):
            self.usage, self.counted_output = Usage(), True
        elif message.usage and (message.usage.counts().total or message.usage.iterations):
            self.usage, self.tier = message.usage.counts(), message.usage.tier()

    def turns(self, turn: Turn) -> list[Turn]:
        usage, free = self._message.usage, is_free_refusal(self._message)
        if usage and usage.iterations and turn.evidence != "estimated" and not free:
            return billed_turns(turn, usage, self._refusals)
        return [turn]

    def _update(self, part: _Message) -> None:
        """Later counts replace earlier ones, and fields that a delta lacks are kept."""
        known = self._message
        known.id, known.model = part.id or known.id, part.model or known.model
        known.stop_reason = part.stop_reason or known.stop_reason
        known.stop_details = part.stop_details or known.stop_details
        self._bridged = part.usageMetadata or self._bridged
        for edit in part.context_management.applied_edits if part.context_management else ():
            if edit.cleared_tool_uses:
                self.cleared = Cleared(edit.cleared_tool_uses, edit.cleared_input_tokens)
        if part.usage:
            given = {name: value for name, value in asdict(part.usage).items() if value}
            known.usage = replace(known.usage or ApiUsage(), **given)
        if isinstance(part.content, list) and part.content:
            self.started = True
            self._refusals += refusal_categories(part.content)
            add_entries(self.entries, part.content, self.calls, "reply")
            texts = (b.text for b in part.content if isinstance(b, Block) and b.type == "text")
            self.text = decode(_TEXT, next(texts, b'""'))[:MAX_REPLY_TEXT]

    def _delta(self, index: int, delta: _Delta) -> None:
        self.started = True
        if (open_block := self._open.get(index)) is None:
            open_block = self._open[index] = _Open(Block("text"))
        open_block.shown += len(delta.text) + len(delta.thinking)
        open_block.sealed += len(delta.signature)
        if delta.partial_json:
            open_block.arguments.append(delta.partial_json)
        elif len(self.text) < MAX_REPLY_TEXT:
            self.text = (self.text + delta.text)[:MAX_REPLY_TEXT]

    def _end_block(self, index: int) -> None:
        if (ended := self._open.pop(index, None)) is None:
            return
        block = ended.block
        if block.type == "text":
            self.entries.append(Entry("reply", ended.shown))
        elif block.type == "thinking":
            self.entries.append(Entry("thinking", max(ended.shown, ended.sealed * 3 // 4)))
        else:
            if ended.arguments:
                block.input = Raw("".join(ended.arguments).encode())
            self._refusals += refusal_categories([block])
            add_entries(self.entries, [block], self.calls, "reply")
