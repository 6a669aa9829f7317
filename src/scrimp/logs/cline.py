"""Reads Cline's sessions, and the task folders of its older versions."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Raw, Struct, field

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.turn import Entry, Findings, Thread
from scrimp.logs.counts import GrossUsage, Moment, request
from scrimp.logs.documents import BadMessages, DocumentReader, neighbour
from scrimp.logs.reader import milliseconds
from scrimp.logs.tasks import Model, Task
from scrimp.wire.anthropic_content import Calls, Content, add_entries

#: For these providers a task's `tokensIn` is the whole prompt. For others it is the uncached part.
_GROSS = (
    "doubao",
    "fireworks",
    "hicap",
    "litellm",
    "lmstudio",
    "oca",
    "openai",
    "qwen",
    "xai",
    "zai",
)


class _Use(Struct, gc=False):
    ts: int = 0
    model_id: str = ""
    model_provider_id: str = ""


class _Metadata(Struct):
    model_usage: list[_Use] = []


class _Task(Task):
    def __init__(self, folder: Path) -> None:
        super().__init__("cline", folder)
        self._uses = neighbour(folder / "task_metadata.json", _Metadata).model_usage or [_Use()]

    def model_at(self, at: int) -> Model:
        use = next((use for use in reversed(self._uses) if use.ts <= at), self._uses[0])
        return Model(use.model_id, use.model_provider_id)

    def input_includes_cache(self, model: Model) -> bool:
        return model.provider in _GROSS


class _Import(Struct, rename="camel"):
    imported_at: str = ""


class _Origin(Struct, rename="camel"):
    imported_from: _Import = field(default_factory=_Import)


class _Manifest(Struct):
    cwd: str = ""
    model: str = ""
    started_at: str = ""
    metadata: _Origin = field(default_factory=_Origin)


class _ModelInfo(Struct, gc=False):
    id: str = ""


class _Message(Struct, rename="camel", gc=False):
    id: str = ""
    role: str = ""
    ts: Moment | None = None
    content: Raw = Raw()
    model_info: _ModelInfo | None = None
    metrics: GrossUsage | None = None


class _Session(Struct):
    messages: list[Raw] = []


_SESSION = msgspec.json.Decoder(_Session)
_MESSAGE = msgspec.json.Decoder(_Message)
_CONTENT = msgspec.json.Decoder[Content](Content)


class Reader(DocumentReader):
    def read(self, record: bytes, found: Findings) -> None:
        file = self.file()
        if file.name.startswith("ui_messages.json"):
            _Task(file.parent).read(record, found)
        else:
            _read_session(file, decode(_SESSION, record).messages, found)


def _read_session(file: Path, messages: list[Raw], found: Findings) -> None:
    """A subagent's file lies beside its conversation's."""
    session, own = file.parent.name, file.name.partition(".messages.json")[0]
    manifest = neighbour(file.with_name(f"{session}.json"), _Manifest)
    thread = Thread("cline", session, manifest.cwd, "" if own == session else own)
    started, imported = map(
        _time, (manifest.started_at, manifest.metadata.imported_from.imported_at)
    )
    entries: list[Entry] = []
    calls: Calls = {}
    bad = BadMessages()
    for raw in messages:
        with bad:
            message = decode(_MESSAGE, raw)
            with suppress(*BAD_DATA):
                content = decode(_CONTENT, message.content)
                add_entries(entries, content, calls, "user" if message.role == "user" else "reply")
            # Another agent's replies count elsewhere, as does an older task's undated sum.
            if (
                (at := message.ts or 0) > imported
                and message.metrics
                and (usage := message.metrics.counts()).total
            ):
                model = message.model_info.id if message.model_info else manifest.model
                turn = request(f"{message.id} {at}", at, thread, model, usage)
                turn.entries, turn.copied, entries = entries, at < started, []
                found.turns.append(turn)
    bad.report()


def _time(text: str) -> int:
    with suppress(ValueError):
        return milliseconds(text)
    return 0
