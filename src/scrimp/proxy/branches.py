"""Tells the branches of a conversation that were sent a cut from those that were sent all of it.

The same text can be sent more than once: after a rewind, or in a new conversation. What differs is
the model's reply to it, which the next request repeats. So each sending is counted, and the first
request to show a new reply claims one of them for it.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Raw, Struct

from scrimp.ledger.cuts import Cuts
from scrimp.wire.content import said_in
from scrimp.wire.items import Item

#: An id that a provider drew at random. Others only count calls, and recur in every conversation.
is_random = re.compile(r"(?=[\w-]{16,200}\Z).*?(?:[^\W_]{12}|_\d{12})").match


class Reply(NamedTuple):
    name: str
    is_latest: bool


class Branch(Struct, frozen=True, gc=False):
    """The one that a request is on."""

    cuts: Cuts
    takes_cuts: bool  # whether text that the model has not read yet may be cut
    is_side: bool = False  # a client may abridge the replies in its side calls

    def has_cut(self, secret: bytes, reply: Reply | None) -> bool:
        """`secret` is that of a stored cut. Where either is possible, the profile decides."""
        if reply is None:
            return self.takes_cuts
        cut, whole = self.cuts.sendings(secret, reply.name)
        cut_is_free = cut.times is None or cut.times > cut.claimed
        may_be_cut = cut.has_reply or (cut_is_free and (reply.is_latest or not whole.has_reply))
        may_be_whole = whole.has_reply or (reply.is_latest and (whole.times or 0) > whole.claimed)
        has_cut = may_be_cut and (self.takes_cuts or not may_be_whole)
        if not (cut if has_cut else whole).has_reply:
            self.claim(secret, reply, has_cut)
        return has_cut

    def claim(self, secret: bytes, reply: Reply, has_cut: bool) -> None:
        if not self.is_side:
            self.cuts.note_reply(secret, has_cut, reply.name)


def reply_from(place: int, messages: Sequence[Raw], items: Sequence[Item]) -> Reply | None:
    """The model's next. Its name leaves out what clients drop or add: thinking, ids and markers."""
    first = end = next((at for at in range(place, len(items)) if items[at].from_model), len(items))
    while end < len(items) and items[end].from_model:
        end += 1
    if first == end:
        return None
    if call := next((call for item in items[first:end] for call in item.calls), None):
        # The name is stored, and another version may work out another subject.
        name = call.id if is_random(call.id) else f"{call.id} {call.tool} {call.subject}"
    else:
        name = "".join("".join(s.text.split()) for m in messages[first:end] for s in said_in(m, 0))
    return Reply(name, not any(items[at].from_model for at in range(end, len(items))))
