"""Meters a reply of the Responses API: streamed, whole, or over a socket."""

import re
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.subjects import MAX_NAME, command_family
from scrimp.core.turn import Count, Entry, EntryKind, Turn, Usage
from scrimp.wire.anthropic_content import Calls
from scrimp.wire.api import MAX_REPLY_TEXT, Meter
from scrimp.wire.openai import CODEX_WINDOWS, ApiUsage, Problem, tier_of
from scrimp.wire.responses_items import Item, Items, item_of

#: The events that end a response.
ENDINGS = ("response.completed", "response.incomplete", "response.failed")

_MAX_NESTED = 20
_ISSUED = re.compile(r"resp_[0-9a-f]{24,}").fullmatch
_NESTED_CALL = re.compile(r"\btools\.(\w+)\(")
_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*(["'`])((?:(?!\1)[^\\]|\\.){1,2000})""").search
_PATCH_FILE = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ([^\n]+?)(?:\\n|\n)").search


class _Window(Struct, gc=False):
    used_percent: float | None = None
    window_minutes: int | None = None
    reset_at: int | None = None


class _Limits(Struct, gc=False):
    primary: _Window | None = None
    secondary: _Window | None = None


class _Reason(Struct, gc=False):
    reason: str | None = None


class _Searches(Struct, gc=False):
    num_requests: Count | None = None


class _ToolUsage(Struct, gc=False):
    """What hosted tools billed, outside `usage`."""

    web_search: _Searches | None = None
    image_gen: ApiUsage | None = None


class _Response(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    status: str | int | None = None  # on a socket's error, the HTTP status
    service_tier: str | None = None
    output: list[Raw] | str | None = None
    usage: ApiUsage | None = None
    tool_usage: _ToolUsage | None = None
    incomplete_details: _Reason | None = None
    error: Problem | str | None = None


class _Event(_Response, gc=False):
    type: str = ""
    delta: Raw = Raw()
    item: Raw = Raw()
    response: _Response | None = None
    code: str | int | None = None
    message: str | None = None
    rate_limits: _Limits | None = None
    metered_limit_name: str | None = None


class _Action(Struct, gc=False):
    type: str = "search"


_EVENT = msgspec.json.Decoder(_Event)
_ACTION = msgspec.json.Decoder(_Action | None)
_TEXT = msgspec.json.Decoder(str)


class WireItems(Items):
    """Only its source says which tools a script calls, and they share its output equally."""

    def add(self, item: Item) -> None:
        call_id, before = item.call_id or "", len(self.waiting)
        if item.type == "custom_tool_call_output":
            while about := self.calls.pop(f"{call_id} {len(self.nested)}", None):
                self.nested.append(Entry("result", 1, *about))
        super().add(item)
        self.nested = []
        if item.type == "custom_tool_call" and item.name == "exec":
            for position, about in enumerate(nested_calls(decode(_TEXT, item.input))):
                self.calls[f"{call_id} {position}"] = about
        elif item.role == "developer" and 0 < before < len(self.waiting):
            # When Codex sends its tools as an item, its system prompt is the next one.
            last, first = self.waiting[before - 1 : before + 1]
            if (last.kind, first.kind, first.name) == ("tools", "notice", ""):
                self.waiting[before] = Entry("system", first.size)


def nested_calls(script: str) -> list[tuple[str, str]]:
    names_and_code = _NESTED_CALL.split(script, _MAX_NESTED)
    made = []
    for name, code in zip(names_and_code[1::2], names_and_code[2::2], strict=True):
        about = ""
        if name == "apply_patch" and (found := _PATCH_FILE(code) or _PATCH_FILE(script)):
            about = found[1]
        elif name == "exec_command" and (found := _COMMAND(code)):
            about = command_family(found[2].replace("\\n", "\n").replace('\\"', '"'))
        made.append((name[:MAX_NAME], about[:MAX_NAME]))
    return made


class ResponsesMeter(Meter):
    def __init__(self, calls: Calls) -> None:
        super().__init__(calls)
        self._items = WireItems(calls=calls)
        self._unfinished: dict[EntryKind, int] = {}  # what has come of an item that is not done
        self._usage: ApiUsage | None = None
        self._searches = 0
        self._hosted = _ToolUsage()

    def event(self, data: bytes) -> None:
        event = decode(_EVENT, data)
        kind = event.type
        if event.delta:
            of: EntryKind = "reply" if "text" in kind else "call"
            of = "thinking" if "reasoning" in kind else of
            self._unfinished[of] = self._unfinished.get(of, 0) + len(event.delta) - len('""')
            self.started = True
        elif kind == "response.output_item.done":
            self._item(event.item)
        elif event.response:
            self._response(event.response, kind in ENDINGS)
        elif kind == "error":
            self.error = str(event.error or Problem(code=event.code, message=event.message))
        elif event.rate_limits and event.metered_limit_name in (None, "codex"):
            self._limits(event.rate_limits)
        elif not kind:
            self._response(event, event.status not in ("queued", "in_progress"))

    def close(self) -> None:
        unfinished = [Entry(kind, size) for kind, size in self._unfinished.items()]
        self.entries = self._items.waiting + unfinished
        billed = (self._hosted.web_search or _Searches()).num_requests
        searches = self._searches if billed is None else billed
        usage = self._usage.counts(searches) if self._usage else Usage()
        if usage.total or (self.complete and not self.started):  # A warm-up makes nothing.
            self.usage, self.counted_output = usage, self.complete

    def turns(self, turn: Turn) -> list[Turn]:
        """Images are made by another model, which the reply does not name."""
        if not (usage := (self._hosted.image_gen or ApiUsage()).counts()).total:
            return [turn]
        made = replace(turn, key=f"{turn.key}#image", model="image_generation", usage=usage)
        return [turn, replace(made, tier="", entries=[], purpose="background", exchange=None)]

    def _response(self, response: _Response, ended: bool) -> None:
        self.id, self.model = response.id or self.id, response.model or self.model
        self.named, self._usage = bool(_ISSUED(self.id)), response.usage or self._usage
        if response.service_tier:
            self.tier = tier_of(response.service_tier)
        if response.error:
            self.error = str(response.error)
        if ended and (response.id or response.usage or response.output):
            self._hosted = response.tool_usage or self._hosted
            cause = response.incomplete_details and response.incomplete_details.reason
            self.complete, self.stop_reason = True, cause or str(response.status or "completed")
            if isinstance(response.output, list) and not self._items.waiting:
                for raw in response.output:
                    self._item(raw)

    def _item(self, raw: Raw) -> None:
        self.output.append(raw.copy())
        self.started, self._unfinished = True, {}
        with suppress(*BAD_DATA):  # An item that cannot be read must not cost us the usage.
            self._items.add(item := item_of(raw))
            if item.type == "web_search_call":  # Opening a page, or finding in one, is free.
                action = item.action and decode(_ACTION, item.action)
                self._searches += not action or action.type == "search"
            elif item.role == "assistant" and not self.text and (parts := item.parts()):
                self.text = decode(_TEXT, parts[0].text)[:MAX_REPLY_TEXT]

    def _limits(self, limits: _Limits) -> None:
        for name in CODEX_WINDOWS:
            if window := getattr(limits, name):
                for field, value in msgspec.structs.asdict(window).items():
                    if value is not None:
                        self.limits[f"x-codex-{name}-{field.replace('_', '-')}"] = str(value)
