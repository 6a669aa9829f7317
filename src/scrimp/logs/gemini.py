"""Reads Gemini CLI's chats: one JSON document in older versions, and JSON lines since.

A message is written again whenever it changes, and again in checkpoints and migrated copies. Its id
is its key. Rewinds and patches edit the history, and take nothing off the bill.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Self

from msgspec import Raw, Struct
from msgspec.structs import replace

from scrimp.core.turn import Entry, Findings, Thread, Turn, Usage
from scrimp.logs.documents import BadMessages, neighbour
from scrimp.logs.gemini_records import Record, calls, parse, parts
from scrimp.logs.reader import MAX_WAITING, LogReader, milliseconds
from scrimp.wire.anthropic_content import Calls
from scrimp.wire.gemini_parts import Part

_UUID_LENGTH = 32


class _Registry(Struct):
    projects: dict[str, str] = {}  # each folder's short name


class Reader(LogReader):
    thread: Thread = Thread("gemini", "")
    stem: str = ""  # of the file's name
    model: str = ""  # the last one named; an empty reply names none
    latest: int = 0  # the time of the newest message; an earlier one is being written again
    latest_keys: list[str] = []  # the messages of that millisecond
    waiting: list[Entry] = []  # what entered the context before the open reply
    reply: Turn | None = None  # the latest one, which may be written again; with its own entries
    results: list[Entry] = []  # of its calls
    calls: Calls = {}

    @classmethod
    def start(cls, path: str) -> Self:
        file = Path(path)
        chats = next((folder for folder in file.parents if folder.name == "chats"), file.parent)
        stem, project = file.name.partition(".")[0], _project(chats.parent)
        parent, *nested = file.relative_to(chats).parts
        return cls(Thread("gemini", parent if nested else stem, project, stem * bool(nested)), stem)

    @staticmethod
    def is_document(path: str) -> bool:
        return path.endswith(".json")

    def read(self, record: bytes, found: Findings) -> None:
        line = parse(record)
        if line.type:
            self._message(line, found)
            return
        if line.session_id and not self.thread.subagent:
            subagent = self.stem if bytes(line.kind) == b'"subagent"' else ""
            self.thread = replace(self.thread, session=line.session_id, subagent=subagent)
        self._history((line.changes or line).messages or [], found)

    def pause(self, found: Findings) -> None:
        if self.reply and self.reply.usage.total:
            found.turns.append(replace(self.reply, entries=self.waiting + self.reply.entries))
        del self.waiting[:-MAX_WAITING]

    def _history(self, messages: list[Raw], found: Findings) -> None:
        bad = BadMessages()
        for message in messages:
            with bad:
                self._message(parse(message), found)
        bad.report()

    def _message(self, message: Record, found: Findings) -> None:
        if message.type not in ("user", "gemini") or not (message.timestamp or message.tokens):
            return
        at, key = milliseconds(message.timestamp), self._key(message)
        self.model = message.model or self.model
        if self.reply and self.reply.key == key:
            self._update(self.reply, message, found)
            return
        if at < self.latest or key in self.latest_keys:
            if message.tokens and (usage := message.tokens.counts()).total:
                found.turns.append(self._turn(key, at, usage))
            return
        self.latest_keys = [*self.latest_keys[-MAX_WAITING:], key] if at == self.latest else [key]
        self.latest = at
        self._close(found)
        content = parts(message.content) if message.type == "user" else []
        if not any(part.function_response for part in content):
            self.waiting += self.results  # Older versions keep them only beside their calls.
        self.results = []
        for part in content:
            self._prompt(part)
        if message.type == "gemini":
            self.reply = self._turn(key, at, Usage())
            self._update(self.reply, message, found)

    def _key(self, message: Record) -> str:
        name = str(message.id or f"{message.type} {message.timestamp}")
        if message.id and len(name) >= _UUID_LENGTH:
            return f"gemini {name}"
        return f"gemini {self.thread.session} {self.thread.subagent} {name}"

    def _turn(self, key: str, at: int, usage: Usage) -> Turn:
        return Turn(key, at, self.thread, self.model, usage, anonymous=True)

    def _update(self, reply: Turn, message: Record, found: Findings) -> None:
        if message.tokens and (usage := message.tokens.counts()).total > reply.usage.total:
            reply.usage, reply.model = usage, message.model or reply.model
        content = parts(message.content)
        made = calls(message.tool_calls) or [p.function_call for p in content if p.function_call]
        entries = [Entry("thinking", len(message.thoughts))] * (len(message.thoughts) > len("null"))
        entries += [Entry("reply", p.size()) for p in content if p.text and not p.thought]
        self.calls, self.results = {}, []
        for call in made:
            self.calls[call.id] = about = call.describe()
            entries.append(Entry("call", len(call.args), *about))
            if call.agent_id:  # Older versions name the tool after the subagent.
                role = about[1] or about[0]
                found.threads.append(replace(self.thread, subagent=call.agent_id, role=role))
            if result := parts(call.result):
                self.results.append(Entry("result", sum(part.size() for part in result), *about))
        reply.entries = entries

    def _close(self, found: Findings) -> None:
        """A reply with no tokens was not a request, and only adds to the context."""
        if reply := self.reply:
            self.reply = None
            self.waiting += reply.entries
            if reply.usage.total:
                reply.entries, self.waiting = self.waiting, []
                found.turns.append(reply)

    def _prompt(self, part: Part) -> None:
        entry = part.as_prompt(self.calls)
        if entry.kind == "summary":
            self.waiting = [Entry("reset")]
        self.waiting.append(entry)


def _project(folder: Path) -> str:
    """The folder is named by the project's short name, or in older versions by its hash."""
    with suppress(OSError):
        if marked := (folder / ".project_root").read_text("utf-8-sig", "replace").strip():
            return marked
    for path, name in neighbour(folder.parent.parent / "projects.json", _Registry).projects.items():
        if folder.name in (name, hashlib.sha256(path.encode()).hexdigest()):
            return path
    return ""
