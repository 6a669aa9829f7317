"""Reads Aider's chat history: Markdown, with rounded counts and no time but each chat's start.

The history of typed input beside it has a time for each prompt.
"""

import os
import re
from bisect import bisect_right
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Self

from xxhash import xxh3_64_intdigest

from scrimp.core.turn import Findings, Thread, Usage
from scrimp.logs.counts import request
from scrimp.logs.reader import LogReader, milliseconds
from scrimp.system.git import git

_STARTED = re.compile(r"# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)").fullmatch
_MODEL = re.compile(r"> (Main model|Models?|Editor model): (\S{1,200}) with \S+ edit format").match
_NUMBER = r"(\d[\d,]{0,9}(?:\.\d)?k?)"
_TOKENS = re.compile(
    rf"> Tokens: {_NUMBER} sent(?:, {_NUMBER} cache write)?(?:, {_NUMBER} cache hit)?"
    rf", {_NUMBER} received\."
).match
_TYPED = re.compile(r"^# (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d{6})?)\n\+(.*)", re.M).findall
_BLAMED = re.compile(rb"^[^(]*\(<(.*?)>[^)]*\) # aider chat started at (.{19})", re.M).findall
_MAX_TYPED = 32_000_000
#: How many answers and commands may lie between two prompts.
_LOOK_AHEAD = 20


class Reader(LogReader):
    folder: str = ""
    chat: str = ""  # its local start time, or nothing if it is someone else's
    at: int = 0  # of the latest prompt
    model: str = ""
    editor: str = ""  # in architect mode, it is prompted with the architect's reply
    editing: bool = False
    answered: bool = False  # there has been a request since the latest prompt
    said: int = 0  # a hash of the latest line of a reply
    planned: int = 0  # and of the last line of the architect's
    requests: int = 0

    @classmethod
    def start(cls, path: str) -> Self:
        return cls(os.path.dirname(path))

    def read(self, record: bytes, found: Findings) -> None:
        if not record.endswith(b"\n"):
            raise ValueError("it is still being written")
        line = record.decode("utf-8-sig", "replace").rstrip()
        if started := _STARTED(line):
            theirs = started[1] in _others_chats(self.folder, os.stat(self.folder).st_mtime_ns)
            self.chat, self.at, self.requests = "" if theirs else started[1], _local(started[1]), 0
        elif line.startswith("#### "):
            self._prompt(line.removeprefix("#### "))
        elif named := _MODEL(line):
            is_editor = named[1] == "Editor model"
            self.model, self.editor = (self.model, named[2]) if is_editor else (named[2], "")
        elif self.chat and (counts := _TOKENS(line)):
            self._request(*map(_count, counts.groups("0")), found=found)
        elif line and not line.startswith(">"):
            self.said = _hash(line)

    def _prompt(self, line: str) -> None:
        self.editing = (self.editing and not self.answered) or _hash(line) == self.planned
        self.at, self.answered = self._typed_at(line), False

    def _request(self, *counts: int, found: Findings) -> None:
        """Aider adds cache writes to a prompt that already holds them."""
        sent, write, read, output = counts
        usage = Usage(max(0, sent - 2 * write - read), write, read, output)
        model = self.editor if self.editing and self.editor else self.model
        self.planned = 0 if self.editing else self.said
        self.requests, self.answered = self.requests + 1, True
        thread = Thread("aider", self.chat.replace(" ", "T"), self.folder)
        turn = request(f"{self.chat} {self.requests} {counts}", self.at, thread, model, usage)
        turn.evidence = "estimated"
        found.turns.append(turn)

    def _typed_at(self, prompt: str) -> int:
        with suppress(OSError):
            path = os.path.join(self.folder, ".aider.input.history")
            typed = _typed(path, os.stat(path).st_size) if os.path.isfile(path) else []
            first = bisect_right(typed, self.at, key=lambda entry: entry[0])
            # From the latest entry, since input that repeats it is not saved again.
            later = typed[max(first - 1, 0) : first + _LOOK_AHEAD]
            return max(self.at, next((at for at, text in later if text == prompt), 0))
        return self.at


@lru_cache(1)
def _others_chats(folder: str, _modified: int) -> set[str]:
    """A repository can come with the history of those who worked on it."""
    blame = "blame", "--show-email", "--no-textconv", "HEAD", "--", ".aider.chat.history.md"
    if not (lines := git(Path(folder), *blame)):
        return set()
    own = (git(Path(folder), "config", "user.email") or b"").strip().lower()
    return {start.decode() for author, start in _BLAMED(lines) if author.lower() != own}


@lru_cache(1)
def _typed(path: str, _size: int) -> list[tuple[int, str]]:
    with open(path, encoding="utf-8", errors="replace") as file, suppress(ValueError):
        return sorted((_local(at), text.rstrip()) for at, text in _TYPED(file.read(_MAX_TYPED)))
    return []


def _hash(line: str) -> int:
    return xxh3_64_intdigest(line.strip().encode())


def _local(time: str) -> int:
    return milliseconds(datetime.fromisoformat(time).astimezone().isoformat())


def _count(text: str) -> int:
    return round(float(text.replace(",", "").removesuffix("k")) * (1000 if "k" in text else 1))
