"""In plain chat, makes skeletons of the files that a new message is not about."""

import hashlib
import re
from collections.abc import Callable
from functools import cached_property, partial
from itertools import groupby

import msgspec
from msgspec import Raw

from scrimp.config.settings import Settings
from scrimp.core.errors import ScrimpError
from scrimp.proxy.branches import Branch, Reply, reply_from
from scrimp.proxy.drafts import Draft
from scrimp.shrink.chat import asked_for, cut_files, shrink_chat
from scrimp.shrink.fences import split_fences
from scrimp.shrink.relevance import Ranker
from scrimp.shrink.skeleton import Skeleton
from scrimp.system.faults import note_fault
from scrimp.wire.content import Said, said_in, with_text
from scrimp.wire.document import as_fields, raw
from scrimp.wire.items import read_item

#: Fields that offer tools, or that name something stored which may.
_TOOLS = ("tools", "functions", "mcp_servers", "prompt", "cachedContent", "cached_content")
_TOOLS_ITEM = re.compile(rb'"type":\s*"additional_tools"').search
_FENCE = re.compile(r"```|~~~").search


class Chats:
    """For one thread at a time."""

    def __init__(self, settings: Settings, skeleton: Skeleton) -> None:
        self._settings, self._skeleton = settings, skeleton

    def rewrite(self, draft: Draft, branch: Branch) -> tuple[int, list[tuple[str, int, int]]]:
        """Returns the bytes taken out, and the files cut from the newest message, as in `Saving`.

        A cut is filed under all that the user had said by then.
        """
        files: list[tuple[str, int, int]] = []
        if _offers_tools(draft):
            return 0, files
        said = said_in(draft.asked.system, -1)
        digest = hashlib.sha256(msgspec.json.encode([each.text for each in said]))
        messages = draft.messages
        sent: dict[Said, str] = {}  # the texts that the model has in another form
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
            may_cut = fresh and branch.takes_cuts and not branch.is_side
            for index, each in enumerate(new):
                if each.by_user and _FENCE(each.text):
                    secret = b"chat\0%d\0%s" % (index, digest.digest())
                    shrink = partial(self._shrunk, each, said) if may_cut else None
                    answer = reply_from(each.place, messages, items)
                    if text := _cut(branch, secret, answer, shrink):
                        sent[each] = text
                        files += cut_files(each.text, text) if may_cut else []
            # Skeletons are repeated under every profile, so the way back is open under every one.
            if has_skeletons and (own := [each for each in new if each.by_user]):
                supply = partial(_asked_for, [messages[at] for at in reply], own, said, sent)
                secret = b"supplied\0" + digest.digest()
                if text := _stored(branch, secret) or (
                    _made(branch, secret, supply) if fresh else ""
                ):
                    sent[own[-1]] = sent.get(own[-1], own[-1].text) + text
        for each, text in sent.items():
            messages[each.place] = _with_said(messages[each.place], each.part, text)
        return sum(len(each.text) - len(text) for each, text in sent.items()), files

    def _shrunk(self, message: Said, said: list[Said]) -> str:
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


def _cut(branch: Branch, secret: bytes, reply: Reply | None, make: Callable[[], str] | None) -> str:
    """The text that this branch was sent before, or else a new one, or none."""
    if not (text := _stored(branch, secret)):
        return _made(branch, secret, make) if make else ""
    has_cut = branch.has_cut(secret, reply)
    if reply is None:
        branch.cuts.note_sending(secret, has_cut)
    return text if has_cut else ""


def _stored(branch: Branch, secret: bytes) -> str:
    return (branch.cuts.get(secret) or b"").decode() if branch.cuts.exists() else ""


def _made(branch: Branch, secret: bytes, make: Callable[[], str]) -> str:
    """It is stored when this returns. If another proxy was quicker, it is that one's."""
    try:
        if (text := make()) and not branch.cuts.put({}, {secret: text.encode()}):
            branch.cuts.note_sending(secret, True)
            return _stored(branch, secret)
    except Exception as error:  # Whatever it was, the earlier cuts must still be sent.
        note_fault("making a cut, which was therefore not made", error)
        return ""
    return text


def _asked_for(reply: list[Raw], new: list[Said], said: list[Said], sent: dict[Said, str]) -> str:
    """The mark tells the model to ask by name, so its last reply counts as the user's words do."""
    asking = [each.text for message in reply for each in said_in(message, -1)]
    asking += [split_fences(each.text)[0] if each in sent else each.text for each in new]
    given = [each for each in said if each.by_user]
    return asked_for(asking, [e.text for e in given], [sent.get(e, e.text) for e in given])


def _offers_tools(draft: Draft) -> bool:
    given = [draft.fields[name] for name in _TOOLS if name in draft.fields]
    return any(len(value) > len("null") for value in given) or any(
        _TOOLS_ITEM(memoryview(message)) for message in draft.messages
    )


def _with_said(message: Raw, part: int, text: str) -> Raw:
    fields = as_fields(message)
    name = "content" if "content" in fields else "parts"
    return raw(fields | {name: with_text(fields[name], part, text)})
