"""Reads Roo Code's tasks."""

import re
from bisect import bisect_left
from pathlib import Path

from msgspec import Struct

from scrimp.core.turn import Findings, Thread
from scrimp.logs.documents import DocumentReader, neighbour
from scrimp.logs.tasks import Model, Task

# Roo names the model only in the details that it adds to each prompt, before the prompt's time.
_MODEL_OR_TIME = re.compile(rb'</name>\\n<model>([^<\\"]{1,200})</model>|"ts":\s*(\d{13})').finditer


class _Item(Struct, rename="camel"):
    root_task_id: str | None = None
    workspace: str = ""
    mode: str = ""


class _Task(Task):
    def __init__(self, folder: Path) -> None:
        super().__init__("roo", folder)
        item = neighbour(folder / "history_item.json", _Item)
        subtask = (folder.name, item.mode) if item.root_task_id else ()
        project = item.workspace or self.thread.project
        self.thread = Thread("roo", item.root_task_id or folder.name, project, *subtask)
        self._prompts: list[tuple[int, str]] = []
        self._latest = ""
        for model, at in (found.groups() for found in _MODEL_OR_TIME(self.history)):
            if model:
                self._latest = model.decode(errors="replace")
            elif self._latest:
                self._prompts.append((int(at), self._latest))
        self._prompts.sort()

    def model_at(self, at: int) -> Model:
        """A request is shown just before its prompt is saved."""
        index = bisect_left(self._prompts, (at, ""))
        return Model(self._prompts[index][1] if index < len(self._prompts) else self._latest)

    def input_includes_cache(self, model: Model) -> bool:
        return True


class Reader(DocumentReader):
    def read(self, record: bytes, found: Findings) -> None:
        _Task(self.file().parent).read(record, found)
