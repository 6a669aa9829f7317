"""The records of a Codex rollout, reduced to the fields that scrimp reads."""

from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from scrimp.core.jsonish import decode
from scrimp.core.turn import Count, Usage
from scrimp.logs.lines import Block
from scrimp.wire.responses_items import Item, Part

_Sum = Annotated[int, Meta(ge=0, le=10**13)]
_Seconds = Annotated[int, Meta(ge=0, le=10**11)]


class Tokens(Struct, gc=False):
    """Cache reads and writes are inside the input, and reasoning is inside the output."""

    input_tokens: Count = 0
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    output_tokens: Count = 0
    reasoning_output_tokens: Count | None = None

    def numbers(self) -> list[int]:
        read, write = self.cached_input_tokens or 0, self.cache_write_input_tokens or 0
        reasoning = self.reasoning_output_tokens or 0
        return [self.input_tokens, read, write, self.output_tokens, reasoning]


class RunningTokens(Tokens, gc=False):
    input_tokens: _Sum = 0
    cached_input_tokens: _Sum | None = None
    cache_write_input_tokens: _Sum | None = None
    output_tokens: _Sum = 0
    reasoning_output_tokens: _Sum | None = None


def usage_of(numbers: list[int]) -> Usage:
    prompt, read, write, output, reasoning = numbers
    return Usage(max(0, prompt - read - write), write, read, output, 0, min(reasoning, output))


class Snapshot(Struct, gc=False):
    total_token_usage: RunningTokens | None = None
    last_token_usage: Tokens | None = None


class Window(Struct, gc=False):
    used_percent: float
    window_minutes: Count | None = None
    resets_at: _Seconds | str | None = None
    resets_in_seconds: _Seconds | None = None


class Limits(Struct, gc=False):
    limit_id: str | None = None
    primary: Window | None = None
    secondary: Window | None = None
    plan_type: str | None = None


class Settings(Struct, gc=False):
    model: str | None = None
    service_tier: str | None = None
    comp_hash: str | None = None


class Resumption(Struct, gc=False):
    previous_turn_settings: Settings | None = None


class Spawn(Struct, gc=False):
    parent_thread_id: str | None = None
    agent_role: str | None = None
    agent_type: str | None = None


class Subagent(Struct, gc=False):
    thread_spawn: Spawn | None = None
    other: str | None = None


class Source(Struct, gc=False):
    subagent: Subagent | str | None = None


class Completed(Struct, gc=False):
    """A finished command, patch or MCP call, even one that a script made."""

    type: str = ""
    id: str = ""
    command: str | list[str] = ""
    aggregated_output: Raw = Raw()
    server: str = ""
    tool: str = ""
    result: Raw = Raw()
    changes: dict[str, Raw] = {}
    stdout: Raw = Raw()


class Header(Struct, gc=False):
    id: str | None = None
    session_id: str | None = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    history_base: dict[str, Raw] | None = None
    source: Source | str | None = None
    cwd: str | None = None
    cli_version: str | None = None
    model_provider: str | None = None
    creator_account_id: str | None = None  # of a ChatGPT login
    base_instructions: Part | str | None = None


class TurnSettings(Struct, gc=False):
    turn_id: str | None = None
    model: str | None = None
    comp_hash: str | None = None


class Billed(Struct, gc=False):
    thread_id: str | None = None
    response_id: str | None = None
    model: str | None = None
    usage: Tokens | None = None


class Event(Struct, gc=False):
    type: str = ""
    turn_id: str | None = None
    item: Completed | None = None
    info: Snapshot | None = None
    rate_limits: Raw = Raw()
    model_context_window: int | None = None
    thread_settings: Settings | None = None


class Compaction(Struct, gc=False):
    message: Raw = Raw()
    replacement_history: list[Raw] | None = None
    resume_metadata: Resumption | None = None


class Notes(Struct, gc=False):
    compaction_output: bool | None = None


class HeaderLine(Struct, tag="session_meta", gc=False):
    payload: Header | None = None


class TurnLine(Struct, tag="turn_context", gc=False):
    payload: TurnSettings | None = None


class UsageLine(Struct, tag="token_usage_record", gc=False):
    timestamp: str = ""
    payload: Billed | None = None


class EventLine(Struct, tag="event_msg", gc=False):
    timestamp: str = ""
    payload: Event | None = None


class ItemLine(Struct, tag="response_item", gc=False):
    payload: Item | None = None
    metadata: Notes | None = None


class CompactionLine(Struct, tag="compacted", gc=False):
    payload: Compaction | None = None


class _Kind(Struct, gc=False):
    type: object = None
    payload: Raw = Raw(b"{}")


Record = HeaderLine | TurnLine | UsageLine | EventLine | ItemLine | CompactionLine

_RECORD = msgspec.json.Decoder(Record)
_KIND = msgspec.json.Decoder(_Kind)
_BILLING_KINDS = ("session_meta", "turn_context", "token_usage_record")
_BILLING_EVENTS = ("token_count", "thread_settings_applied")


def parse_lines(block: Block) -> list[Record | bytes]:
    return block.decoded(_RECORD.decode)


def parse(line: bytes) -> Record | None:
    try:
        record: Record = decode(_RECORD, line)
    except msgspec.ValidationError:
        # Other kinds of record come and go, and may use the same field names for other things.
        kind = decode(_KIND, line)
        if kind.type in _BILLING_KINDS or _event_of(kind) in _BILLING_EVENTS:
            raise
        return None
    return record


def _event_of(line: _Kind) -> object:
    is_event = line.type == "event_msg" and memoryview(line.payload)[0] == ord("{")
    return decode(_KIND, line.payload).type if is_event else None
