"""Puts earlier cuts back into a request, and stores new ones before they are sent."""

import re
import sqlite3
import time
from collections.abc import Sequence

import msgspec
from msgspec import Raw, Struct
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from scrimp.core.recent import Recent
from scrimp.ledger.cuts import Cuts
from scrimp.planner.clearing import Tiny
from scrimp.planner.cuts import Cut
from scrimp.planner.transcript import Boundary, Result, Transcript, set_text
from scrimp.proxy.branches import Branch, is_random, reply_from
from scrimp.proxy.live_settings import LiveSettings
from scrimp.system.faults import note_fault
from scrimp.wire.content import said_in
from scrimp.wire.items import Item, Items, Returned, read_item

#: Each holds a conversation's tool results in memory. One that was dropped is read again.
FOLLOWED = 16
_COPY = re.compile(r"`scrimp receipts ([0-9a-f]{10})`").search
_RENEW_COPIES_S = 60
_SKELETONS = msgspec.json.Decoder(dict[int, tuple[int, str]])


class Followed(Struct, gc=False):
    transcript: Transcript
    hashes: list[int] = []  # of each message's bytes, which change when a marker moves
    meanings: list[int] = []  # of its calls and results, which do not
    rewritten: dict[int, Raw] = {}
    secrets: dict[Result, bytes] = {}  # of the results that may still be cut
    ids: set[str] = set()
    history: int = 0  # a hash of its opening and results, which names those with no id of their own
    latest: bytes = b""  # the secret of the latest result
    bound: bool = False  # a model that binds its thinking has had a part in it
    unanswered: dict[bytes, bool] = {}  # of each stored cut of fresh text, whether it is sent
    renewed: float = 0  # when the saved copies that its cuts name were last seen to exist


class Shortener:
    """For one thread at a time."""

    def __init__(self, settings: LiveSettings) -> None:
        self.cuts, self._settings = Cuts(), settings
        self._followed: Recent[str, Followed] = Recent(FOLLOWED)

    def follow(self, key: str, reader: Items, messages: Sequence[Raw], branch: Branch) -> Followed:
        """The conversation as the model has been sent it."""
        hashes = [xxh3_64_intdigest(memoryview(message)) for message in messages]
        followed = self._followed.pop(key, None)  # It is put back only if nothing goes wrong.
        if followed is None or not _extends(followed, hashes, reader, messages):
            followed = Followed(Transcript())
        stored, new = self.cuts.exists(), messages[len(followed.meanings) :]
        items = [read_item(reader, message) for message in new]
        if followed.unanswered and (reply := reply_from(0, new, items)):
            for secret, has_cut in followed.unanswered.items():
                branch.claim(secret, reply, has_cut)
            followed.unanswered.clear()

        def restored(secret: bytes, place: int) -> bytes | None:
            if not stored or (value := self.cuts.get(secret)) is None:
                return None
            has_cut = branch.has_cut(secret, reply := reply_from(place, new, items))
            if reply is None:
                followed.unanswered[secret] = has_cut
            return value if has_cut else None

        for place, (message, item) in enumerate(zip(new, items, strict=True)):
            followed.meanings.append(_meaning(message, item))
            if not (item.from_model or followed.transcript.fresh_from):
                opening = msgspec.json.encode([each.text for each in said_in(message, 0)])
                followed.history = xxh3_64_intdigest(opening, followed.history)
            if item.from_model:
                followed.secrets.clear()
            for result in followed.transcript.add(item):
                followed.secrets[result] = secret = _secret(followed, result)
                if (text := restored(secret, place)) is not None:
                    set_text(result, text.decode())
                if stored and (boundary := self.cuts.get(_boundary_secret(result))):
                    result.boundary = msgspec.json.decode(boundary, type=Boundary)
            if item.results and (skeletons := restored(_skeletons_secret(followed), place)):
                _restore_skeletons(followed, skeletons)
        for secret, has_cut in followed.unanswered.items():
            self.cuts.note_sending(secret, has_cut)
        followed.hashes = hashes
        self._followed[key] = followed
        return followed

    def keep(self, followed: Followed, cuts: list[Cut], moved: bool) -> bool:
        """Store what the planner has just done to the transcript.

        False if another proxy cut one of these results first. Then, or on an error, `forget` it.
        """
        old = [cut for cut in cuts if cut.result.superseded]
        first = {followed.secrets[c.result]: c.result.text.encode() for c in cuts if c not in old}
        values = {}
        if old:
            results, secret = followed.transcript.results, _skeletons_secret(followed)
            skeletons = _SKELETONS.decode(self.cuts.get(secret) or b"{}") | {
                results.index(cut.result) - len(results): (_digest(cut.whole), cut.result.text)
                for cut in old
            }
            values[secret] = msgspec.json.encode(skeletons)
        if moved:
            latest = followed.transcript.results[-1]
            values[_boundary_secret(latest)] = msgspec.json.encode(latest.boundary)
        for cut in cuts:
            followed.rewritten.pop(cut.result.place, None)
            if cut.copy:
                self._save_copy(cut.copy, cut.whole, cut.transforms)
        followed.unanswered |= dict.fromkeys(first, True)
        return not (values or first) or self.cuts.put(values, first)

    def has_chores(self, followed: Followed) -> bool:
        return bool(self.cuts.notes) or abs(time.time() - followed.renewed) > _RENEW_COPIES_S

    def do_chores(self, followed: Followed, reader: Items, messages: Sequence[Raw]) -> None:
        """What the request need not wait for, though its reply may rely on it."""
        try:
            self.cuts.write_notes()
            if abs(time.time() - followed.renewed) > _RENEW_COPIES_S:
                followed.renewed = time.time()
                self._renew_copies(followed, reader, messages)
        except Exception as error:
            note_fault("keeping track of cuts", error)

    def forget(self, key: str) -> None:
        self._followed.pop(key, None)

    @staticmethod
    def rewrite(followed: Followed, reader: Items, messages: list[Raw]) -> bool:
        """Returns whether any message has a cut."""
        texts: dict[int, dict[str, str]] = {}
        for result in followed.transcript.results:
            if result.cut:
                texts.setdefault(result.place, {})[result.id] = result.text
        for place, cut in texts.items():
            if place not in followed.rewritten:
                followed.rewritten[place] = reader.rewrite(messages[place], cut)
            messages[place] = followed.rewritten[place]
        return bool(texts)

    def tiny(self, upstream: str) -> Tiny:
        known = self.cuts.get(f"tiny\0{upstream}".encode()) if self.cuts.exists() else None
        return msgspec.json.decode(known, type=Tiny) if known else Tiny()

    def keep_tiny(self, upstream: str, tiny: Tiny) -> None:
        try:
            self.cuts.put({f"tiny\0{upstream}".encode(): msgspec.json.encode(tiny)})
        except (sqlite3.Error, OSError) as error:
            note_fault("storing what an upstream clears", error)

    def _renew_copies(self, followed: Followed, reader: Items, messages: Sequence[Raw]) -> None:
        """The model may ask for any copy that a cut names. One that was pruned is saved again."""
        for result in followed.transcript.results:
            if result.cut and (named := _COPY(result.text)):
                from scrimp.system.receipts import renew_receipt

                if not renew_receipt(named[1]):
                    for whole in read_item(reader, messages[result.place]).results:
                        if copy_name(whole) == named[1]:
                            self._save_copy(named[1], whole.text, ["restored"])

    def _save_copy(self, name: str, whole: str, transforms: list[str]) -> None:
        from scrimp.system.receipts import save_receipt

        save_receipt(name, self._settings.redactor.data(whole.encode()), "proxy", transforms)


def copy_name(result: Result | Returned) -> str:
    return xxh3_64_hexdigest(f"{result.id}\0{result.text}".encode())[:10]


def _secret(followed: Followed, result: Result) -> bytes:
    """Call it once for each result, in order."""
    own = is_random(result.id) and result.id not in followed.ids
    name = result.id if own else f"{followed.history}\0{result.id}"
    followed.ids.add(result.id)
    followed.latest = f"{name}\0{result.text}".encode()
    followed.history = xxh3_64_intdigest(followed.latest, followed.history)
    return followed.latest


def _skeletons_secret(followed: Followed) -> bytes:
    """Filed under the latest result, so that a rewind to before the newer read has none."""
    return b"skeletons\0" + followed.latest


def _restore_skeletons(followed: Followed, skeletons: bytes) -> None:
    results = followed.transcript.results
    for index, (digest, text) in _SKELETONS.decode(skeletons).items():
        if -index <= len(results) and _digest((result := results[index]).text) == digest:
            result.supersede(text)
            followed.rewritten.pop(result.place, None)


def _digest(text: str) -> int:
    return xxh3_64_intdigest(text.encode())


def _boundary_secret(result: Result) -> bytes:
    return f"boundary\0{result.id}\0{result.whole_size}".encode()


def _meaning(message: Raw, item: Item) -> int:
    if item.from_model and not item.calls:
        return hash(reply_from(0, [message], [item]))
    results = [(result.id, result.text) for result in item.results]
    return hash((item.from_model, *[call.id for call in item.calls], *results))


def _extends(followed: Followed, hashes: list[int], reader: Items, messages: Sequence[Raw]) -> bool:
    if len(hashes) < len(followed.hashes):
        return False
    for place, (old, new) in enumerate(zip(followed.hashes, hashes, strict=False)):
        if old != new:
            if (
                _meaning(messages[place], read_item(reader, messages[place]))
                != followed.meanings[place]
            ):
                return False
            followed.rewritten.pop(place, None)
    return True
