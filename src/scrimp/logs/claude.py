"""Reads Claude Code's transcripts: conversations, subagents and the record of side calls."""

import os
import re
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.subjects import MAX_NAME
from scrimp.core.turn import Billing, Entry, Findings, Payer, Thread, Total, Turn, Usage
from scrimp.logs.claude_records import Attachment, Instructions, Record, parse
from scrimp.logs.reader import LogReader, milliseconds
from scrimp.wire.anthropic_content import Block, Calls, add_entries, preamble
from scrimp.wire.anthropic_usage import (
    Message,
    is_free_refusal,
    issued_by_provider,
    iteration_turns,
)

_OPEN_REPLIES = 8  # Older versions interleave the replies of parallel subagents in one file.
_MAX_WAITING = 2000
_SIDE_CALLS = "model-calls"
_CLOUDS = ("bedrock", "vertex", "foundry", "mantle", "anthropicAws")
_BILLING: dict[str | None, Billing] = {"key": "api", "token": "api", "login": "subscription"}
_SKILL = re.compile(r'"?Base directory for this skill: [^\n]*?([\w.:-]+)(?:\\n|\n)').match


class _Meta(Struct):
    agentType: str = ""


_META = msgspec.json.Decoder(_Meta)
_INSTRUCTIONS = msgspec.json.Decoder(list[Instructions])


class Reader(LogReader):
    thread: Thread = Thread("claude", "")
    own_session: str = ""  # what the file's name says
    payer: Payer = Payer()
    waiting: list[Entry] = []  # what entered the context since the last request
    calls: Calls = {}
    skill: str = ""  # the latest to be called
    replies: dict[str, Turn] = {}  # the latest ones, which may get more lines
    side_models: dict[str, str] = {}  # of the side calls in flight, by their source
    latest: str = ""  # the latest timestamp, for records that have none
    forked: bool = False
    total: Total | None = None  # the last one, until the conversation moves on

    @classmethod
    def start(cls, path: str) -> Self:
        folder, name = os.path.split(path)
        stem = name.partition(".")[0]
        parent, nested, _ = f"{folder}{os.sep}".rpartition(f"{os.sep}subagents{os.sep}")
        session = os.path.basename(parent) if nested else stem
        thread = Thread("claude", session)
        if stem.startswith("agent-"):
            try:
                role = decode(_META, Path(folder, f"{stem}.meta.json").read_bytes()).agentType
            except (OSError, *BAD_DATA):
                role = ""
            thread = Thread("claude", session, "", stem.removeprefix("agent-"), role[:MAX_NAME])
        return cls(thread, session)

    def read(self, record: bytes, found: Findings) -> None:
        line = parse(record)
        kind, message = line.type, line.message
        if line.timestamp > self.latest:
            self.latest = line.timestamp
            if self.total:
                found.totals.append(replace(self.total, until=milliseconds(line.timestamp)))
                self.total = None
        if kind == "assistant" and message:
            self._reply(line, message, found)
        elif kind == "user" and message:
            self._user(line, message)
        elif kind == "attachment" and line.attachment:
            self._attachment(line, line.attachment, found)
        elif kind == "system" and line.subtype == "compact_boundary":
            self.waiting = [Entry("reset")]
        elif kind == "api-request-shape" and line.shape:
            self.waiting += preamble(line.shape.system, line.shape.tools)
        elif kind == "api-request-route":
            cloud = line.provider in _CLOUDS
            self.payer = Payer("cloud" if cloud else _BILLING.get(line.credential, ""))
        elif kind == "cost-state" and line.model_usage and self.latest:
            usage = {model: total.counts() for model, total in line.model_usage.items()}
            thread = Thread("claude", line.session_id or self.own_session, self.thread.project)
            at = milliseconds(self.latest)
            self.total = Total(thread, line.start_time, at, usage, self.forked)
            found.totals.append(self.total)

    def pause(self, found: Findings) -> None:
        found.turns += self.replies.values()
        del self.waiting[:-_MAX_WAITING]

    def _thread(self, line: Record) -> Thread:
        thread = self.thread
        session = line.session_id or thread.session
        subagent = line.agent_id or ((thread.subagent or "sidechain") if line.is_sidechain else "")
        if session != thread.session or subagent != thread.subagent or not thread.project:
            # The folder in a record follows the agent's `cd`, so the first one is the project.
            project = (session == thread.session and thread.project) or line.cwd or ""
            self.thread = thread = Thread("claude", session, project, subagent, thread.role)
        return thread

    def _reply(self, line: Record, message: Message, found: Findings) -> None:
        copied = bool(line.forked_from) or line.request_session_id not in (None, line.session_id)
        self.forked |= copied
        usage = message.usage.counts() if message.usage else Usage()
        if not message.usage or not usage.total or is_free_refusal(message):
            # The client's own rows have no tokens, nor do the copies that a compaction keeps.
            if message.model != "<synthetic>":
                add_entries(self.waiting, message.content, self.calls, "reply")
            return

        name = message.id or ""
        named = bool(line.request_id and issued_by_provider(name))
        if not named:
            name += line.request_id or f" {usage.input} {usage.cache_write} {usage.cache_read}"
        turn = self.replies.get(name)
        if turn is None:
            at = milliseconds(line.timestamp or self.latest)
            # With no request id, a relay may reuse the message id; a true copy keeps its time.
            key = name if line.request_id else f"{name} {at}"
            model, tier = message.model or "", message.usage.tier()
            thread, entries, self.waiting = self._thread(line), self.waiting, []
            turn = Turn(key, at, thread, model, usage, tier, entries, self.payer, not named, copied)
            if len(self.replies) >= _OPEN_REPLIES:
                found.turns.append(self.replies.pop(next(iter(self.replies))))
            self.replies[name] = turn
        elif line.is_sidechain and not turn.thread.subagent:
            return  # A side question replays its parent's reply.
        elif usage.total >= turn.usage.total:
            turn.usage = usage
            if message.stop_reason:
                turn.tier = message.usage.tier() or turn.tier
        add_entries(turn.entries, message.content, self.calls, "reply")
        if turn.entries and turn.entries[-1].name == "Skill":
            self.skill = turn.entries[-1].detail
        if message.usage.iterations:
            found.turns += iteration_turns(turn, message.usage.iterations, message.content)

    def _user(self, line: Record, message: Message) -> None:
        content = message.content
        if line.is_compact_summary:
            add_entries(self.waiting, content, self.calls, "summary")
        elif not line.is_meta:
            if not self.thread.project and line.cwd:
                self._thread(line)
            add_entries(self.waiting, content, self.calls, "user")
        elif skill := (line.source_call and self.skill) or _skill_named_in(message):
            add_entries(self.waiting, content, self.calls, "skill", skill)
        elif line.agent_id != _SIDE_CALLS:
            add_entries(self.waiting, content, self.calls, "notice")

    def _attachment(self, line: Record, attachment: Attachment, found: Findings) -> None:
        if attachment.type == "model_call":
            self._side_call(line, attachment, found)
        elif attachment.type == "instructions" and attachment.files:
            for file in decode(_INSTRUCTIONS, attachment.files):
                path = file.path[:MAX_NAME]
                self.waiting.append(Entry("instructions", len(file.content), "", path))
        elif attachment.type == "skill_listing":
            self.waiting.append(Entry("skill", len(line.rendered)))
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
                call.came.usage.counts(),
                call.came.usage.tier(),
                anonymous=True,
                purpose="compaction" if "compact" in source else "background",
            )
            found.turns += [turn, *iteration_turns(turn, call.came.usage.iterations or [], None)]


def _skill_named_in(message: Message) -> str:
    """A skill that the user invokes has no call, and its text starts by naming its folder."""
    first = message.content[0] if isinstance(message.content, list) and message.content else None
    if isinstance(first, Block):
        text = bytes(memoryview(first.text)[:1000]).decode(errors="replace")
    else:
        text = message.content[:1000] if isinstance(message.content, str) else ""
    found = _SKILL(text)
    return found[1] if found else ""
