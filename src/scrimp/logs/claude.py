"""Reads Claude Code's transcripts: conversations, subagents and the record of side calls."""

import os
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.subjects import MAX_NAME
from scrimp.core.turn import Billing, Entry, Findings, Payer, Thread, Total, Turn, Usage
from scrimp.logs.claude_login import login_beside
from scrimp.logs.claude_records import (
    Attachment,
    Instructions,
    Record,
    ToolResult,
    parse,
    parse_lines,
)
from scrimp.logs.lines import Block
from scrimp.logs.reader import MAX_WAITING, LogReader, milliseconds
from scrimp.wire.anthropic_content import NO_CALL, Calls, add_entries, preamble
from scrimp.wire.anthropic_usage import (
    ApiUsage,
    Message,
    billed_turns,
    is_free_refusal,
    issued_by_provider,
    refusal_categories,
)
from scrimp.wire.claude_text import add_injected, add_prompt

_OPEN_REPLIES = 2
_OPEN_INTERLEAVED = 8
_HELD_REPLIES = 500
_TOO_LATE = "2100"  # Words sort after this too, so none passes for the latest timestamp.
_NO_USAGE = Usage()
_SIDE_CALLS = "model-calls"
_CLOUDS = ("bedrock", "vertex", "foundry", "mantle", "anthropicAws")
_BILLING: dict[str | None, Billing] = {"key": "api", "token": "api", "login": "subscription"}
#: The attachments that hold more than one kind of text, or name whose it is.
_MIXED = {
    *("queued_command", "nested_memory", "invoked_skills", "file"),
    *("mcp_instructions_delta", "deferred_tools_delta"),
}


class _Meta(Struct):
    agentType: str = ""


class _Reply(Struct, array_like=True, gc=False):
    """A reply has a line for each block, and its output count may grow from line to line."""

    turn: Turn
    usage: ApiUsage
    refusals: list[str] = []


_META = msgspec.json.Decoder(_Meta)
_INSTRUCTIONS = msgspec.json.Decoder(list[Instructions])


class Reader(LogReader, gc=False):
    thread: Thread = Thread("claude", "")
    own_session: str = ""  # what the file's name says
    login: str = ""  # when the file was first read
    payer: Payer = Payer()
    waiting: list[Entry] = []  # what entered the context since the last request
    calls: Calls = {}
    replies: dict[str, _Reply] = {}  # the latest ones, which may get more lines
    side_models: dict[str, str] = {}  # of the side calls in flight, by their source
    latest: str = ""  # the latest timestamp, for records that have none
    last_id: str = ""  # a relay that repeats it names no reply with it
    forked: bool = False
    interleaved: bool = False  # older versions write parallel subagents into their parent's file
    total: Total | None = None  # the last one, until the conversation moves on

    @classmethod
    def start(cls, path: str) -> Self:
        folder, name = os.path.split(path)
        stem = name.partition(".")[0]
        parent, nested, _ = f"{folder}{os.sep}".rpartition(f"{os.sep}subagents{os.sep}")
        if name.endswith(".output"):  # <session>/tasks/<subagent>.output
            parent, nested, _ = folder.rpartition(os.sep)
        session = os.path.basename(parent) if nested else stem
        thread = Thread("claude", session)
        if stem.startswith("agent-") or name.endswith(".output"):
            try:
                with open(f"{folder}/{stem}.meta.json", "rb", buffering=0) as meta:
                    role = decode(_META, meta.read()).agentType
            except (OSError, *BAD_DATA):
                role = ""
            thread = Thread("claude", session, "", stem.removeprefix("agent-"), role[:MAX_NAME])
        return cls(thread, session, login_beside(path))

    def read(self, record: bytes, found: Findings) -> None:
        if problems := self.read_lines([parse(record)], found):
            raise ValueError(problems[0])

    def lines_of(self, block: Block) -> list[Record | ToolResult | bytes]:
        return parse_lines(block)

    def read_lines(
        self, lines: list[Record | ToolResult | bytes], found: Findings
    ) -> dict[int, str]:
        problems = {}
        for position, line in enumerate(lines):
            try:
                if type(line) is Record:  # `isinstance` is slow to refuse a Struct's class.
                    if self.latest < line.timestamp < _TOO_LATE:
                        self.latest = line.timestamp
                        if self.total is not None:
                            self._end_total(self.total, found)
                    if line.type == "assistant" and line.message is not None:
                        self._reply(line, line.message, found)
                    else:
                        self._other(line, found)
                elif type(line) is tuple:
                    tool, subject = self.calls.pop(line[0], NO_CALL)
                    self.waiting.append(Entry("result", line[1], tool, subject))
                elif isinstance(line, bytes) and (problem := self.try_read(line, found)):
                    problems[position] = problem
            except BAD_DATA as error:
                problems[position] = str(error)
        return problems

    def _end_total(self, total: Total, found: Findings) -> None:
        found.totals.append(replace(total, until=milliseconds(self.latest)))
        self.total = None

    def _other(self, line: Record, found: Findings) -> None:
        kind, message = line.type, line.message
        if kind == "user" and message:
            self._user(line, message)
        elif kind == "attachment" and line.attachment:
            self._attachment(line, line.attachment, found)
        elif kind == "system" and line.subtype == "compact_boundary":
            self.waiting = [Entry("reset")]
        elif kind == "api-request-shape" and line.shape:
            self.waiting += preamble(line.shape.system, line.shape.tools)
        elif kind == "api-request-route":
            cloud = line.provider in _CLOUDS
            billing = "cloud" if cloud else _BILLING.get(line.credential, "")
            self.payer = Payer(billing, self.login if billing == "subscription" else "")
        elif kind == "cost-state" and line.model_usage and self.latest:
            usage = {model: total.counts() for model, total in line.model_usage.items()}
            thread = Thread("claude", line.session_id or self.own_session, self.thread.project)
            at = milliseconds(self.latest)
            self.total = Total(thread, line.start_time, at, usage, self.forked)
            found.totals.append(self.total)

    def pause(self, found: Findings) -> None:
        for reply in self.replies.values():
            found.turns += billed_turns(reply.turn, reply.usage, reply.refusals)
        kept = _OPEN_INTERLEAVED if self.interleaved else _OPEN_REPLIES
        self.replies = dict(list(self.replies.items())[-kept:])
        del self.waiting[:-MAX_WAITING]

    def _thread(self, line: Record) -> Thread:
        thread = self.thread
        session = line.session_id or thread.session
        subagent = line.agent_id or ((thread.subagent or "sidechain") if line.is_sidechain else "")
        if session != thread.session or subagent != thread.subagent or not thread.project:
            self.interleaved |= subagent != thread.subagent
            # The folder in a record follows the agent's `cd`, so the first one is the project.
            project = (session == thread.session and thread.project) or line.cwd or ""
            role = "" if thread.role == "headless" else thread.role
            if not subagent and (line.entrypoint or "").startswith("sdk"):
                role = "headless"
            self.thread = thread = Thread("claude", session, project, subagent, role)
        return thread

    def _reply(self, line: Record, message: Message, found: Findings) -> None:
        usage = message.usage
        if usage is None or (not usage.output_tokens and not _billed(message, usage)):
            # The client's own rows have no tokens, nor do the copies that a compaction keeps.
            self.forked |= _is_copy(line)
            if message.model != "<synthetic>":
                add_entries(self.waiting, message.content, self.calls, "reply")
            return
        name = line.request_id or (
            f"{message.id} {usage.input_tokens} {usage.cache_creation_input_tokens}"
            f" {usage.cache_read_input_tokens}"
        )
        reply = self.replies.get(name)
        if reply is None:
            reply = self.replies[name] = _Reply(self._turn(line, message, name), usage)
            if len(self.replies) > _HELD_REPLIES:
                self.pause(found)
        elif (usage.output_tokens or -1) >= (reply.usage.output_tokens or 0):
            reply.usage = usage
        add_entries(reply.turn.entries, message.content, self.calls, "reply")
        if usage.iterations:
            reply.refusals += refusal_categories(message.content)

    def _turn(self, line: Record, message: Message, name: str) -> Turn:
        at = milliseconds(line.timestamp or self.latest)
        issued = message.id if message.id and issued_by_provider(message.id) else ""
        if line.request_id and not line.is_sidechain:
            issued, self.last_id = "" if issued == self.last_id else issued, issued
        if not line.request_id:
            # A relay may give every reply the same id, but only a true copy has the same time.
            key, anonymous = name if issued else f"{name} {at}", True
        elif issued:
            key, anonymous = issued, False  # A side question's replay has a new request id.
        else:
            key, anonymous = name, True
        if copied := _is_copy(line):
            self.forked = True
        thread, model, entries = self._thread(line), message.model or "", self.waiting
        self.waiting = []
        return Turn(key, at, thread, model, _NO_USAGE, "", entries, self.payer, anonymous, copied)

    def _user(self, line: Record, message: Message) -> None:
        content = message.content
        if line.is_compact_summary:
            add_entries(self.waiting, content, self.calls, "summary")
        elif not line.is_meta:
            if not self.thread.project and line.cwd:
                self._thread(line)
            add_prompt(self.waiting, content, self.calls, "user")
        elif line.agent_id != _SIDE_CALLS:
            add_prompt(self.waiting, content, self.calls, "notice")

    def _attachment(self, line: Record, attachment: Attachment, found: Findings) -> None:
        if attachment.type == "model_call":
            self._side_call(line, attachment, found)
        elif attachment.type == "instructions" and attachment.files:
            for file in decode(_INSTRUCTIONS, attachment.files):
                path = file.path[:MAX_NAME]
                self.waiting.append(Entry("instructions", len(file.content), "", path))
        elif attachment.type == "skill_listing":
            self.waiting.append(Entry("skill", len(line.rendered or attachment.content)))
        elif attachment.type in _MIXED and (text := line.rendered or attachment.prompt):
            add_injected(self.waiting, bytes(text), attachment.type)
        elif line.rendered:
            self.waiting.append(Entry("notice", len(line.rendered), attachment.type[:MAX_NAME]))

    def _side_call(self, line: Record, call: Attachment, found: Findings) -> None:
        source = bytes(call.source).decode(errors="replace").strip('"')[:MAX_NAME]
        if call.sent:
            self.side_models[source] = call.sent.model
        if call.came and call.came.usage and call.came.usage.counts().total:
            turn = Turn(
                call.came.request_id or f"{line.session_id} {source} {line.timestamp}",
                milliseconds(line.timestamp),
                replace(self._thread(line), subagent=_SIDE_CALLS, role=""),
                self.side_models.get(source, ""),
                _NO_USAGE,
                payer=self.payer,
                anonymous=True,
                purpose="compaction" if "compact" in source else "background",
            )
            found.turns += billed_turns(turn, call.came.usage, [])


def _billed(message: Message, usage: ApiUsage) -> bool:
    return usage.counts().total > 0 and not is_free_refusal(message)


def _is_copy(line: Record) -> bool:
    return line.forked_from is not None or line.request_session_id not in (None, line.session_id)
