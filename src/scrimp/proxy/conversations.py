"""Remembers just enough of each conversation to say what is new in its next request."""

from msgspec import Struct
from xxhash import xxh3_64, xxh3_64_hexdigest

from scrimp.core.formats import well_formed
from scrimp.core.recent import Recent
from scrimp.core.subjects import MAX_NAME
from scrimp.core.turn import UNNAMED, Entry, Thread
from scrimp.proxy.terminals import Terminal
from scrimp.wire.anthropic_content import Calls
from scrimp.wire.api import Api, Asked

REMEMBERED = 2000
_UNCOUNTED = -1  # A chained request does not repeat the replies, so the length is unknown.


class Conversation(Struct, gc=False):
    """As of one request. It is replaced, never changed, so that a failed request leaves no mark."""

    thread: Thread
    key: str = ""
    items: int = 0  # how many messages the model has been sent
    preamble: int = 0  # a hash of the system prompt and tools
    calls: Calls = {}


class Conversations:
    def __init__(self) -> None:
        self._known: Recent[str, Conversation] = Recent(REMEMBERED)

    def follow(
        self, api: Api, asked: Asked, terminal: Terminal, agent: str
    ) -> tuple[Conversation, list[Entry]]:
        """The conversation with this request in it, and what the request added."""
        last = self._known.get(asked.previous) if asked.previous else None
        chained = bool(asked.previous)
        if last and not last.items:  # A warm-up had no messages, so this is the real beginning.
            last, chained = None, False
        if last is None:
            key = conversation_key(api, asked, terminal)
            last = self._known.get(key) or Conversation(
                _thread(api, asked, terminal, agent, key), key
            )

        # Anything but a longer history is a retry, a rewind or a new start: describe all of it.
        grown = chained or 0 < last.items < len(asked.items)
        entries = [] if grown else [Entry("reset")]
        calls = dict(last.calls) if grown else {}
        preamble = last.preamble
        if asked.system or asked.tools or not chained:
            digest = xxh3_64(memoryview(asked.system))
            for tool in asked.tools:
                digest.update(memoryview(tool))
            preamble = digest.intdigest()
            if preamble != last.preamble or not grown:
                entries += api.preamble(asked)
        new = asked.items[last.items :] if grown and not chained else asked.items
        entries += api.describe(new, calls, after_reply=grown and not chained)
        items = _UNCOUNTED if chained else len(asked.items)
        return Conversation(last.thread, last.key, items, preamble, calls), entries

    def thread_of(self, api: Api, asked: Asked, terminal: Terminal, agent: str) -> Thread:
        last = self._known.get(asked.previous)
        if last and last.items:
            return last.thread
        last = self._known.get(key := conversation_key(api, asked, terminal))
        return last.thread if last else _thread(api, asked, terminal, agent, key)

    def answered(self, conversation: Conversation, reply_id: str) -> None:
        for key in filter(None, (conversation.key, reply_id)):
            self._known[key] = conversation


def conversation_key(api: Api, asked: Asked, terminal: Terminal) -> str:
    identity = f"{terminal.id} {api.name} {asked.session} {asked.subagent} {asked.window} "
    return xxh3_64_hexdigest(identity.encode(errors="replace") + api.opening(asked))


def _thread(api: Api, asked: Asked, terminal: Terminal, agent: str, key: str) -> Thread:
    session = asked.session or UNNAMED + key
    if not asked.session and asked.purpose == "background":
        session = UNNAMED + xxh3_64_hexdigest(terminal.id.encode())
    project = asked.project or api.project(asked) or terminal.project
    return plain_thread(agent, session, project, asked.subagent, asked.role)


def plain_thread(*names: str) -> Thread:
    """Names from headers and paths can be any length, and need not be valid text."""
    return Thread(*(well_formed(name[:MAX_NAME]) for name in names))
