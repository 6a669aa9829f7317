"""The ways in which agents that front many providers write down a request."""

from typing import Annotated

from msgspec import Meta, Struct

from scrimp.core.turn import Thread, Turn, Usage
from scrimp.logs.reader import EARLIEST, LATEST

#: Milliseconds since the epoch, in the years 2000 to 2099.
Moment = Annotated[int, Meta(ge=EARLIEST, lt=LATEST)]
#: A token count that may cover a whole conversation.
Sum = Annotated[int, Meta(ge=0, le=10**12)]

#: Local servers number their replies, as in `chatcmpl-42`, and come round again.
_SHORTEST_REPLY_ID = 20
_SENT_WITHIN_MS = 60_000


def gross(prompt: int, write: int, read: int, output: int, reasoning: int = 0) -> Usage:
    """The cache is inside the prompt's count, unless it would not fit there."""
    fresh = prompt - write - read
    return Usage(fresh if fresh >= 0 else prompt, write, read, output, 0, min(reasoning, output))


class GrossUsage(Struct, rename="camel", gc=False):
    input_tokens: Sum | None = None
    cache_write_tokens: Sum | None = None
    cache_read_tokens: Sum | None = None
    output_tokens: Sum | None = None
    reasoning_tokens: Sum | None = None

    def counts(self) -> Usage:
        cache = self.cache_write_tokens or 0, self.cache_read_tokens or 0
        output = self.output_tokens or 0, self.reasoning_tokens or 0
        return gross(self.input_tokens or 0, *cache, *output)


def sent_by(prepared: int, answered: int | None) -> int:
    """The ledger pairs a request with the proxy's only if it is dated after it was sent."""
    return max(prepared, min(answered or 0, prepared + _SENT_WITHIN_MS))


def request(
    name: str, at: int, thread: Thread, model: str, usage: Usage, reply_id: str | None = None
) -> Turn:
    """`name` is the same in every copy of the record, and is its key if the reply has no id."""
    if reply_id and len(reply_id) >= _SHORTEST_REPLY_ID:
        return Turn(reply_id, at, thread, model, usage)
    return Turn(f"{thread.agent} {name}", at, thread, model, usage, anonymous=True)


def summed(name: str, at: int, thread: Thread, model: str, usage: Usage, requests: int = 1) -> Turn:
    """Several requests that were logged as one sum, which must not get long-context rates."""
    turn = request(name, at, thread, model, usage)
    turn.source, turn.requests = "remainder", requests
    return turn
