"""Gives each conversation of a running experiment its profile, without reading the ledger.

Whether a conversation takes part is settled once, and kept in a small file, so that a restart or a
second proxy agrees. The file names the conversation that it counts with, or is empty.
"""

import os
from contextlib import suppress

from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from scrimp.core.jsonish import BAD_DATA
from scrimp.core.recent import Recent
from scrimp.core.turn import REPLY_KINDS, Thread
from scrimp.govern.experiments import Experiment, running, running_path
from scrimp.proxy.conversations import REMEMBERED
from scrimp.proxy.drafts import Draft
from scrimp.proxy.terminals import Terminal
from scrimp.system.files import write_atomically
from scrimp.wire.api import Api
from scrimp.wire.items import read_item

_OPENING_ITEMS = 30
_OF_A_PAST = {"summary", "result", *REPLY_KINDS}


class Trials:
    def __init__(self) -> None:
        self._path = running_path()
        self._stamp: tuple[int, int] | None = None
        self._experiment: Experiment | None = None
        self._roots: Recent[str, str] = Recent(REMEMBERED)
        self._warmed: Recent[str, None] = Recent(REMEMBERED)
        self._marked: Recent[str, None] = Recent(REMEMBERED)

    def current(self) -> Experiment | None:
        """It costs one `stat` while the file stays the same."""
        stamp = None
        with suppress(OSError):
            status = os.stat(self._path)
            stamp = status.st_ino, status.st_mtime_ns
        if stamp != self._stamp:
            self._stamp, self._experiment = stamp, None
            self._roots.clear()
            self._marked.clear()
            self._experiment = running()
        return self._experiment

    def tag(self, thread: Thread) -> str:
        """What the ledger keeps with a request."""
        root = self._roots.get(_name(thread))
        return f"{self._experiment.id} {root}" if self._experiment and root else ""

    def assign(
        self, experiment: Experiment, api: Api, draft: Draft, thread: Thread, terminal: Terminal
    ) -> Terminal:
        name, asked = _name(thread), draft.asked
        usual = terminal.choices.profile == experiment.usual
        root = self._roots[name] if name in self._roots else self._read(experiment, name)
        if not asked.items:  # The request that continues a warm-up holds the whole history.
            self._warmed[name] = None
        elif not (thread.subagent or asked.purpose):
            if root is None:
                root = self._root(experiment, api, draft, name) if usual else ""
                self._write(experiment, name, root)
            if root and name not in self._marked:
                self._mark(experiment, _lineage(api, draft), name, root, len(asked.items))
        if root is not None:
            self._roots[name] = root
        if not (root and usual):
            return terminal
        choices = replace(terminal.choices, profile=experiment.profile_of(root))
        return replace(terminal, choices=choices)

    def _root(self, experiment: Experiment, api: Api, draft: Draft, name: str) -> str:
        """Itself if it is new, and for a fork the conversation that it came from."""
        if draft.asked.previous and name not in self._warmed:
            return ""
        entries = api.describe(draft.asked.items[:_OPENING_ITEMS], {}, after_reply=False)
        if not any(entry.kind in _OF_A_PAST for entry in entries):
            return name
        lineage = _lineage(api, draft)
        return (lineage and self._read(experiment, lineage)) or ""

    def _mark(self, experiment: Experiment, lineage: str, name: str, root: str, items: int) -> None:
        """So that its forks find it. Past its opening there is nothing more to look for."""
        if lineage:
            self._write(experiment, lineage, root)
        if lineage or items >= _OPENING_ITEMS:
            self._marked[name] = None

    def _read(self, experiment: Experiment, name: str) -> str | None:
        with suppress(FileNotFoundError):
            return (self._path.with_name(experiment.id) / name).read_text("ascii")
        return None

    def _write(self, experiment: Experiment, name: str, root: str) -> None:
        write_atomically(self._path.with_name(experiment.id) / name, root.encode())


def _name(thread: Thread) -> str:
    return xxh3_64_hexdigest(thread.session.encode())


def _lineage(api: Api, draft: Draft) -> str:
    """A fork copies the first prompt, and the id of the first tool call."""
    with suppress(*BAD_DATA):
        for item in () if draft.asked.previous else draft.asked.items[:_OPENING_ITEMS]:
            for call in read_item(draft.reader, item).calls:
                return xxh3_64_hexdigest(api.opening(draft.asked) + call.id.encode())
    return ""
