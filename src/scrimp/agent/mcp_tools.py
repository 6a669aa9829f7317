"""The MCP server's tools. A tool's docstring is its description, and its fields its arguments."""

import os
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from scrimp.agent import mcp_reports
from scrimp.core.errors import ScrimpError
from scrimp.handoff import store, tasks
from scrimp.handoff.records import TaskState
from scrimp.shrink.languages import language_of
from scrimp.shrink.skeleton import MAX_CHARACTERS, numbered, skeleton
from scrimp.system.receipts import read_receipt
from scrimp.system.repository import find_root, is_inside

MAX_ANSWER = 24_000  # characters

_PAGE = MAX_ANSWER - 200

Offset = Annotated[int, Meta(ge=0)]


class Tool(Struct, forbid_unknown_fields=True):
    writes: ClassVar[bool] = False

    def answer(self, project: Path) -> str:
        """Raises a `ScrimpError` to give the model a reason instead."""
        raise NotImplementedError


class Spend(Tool):
    """This project's cost."""

    by: Literal["day", "model", "session"] = "day"
    days: Annotated[int, Meta(ge=1, le=3660)] = 7

    def answer(self, project: Path) -> str:
        return mcp_reports.spend(project, self.by, self.days)


class Layers(Tool):
    """Latest session's cost by file and tool."""

    session: str = ""

    def answer(self, project: Path) -> str:
        return mcp_reports.layers(project, self.session)


class Cache(Tool):
    """Latest session's cache misses."""

    session: str = ""

    def answer(self, project: Path) -> str:
        return mcp_reports.cache(project, self.session)


class Audit(Tool):
    """Faults in this project's agent instructions."""

    def answer(self, project: Path) -> str:
        return mcp_reports.audit(project)


class Skeleton(Tool):
    """A source file without function bodies."""

    path: str
    offset: Offset = 0

    def answer(self, project: Path) -> str:
        from scrimp.config.settings import load_settings
        from scrimp.shrink.redaction import Redactor

        try:
            path = os.path.realpath(project / self.path)
            text = _source(path, project)
        except (OSError, ValueError) as error:
            raise ScrimpError(f"Cannot read it: {getattr(error, 'strerror', error)}.") from None
        outline = skeleton(numbered(text), path)
        return _page(Redactor(load_settings().redact).text(outline), self.offset)


class Receipt(Tool):
    """Full text of output scrimp shortened."""

    id: str
    offset: Offset = 0

    def answer(self, project: Path) -> str:
        _, content = read_receipt(self.id)
        return _page(content.decode(errors="replace"), self.offset)


class Task(Tool):
    """Task state: goal, decisions, next actions."""

    def answer(self, project: Path) -> str:
        root = find_root(project)
        state = store.read(root, TaskState)
        if state and not store.is_trusted(state):
            raise ScrimpError("The task file is not trusted. Ask the user to review it.")
        return "\n".join(tasks.described((state or TaskState()).task))


class Note(Tool):
    """Update task state. start: text is a title. next_done: a number."""

    writes: ClassVar[bool] = True

    action: Literal["start", "decision", "next", "next_done", "done"]
    text: str = ""
    acceptance: str = ""

    def answer(self, project: Path) -> str:
        root = find_root(project)
        if self.action == "decision":
            return f"Added decision {tasks.decide(root, self.text, 'mcp')}."
        if self.action == "next":
            return f"Added next action {tasks.add_action(root, self.text, 'mcp')}."
        if self.action == "next_done":
            return f"Done: {tasks.finish_action(root, self.text, 'mcp')}"
        if self.action == "done":
            return f"Done: {tasks.finish(root, 'mcp').title}"
        tasks.start(root, self.text, [self.acceptance], [], "mcp")
        return "Started."


TOOLS: dict[str, type[Tool]] = {
    tool.__name__.lower(): tool
    for tool in (Spend, Layers, Cache, Audit, Skeleton, Receipt, Task, Note)
}


def _source(path: str, project: Path) -> str:
    if not is_inside(path, project):
        raise ScrimpError("That path leads outside the project, and was not read.")
    if os.stat(path).st_size > MAX_CHARACTERS or not os.path.isfile(path):
        raise ScrimpError("That is not an ordinary file of at most 2 MB.")
    if not os.path.splitext(path)[1] or not language_of(path):
        raise ScrimpError("scrimp has no skeletons for that kind of file. Read it instead.")
    return Path(path).read_bytes().decode("utf-8-sig", errors="replace")


def _page(text: str, offset: int) -> str:
    end = offset + _PAGE
    if end >= len(text):
        return text[offset:] or f"[scrimp: it ends at offset {len(text)}]"
    end = text.rfind("\n", offset + _PAGE // 2, end) + 1 or end
    return f"{text[offset:end]}\n[scrimp: {len(text) - end:,} more characters; use offset {end}]"
