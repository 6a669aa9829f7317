"""Reads GitHub Copilot CLI's events.

Recent versions log each request. Older ones log only a sum for each model, when they exit: for that
run in some versions, and since the conversation began in others.
"""

from pathlib import Path
from typing import Self

import msgspec
from msgspec import Raw, Struct, field
from msgspec.structs import astuple, replace

from scrimp.core.jsonish import decode
from scrimp.core.turn import Count, Entry, Findings, Thread, Total, Usage
from scrimp.logs.context import Context
from scrimp.logs.counts import GrossUsage, request, summed
from scrimp.logs.reader import LogReader, milliseconds


class _Call(GrossUsage):
    model: str = ""
    api_call_id: str | None = None


class _Requests(Struct, gc=False):
    count: Count = 0


class _Metrics(Struct, gc=False):
    requests: _Requests = field(default_factory=_Requests)
    usage: GrossUsage = field(default_factory=GrossUsage)

    def numbers(self) -> list[int]:
        return [self.requests.count, *astuple(self.usage.counts())]


class _Place(Struct, gc=False):
    cwd: str = ""


class _Tool(Struct, rename="camel", gc=False):
    tool_call_id: str = ""
    name: str = ""
    arguments: Raw = Raw()


class _Result(Struct, gc=False):
    content: Raw = Raw()


class _Data(Struct, rename="camel", gc=False):
    context: _Place = field(default_factory=_Place)
    usage: _Call = field(default_factory=_Call)
    model_metrics: dict[str, _Metrics] = {}
    agent_name: str = ""
    content: Raw = Raw()
    summary_content: Raw = Raw()
    tool_requests: list[_Tool] | None = None
    tool_call_id: str = ""
    result: _Result | None = None


class _Event(Struct, rename="camel", gc=False):
    type: str = ""
    id: str = ""
    timestamp: str = ""
    agent_id: str | None = None
    data: Raw = Raw(b"{}")


_EVENT = msgspec.json.Decoder(_Event)
_DATA = msgspec.json.Decoder(_Data)
_MESSAGES = (
    "user.message",
    "assistant.message",
    "tool.execution_complete",
    "session.compaction_complete",
)
_RUNS = ("session.start", "session.resume", "session.shutdown")
_READ = frozenset((*_MESSAGES, *_RUNS, "subagent.started", "session.usage_record"))


class Reader(LogReader):
    thread: Thread = Thread("copilot", "")
    sums: dict[str, list[int]] = {}  # by model, at the last exit
    itemised: bool = False  # whether a request has been logged since then
    replies: int = 0  # in this run
    began: int = 0  # when this run did
    context: Context = field(default_factory=Context)

    @classmethod
    def start(cls, path: str) -> Self:
        return cls(Thread("copilot", Path(path).parent.name))

    def read(self, record: bytes, found: Findings) -> None:
        event = decode(_EVENT, record)
        if event.type not in _READ:
            return
        data = decode(_DATA, event.data)
        thread = replace(self.thread, subagent=event.agent_id or "")
        self.replies += event.type == "assistant.message"
        if event.type == "session.start":
            self.thread = replace(self.thread, project=data.context.cwd)
        elif event.type == "session.resume":
            self.replies = 0  # The last run may have ended with no sums.
        elif event.type == "subagent.started" and thread.subagent:
            found.threads.append(replace(thread, role=data.agent_name))
        elif event.type == "session.usage_record":
            self._request(event, thread, data.usage, found)
        elif event.type == "session.shutdown":
            self._exit(event, {m: each.numbers() for m, each in data.model_metrics.items()}, found)
        elif event.type in _MESSAGES and not thread.subagent:
            self._message(event.type, data, found)
        if event.type in _RUNS and event.timestamp:
            self.began = milliseconds(event.timestamp)

    def pause(self, found: Findings) -> None:
        self.context.pause(found)

    def _request(self, event: _Event, thread: Thread, call: _Call, found: Findings) -> None:
        if not (usage := call.counts()).total:
            return
        at, self.itemised = milliseconds(event.timestamp), True
        turn = request(f"{event.id} {at}", at, thread, call.model, usage, call.api_call_id)
        if thread.subagent:
            found.turns.append(turn)
        else:
            self.context.hold(turn, found)

    def _message(self, kind: str, data: _Data, found: Findings) -> None:
        context = self.context
        if kind == "user.message":
            context.waiting.append(Entry("user", len(data.content)))
        elif kind == "assistant.message":
            tools = data.tool_requests or ()
            calls = [context.call(t.tool_call_id, t.name, t.arguments) for t in tools]
            context.replied([Entry("reply", len(data.content)), *calls], found)
        elif kind == "tool.execution_complete":
            context.result(data.tool_call_id, len(data.result.content) if data.result else 0)
        elif data.summary_content:
            context.compacted(len(data.summary_content))

    def _exit(self, event: _Event, sums: dict[str, list[int]], found: Findings) -> None:
        at = milliseconds(event.timestamp)
        for model, (requests, *counts) in ({} if self.itemised else self._gained(sums)).items():
            if (usage := Usage(*counts)).total:
                name = f"{event.id} {at} {model}"
                found.turns.append(summed(name, at, self.thread, model, usage, requests))
                if self.began:  # The run's count starts from nothing.
                    found.totals.append(Total(self.thread, self.began, self.began, {}, until=0))
        self.sums, self.replies, self.itemised = sums or self.sums, 0, False

    def _gained(self, sums: dict[str, list[int]]) -> dict[str, list[int]]:
        """Sums include the earlier ones if all have grown, and this run's replies are too few."""
        gained = dict(sums)
        for model, before in self.sums.items():
            gained[model] = [n - b for n, b in zip(sums.get(model, ()), before, strict=False)]
            if min(gained[model], default=-1) < 0:
                return sums
        unseen = sum(numbers[0] for numbers in sums.values()) - self.replies
        return gained if 2 * unseen > sum(n[0] for n in self.sums.values()) else sums
