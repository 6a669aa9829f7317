"""The task folders of Cline and of Roo Code, its fork.

`ui_messages.json` is rewritten on every change, and holds each request's counts in a string.
"""

import re
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.core.turn import Findings, Thread, Usage
from scrimp.logs.counts import Moment, Sum, gross, request, sent_by, summed
from scrimp.logs.documents import BadMessages

# An absolute path, on one line of one JSON string. With several roots, Cline gives only a name.
_PROJECT = re.compile(
    rb'# Current Work(?:ing|space) Directory \(((?:\w:|/)(?:[^"\\]|\\[\\u]){0,4096}?)\) Files'
).search


class Model(Struct, gc=False):
    name: str = msgspec.field(default="", name="modelId")
    provider: str = msgspec.field(default="", name="providerId")


class _Message(Struct, rename="camel", gc=False):
    ts: Moment
    say: str | None = None
    text: Raw = Raw(b"null")
    model_info: Model | None = None


class _Counts(Struct, rename="camel", gc=False):
    tokens_in: Sum | None = None
    cache_writes: Sum | None = None
    cache_reads: Sum | None = None
    tokens_out: Sum | None = None


_MESSAGES = msgspec.json.Decoder(list[Raw])
_MESSAGE = msgspec.json.Decoder(_Message)
_TEXT = msgspec.json.Decoder(str | None)
_COUNTS = msgspec.json.Decoder(_Counts)


class Task:
    """One folder. The agents differ in how they name the model, and in what `tokensIn` holds."""

    def __init__(self, agent: str, folder: Path) -> None:
        self.folder, self.history = folder, b""
        with suppress(OSError):
            self.history = (folder / "api_conversation_history.json").read_bytes()
        named = _PROJECT(self.history)
        project = ""
        with suppress(*BAD_DATA):
            project = (named and decode(_TEXT, b'"%s"' % named[1])) or ""
        self.thread = Thread(agent, folder.name, project)

    def model_at(self, at: int) -> Model:
        raise NotImplementedError

    def input_includes_cache(self, model: Model) -> bool:
        raise NotImplementedError

    def read(self, record: bytes, found: Findings) -> None:
        bad, following = BadMessages(), None
        for raw in reversed(decode(_MESSAGES, record)):
            with bad:
                message = decode(_MESSAGE, raw)
                at, following = sent_by(message.ts, following), message.ts
                self._message(message, at, found)
        bad.report()

    def _message(self, message: _Message, at: int, found: Findings) -> None:
        # Not `deleted_api_reqs`, the sum of requests that may have been read before a restore.
        if message.say not in ("api_req_started", "subagent_usage"):
            return
        logged = decode(_COUNTS, (decode(_TEXT, message.text) or "{}").encode())
        counts = [count or 0 for count in msgspec.structs.astuple(logged)]
        model = message.model_info or self.model_at(message.ts)
        usage = gross(*counts) if self.input_includes_cache(model) else Usage(*counts)
        if usage.total:
            make = request if message.say == "api_req_started" else summed
            name = f"{self.folder.name} {message.ts}"
            found.turns.append(make(name, at, self.thread, model.name, usage))
