"""Reads Codex's rollouts.

A `token_usage_record` names its response, which is its key. Before those existed there were only
`token_count` snapshots, which repeat, and which a fork copies from its parent with new timestamps.
A snapshot's key is its counts and the thread that made the request, so a copy has the same one.
"""

import os
import re
from contextlib import suppress
from typing import Self

import msgspec
import xxhash
from msgspec import Raw

from scrimp.core.accounts import account_id
from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.subjects import MAX_NAME
from scrimp.core.turn import Findings, Payer, Quota, Thread, Turn, Usage
from scrimp.logs.codex_context import Context
from scrimp.logs.codex_records import (
    Billed,
    CompactionLine,
    Event,
    EventLine,
    Header,
    HeaderLine,
    ItemLine,
    Limits,
    Record,
    Snapshot,
    Source,
    Spawn,
    Subagent,
    TurnLine,
    UsageLine,
    Window,
    parse,
    parse_lines,
    usage_of,
)
from scrimp.logs.codex_switch import Switch
from scrimp.logs.lines import Block
from scrimp.logs.reader import LogReader, milliseconds
from scrimp.wire.openai import tier_of
from scrimp.wire.responses_items import Part

_RECENT_SNAPSHOTS = 32
_RECORDS_SINCE = [0, 151]
_TIMED_ID = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7").match
_LIMITS = msgspec.json.Decoder(Limits | None)


class Reader(LogReader, gc=False):
    thread: Thread = Thread("codex", "")
    own: str = ""  # this thread's id
    lineage: dict[str, int] = {}  # when this thread and its known ancestors began, by id
    origin: str = ""  # the oldest thread whose history this file is known to copy, or its own
    maker: str = ""  # the thread that made this turn's requests; empty if it is not named
    turn_id: str = ""
    recorded: bool = False  # this turn has usage records, so its snapshots add nothing
    logs_records: bool = False  # the version that began the file writes them
    inherits: bool = False  # the running total starts from a parent's, which the file lacks
    summarising: bool = False
    model: str = ""
    tier: str = ""
    payer: Payer = Payer()
    total: list[int] = []  # the running total in the latest snapshot
    recent: list[int] = []  # hashes of the latest snapshots
    quotas: dict[int, Quota] = {}  # not reported yet, by the length of their window
    context: Context = msgspec.field(default_factory=Context)
    switch: Switch = msgspec.field(default_factory=Switch)

    @classmethod
    def start(cls, path: str) -> Self:
        own = os.path.basename(path).partition(".")[0][-36:]  # in case the header is unreadable
        return cls(Thread("codex", own), own, origin=own, maker=own)

    def read(self, record: bytes, found: Findings) -> None:
        if (line := parse(record)) and (problems := self.read_lines([line], found)):
            raise ValueError(problems[0])

    def lines_of(self, block: Block) -> list[Record | bytes]:
        return parse_lines(block)

    def read_lines(self, lines: list[Record | bytes], found: Findings) -> dict[int, str]:
        problems = {}
        for position, line in enumerate(lines):
            try:
                # `isinstance` is slow to refuse a Struct's class.
                if type(line) is EventLine and line.payload:
                    self._event(line.payload, line.timestamp, found)
                elif type(line) is ItemLine and line.payload:
                    self.switch.went_on(found)
                    self.context.add(line.payload)
                    self.summarising = bool(line.metadata and line.metadata.compaction_output)
                elif type(line) is UsageLine and line.payload:
                    self._record(line.payload, line.timestamp, found)
                elif type(line) is TurnLine and line.payload:
                    self._enter_turn(line.payload.turn_id or self.turn_id)
                    self.model = line.payload.model or self.model
                    self.switch.settled(line.payload)
                elif type(line) is CompactionLine and line.payload:
                    self.context.compacted(line.payload)
                    self.switch.compacted(line.payload)
                elif type(line) is HeaderLine and line.payload:
                    self._header(line.payload)
                elif isinstance(line, bytes) and (problem := self.try_read(line, found)):
                    problems[position] = problem
            except BAD_DATA as error:
                problems[position] = str(error)
        return problems

    def pause(self, found: Findings) -> None:
        found.quotas += self.quotas.values()
        self.quotas = {}
        self.context.trim()

    def _event(self, event: Event, timestamp: str, found: Findings) -> None:
        if event.type == "token_count":
            at = milliseconds(timestamp)
            if event.rate_limits:
                with suppress(*BAD_DATA):
                    self._limits(event.rate_limits, at)
            if event.info:
                self._snapshot(event.info, at, found)
        elif event.type == "item_completed" and event.item:
            self.context.completed(event.item)
        elif event.type in ("task_started", "turn_started"):
            self._enter_turn(event.turn_id or "")
            self.switch.started(event, found)
        elif event.type in ("task_complete", "turn_complete", "turn_aborted"):
            self.switch.ended(found)
        elif event.type == "thread_settings_applied" and (settings := event.thread_settings):
            self.model, self.tier = settings.model or self.model, tier_of(settings.service_tier)

    def _header(self, meta: Header) -> None:
        """The first is the file's own. Those of its ancestors follow, if it copies their lines."""
        name = meta.id or self.own
        parent, role = _spawned_by(meta)
        root = meta.session_id if role and meta.session_id not in (None, name) else parent
        if not self.lineage:
            self.own = self.origin = name
            self.thread = Thread("codex", root or name, meta.cwd or "", name if role else "", role)
            version = re.findall(r"\d{1,9}", meta.cli_version or "")
            self.logs_records = [int(number) for number in version] >= _RECORDS_SINCE
            self.inherits = meta.history_base is not None
            if meta.creator_account_id and meta.model_provider == "openai":
                self.payer = Payer("subscription", account_id(meta.creator_account_id))
            if system := meta.base_instructions:
                self.context.system(len(system.text if isinstance(system, Part) else system))
        elif name == self.thread.session and root:
            self.thread = msgspec.structs.replace(self.thread, session=root)
        if self.origin in (name, self.own) or name not in self.lineage:
            self.maker = self.origin = meta.forked_from_id or name
        self.lineage |= {n: _began(n) for n in (name, meta.forked_from_id, parent) if n}

    def _enter_turn(self, turn_id: str) -> None:
        """Ids hold their time, and a turn is that of the last thread to begin before it."""
        if turn_id and turn_id == self.turn_id:
            return
        self.turn_id, self.recorded, self.maker = turn_id, False, self.origin
        if len(self.lineage) > 1 and (began := _began(turn_id)):
            makers = [name for name, since in self.lineage.items() if since <= began]
            self.maker = max(makers, key=self.lineage.__getitem__, default="")

    def _record(self, record: Billed, timestamp: str, found: Findings) -> None:
        if not record.usage or not record.response_id:
            return
        at, usage = milliseconds(timestamp), usage_of(record.usage.numbers())
        self.recorded = True
        if usage.total:
            # A compaction that the provider does has no reply in the log.
            compaction = self.summarising or not self.context.has_reply()
            turn = self._turn(record.response_id, at, usage, record.thread_id or self.own)
            turn.model = record.model or self.model
            turn.purpose = "compaction" if compaction else ""
            self.switch.requested(turn, found)

    def _snapshot(self, snapshot: Snapshot, at: int, found: Findings) -> None:
        total = snapshot.total_token_usage.numbers() if snapshot.total_token_usage else []
        last = snapshot.last_token_usage.numbers() if snapshot.last_token_usage else []
        mark = xxhash.xxh3_64_intdigest(f"{total}{last}".encode())
        if mark in self.recent or (total and total == self.total):
            return
        self.recent.append(mark)
        del self.recent[:-_RECENT_SNAPSHOTS]
        before, self.total = self.total, total
        if self.recorded or not (total or last):
            return
        if self.inherits and not before and not (last and self.context.has_reply()):
            return  # It is the parent's last snapshot, or cannot be told apart from it.
        if not self.maker or (self.logs_records and self.maker != self.own):
            return  # A copy, whose original has a key that this file does not show.
        usage = usage_of(last or _growth(before, total))
        if usage.total:
            self.context.replies_follow_counts |= not before and not self.context.has_reply()
            maker = self.maker if _began(self.turn_id) else self.own
            turn = self._turn(f"codex {self.maker} {mark}", at, usage, maker)
            turn.anonymous = True
            self.switch.requested(turn, found)

    def _turn(self, key: str, at: int, usage: Usage, maker: str) -> Turn:
        copied = maker != self.own
        if copied:  # Its line has the time of the fork.
            at = min(at, _began(self.turn_id) or at)
        entries = self.context.take()
        thread, model, tier, payer = self.thread, self.model, self.tier, self.payer
        return Turn(key, at, thread, model, usage, tier, entries, payer, copied=copied)

    def _limits(self, raw: Raw, at: int) -> None:
        if not (limits := decode(_LIMITS, raw)):
            return
        if limits.primary or limits.secondary or limits.plan_type:
            self.payer = Payer("subscription", self.payer.account)
        # Some models have limits of their own, and a copied reading is older than its line.
        if limits.limit_id in (None, "codex") and self.maker == self.own:
            for window in (limits.primary, limits.secondary):
                if window and (minutes := window.window_minutes):
                    reading = at, window.used_percent, _resets_at(window, at)
                    self.quotas[minutes] = Quota("codex", self.payer, minutes, *reading)


def _began(name: str) -> int:
    """The time in a version 7 UUID, or 0 for any other id."""
    found = _TIMED_ID(name)
    return int(found[1] + found[2], 16) if found else 0


def _spawned_by(meta: Header) -> tuple[str | None, str]:
    """A subagent's parent, if it is named, and its role. Other threads have no role."""
    kind = meta.source.subagent if isinstance(meta.source, Source) else None
    if not kind and not meta.parent_thread_id:
        return None, ""
    details = kind if isinstance(kind, Subagent) else Subagent(other=kind)
    spawn = details.thread_spawn or Spawn()
    role = spawn.agent_role or spawn.agent_type or details.other or "default"
    return meta.parent_thread_id or spawn.parent_thread_id, role[:MAX_NAME]


def _growth(before: list[int], total: list[int]) -> list[int]:
    """What a running total gained. One that fell has started again from nothing."""
    gained = [now - then for then, now in zip(before, total, strict=False)]
    return gained if gained and min(gained) >= 0 else total


def _resets_at(window: Window, at: int) -> int | None:
    if isinstance(window.resets_at, str):
        return milliseconds(window.resets_at)
    if window.resets_at is not None:
        return window.resets_at * 1000
    return None if window.resets_in_seconds is None else at + window.resets_in_seconds * 1000
