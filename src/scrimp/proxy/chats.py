"""In plain chat, makes skeletons of the files that a new message is not about."""

import hashlib
import re
from collections.abc import Callable
from functools import cached_property, partial
from itertools import groupby

import msgspec
from msgspec import Raw, Struct

from scrimp.config.settings import Settings
from scrimp.core.errors import ScrimpError
from scrimp.core.jsonish import BAD_DATA
from scrimp.ledger.cuts import Cuts
from scrimp.proxy.drafts import Draft
from scrimp.shrink.fences import split_fences
from scrimp.shrink.relevance import Ranker
from scrimp.shrink.skeleton import Skeleton
from scrimp.system.faults import note_fault
from scrimp.wire.content import texts_of, with_text
from scrimp.wire.document import as_fields, raw, starts_with
from scrimp.wire.items import read_item

#: Fields that offer tools, or that name something stored which may.
_TOOLS = ("tools", "functions", "mcp_servers", "prompt", "cachedContent", "cached_content")
_TOOLS_ITEM = re.compile(rb'"type":\s*"additional_tools"').search
_FENCE = re.compile(r"```|~~~").search


class _Said(Struct, frozen=True, gc=False):
    place: int
    part: int
    text: str
    by_user: bool


class Chats:
    """For one thread at a time."""

    def __init__(self, cuts: Cuts, settings: Settings, skeleton: Skeleton) -> None:
        self._cuts, self._settings, self._skeleton = cuts, settings, skeleton

    def rewrite(self, draft: Draft, may_cut: bool) -> int:
        """Returns the bytes taken out. A cut is filed under all that the user had said by then."""
        if _offers_tools(draft):
            return 0
        said = said_in(draft.asked.system, -1)
        digest = hashlib.sha256(msgspec.json.encode([each.text for each in said]))
        messages = draft.messages
        sent: dict[_Said, str] = {}  # the texts that the model has in another form
        reply: list[int] = []
        items = [read_item(draft.reader, message) for message in messages]
        for from_model, group in groupby(range(len(items)), lambda at: items[at].from_model):
            places = list(group)
            reply = places if from_model else reply
            spoken = [at for at in places if not (from_model or items[at].results)]
            new = [each for at in spoken for each in said_in(messages[at], at)]
            said += new
            digest.update(msgspec.json.encode([each.text for each in new]))
            fresh, has_skeletons = places[-1] == len(messages) - 1, bool(sent)
            for index, each in enumerate(new):
                if each.by_user and _FENCE(each.text):
                    secret = b"chat\0%d\0%s" % (index, digest.digest())
                    shrink = partial(self._shrunk, each, said) if fresh and may_cut else None
                    if text := self._filed(secret, shrink):
                        sent[each] = text
            # Skeletons are repeated under every profile, so the way back is open under every one.
            if has_skeletons and (own := [each for each in new if each.by_user]):
                supply = partial(_asked_for, [messages[at] for at in reply], own, said, sent)
                if text := self._filed(b"supplied\0" + digest.digest(), supply if fresh else None):
                    sent[own[-1]] = sent.get(own[-1], own[-1].text) + text
        for each, text in sent.items():
            messages[each.place] = _with_said(messages[each.place], each.part, text)
        return sum(len(each.text) - len(text) for each, text in sent.items())

    def _filed(self, secret: bytes, make: Callable[[], str] | None) -> str:
        """The text that was sent before, or else a new one that is now stored, or none."""
        if self._cuts.exists() and (stored := self._cuts.get(secret)):
            return stored.decode()
        try:
            if text := make() if make else "":
                self._cuts.put({secret: text.encode()})
        except Exception as error:  # Whatever it was, the earlier cuts must still be sent.
            note_fault("making a cut, which was therefore not made", error)
            return ""
        return text

    def _shrunk(self, message: _Said, said: list[_Said]) -> str:
        from scrimp.shrink.chat import shrink_chat

        context = [each.text for each in said if each is not message]
        options = self._settings.keep_docstrings, self._settings.keep_class_attrs
        text = shrink_chat(message.text, context, self._ranker, *options, self._skeleton)
        return text if len(text) < len(message.text) else ""

    @cached_property
    def _ranker(self) -> Ranker | None:
        from scrimp.system.embeddings import load_ranker

        try:
            return load_ranker(self._settings.semantic_model)
        except ScrimpError as error:
            note_fault("loading the semantic model, so files are ranked by their words", error)
            return None


def _asked_for(
    reply: list[Raw], new: list[_Said], said: list[_Said], sent: dict[_Said, str]
) -> str:
    """The mark tells the model to ask by name, so its last reply counts as the user's words do."""
    from scrimp.shrink.chat import asked_for

    asking = [each.text for message in reply for each in said_in(message, -1)]
    asking += [split_fences(each.text)[0] if each in sent else each.text for each in new]
    given = [each for each in said if each.by_user]
    return asked_for(asking, [e.text for e in given], [sent.get(e, e.text) for e in given])


def _offers_tools(draft: Draft) -> bool:
    given = [draft.fields[name] for name in _TOOLS if name in draft.fields]
    return any(len(value) > len("null") for value in given) or any(
        _TOOLS_ITEM(memoryview(message)) for message in draft.messages
    )


def said_in(message: Raw, place: int) -> list[_Said]:
    """The system prompt may be bare content."""
    try:
        fields = as_fields(message) if starts_with(message, b"{") else {"content": message}
        texts = texts_of(fields.get("content") or fields.get("parts") or Raw())
    except BAD_DATA:
        return []
    by_user = bytes(fields.get("role", b'"user"')) == b'"user"'
    return [_Said(place, part, text, by_user) for part, text in enumerate(texts) if text]


def _with_said(message: Raw, part: int, text: str) -> Raw:
    fields = as_fields(message)
    name = "content" if "content" in fields else "parts"
    return raw(fields | {name: with_text(fields[name], part, text)})
