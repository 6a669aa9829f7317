"""What the proxy needs from each API's module."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Raw, Struct

from scrimp.core.turn import Cleared, Entry, Payer, Purpose, Quota, Turn, Usage
from scrimp.wire.anthropic_content import Calls

#: Looked up without regard to case.
Headers = Mapping[str, str]

MAX_REPLY_TEXT = 400


class Asked(Struct, gc=False):
    """A request to a model. Its `Raw` fields are views of the body."""

    model: str = ""
    items: Sequence[Raw] = ()  # the messages
    system: Raw = Raw()
    tools: Sequence[Raw] = ()
    previous: str = ""  # the id of the reply that `items` continue, when they are only the new ones
    session: str = ""
    subagent: str = ""
    role: str = ""
    project: str = ""
    purpose: Purpose = ""
    titling: bool = False
    account: str = ""  # an id for the login, which is hashed before it is stored
    window: str = ""  # changes when the client replaces its history


class Meter:
    """Follows one reply. Subclasses fill these fields from the events of their API."""

    def __init__(self, calls: Calls) -> None:
        self.calls = calls  # the reply's calls are added, to name their results later
        self.id = ""
        self.named = False  # the id names this reply alone, and the agent's log has it too
        self.model = ""
        self.tier = ""
        self.usage: Usage | None = None
        self.counted_output = False  # `usage` has the final output count
        self.entries: list[Entry] = []
        self.output: list[Raw] = []  # its items, where a later request may leave them out
        self.text = ""  # the first `MAX_REPLY_TEXT` characters, for a title
        self.started = False  # some output has arrived
        self.complete = False
        self.cleared = Cleared()
        self.stop_reason = ""
        self.error = ""
        self.limits: dict[str, str] = {}  # quota that came as an event, in the form of its headers

    def event(self, data: bytes) -> None:
        """One server-sent event, one socket message, or the whole of an unstreamed body."""
        raise NotImplementedError

    def close(self) -> None:
        """No more events: bring the fields up to date with whatever was left open."""

    def turns(self, turn: Turn) -> list[Turn]:
        """The turn, and any other requests that this reply billed for."""
        return [turn]


class Api(Protocol):
    name: str

    def ask(self, path: str, headers: Headers, body: bytes) -> Asked:
        """Raises one of `BAD_DATA` if the body is not a request of this API."""

    def opening(self, asked: Asked) -> bytes:
        """Something that stays the same through a conversation, and differs between two."""

    def preamble(self, asked: Asked) -> list[Entry]:
        """The system prompt and the tool definitions."""

    def describe(self, items: Sequence[Raw], calls: Calls, after_reply: bool) -> list[Entry]:
        """With `after_reply`, leading items that repeat the last reply are left out."""

    def project(self, asked: Asked) -> str:
        """The working folder that the prompt names, if any. Asked once per conversation."""

    def meter(self, calls: Calls) -> Meter: ...

    def quotas(self, headers: Headers, agent: str, payer: Payer, at: int) -> list[Quota]:
        """What a response's headers say of the account's limits."""

    def error(self, status: int, message: str) -> bytes:
        """A body that this API's clients show as an error."""
