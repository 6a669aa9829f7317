"""A conversation's tool results as the model has been sent them, in no API's shape."""

from collections.abc import Sequence

from msgspec import Struct

from scrimp.shrink.outline import names
from scrimp.shrink.repeats import SeenLines
from scrimp.wire.items import Call, Item


class Result(Struct, eq=False, gc=False):
    id: str
    call: Call
    place: int  # the message that holds it
    call_place: int
    text: str  # as it is sent
    digest: int  # of the text as the client sent it
    whole_size: int  # bytes, before any cut
    size: int
    error: bool = False
    earlier: int | None = None  # the index of the latest result before it of the same call
    cut: bool = False
    boundary: Boundary | None = None  # set when this was the latest result
    superseded: bool = False  # a later read replaced it, and it is sent as a skeleton
    skeleton: str | None = None  # once it has been worked out

    def supersede(self, text: str) -> None:
        set_text(self, text)
        self.superseded = True


class Boundary(Struct, frozen=True, gc=False):
    """A decision to have the provider clear every earlier result but the latest few."""

    keep: int  # how many it was told to keep
    span: int  # how many results of any kind, from the first that was kept up to the latest


class Transcript:
    """It grows with the conversation, so each message is read once."""

    def __init__(self) -> None:
        self.results: list[Result] = []
        self.length = 0  # messages
        self.fresh_from = 0  # the first message after the model's last
        self.seen = SeenLines[Result | Call]()
        self.written: set[str] = set()  # names in the calls, which are never cleared
        self._calls: dict[str, tuple[Call, int]] = {}
        self._latest: dict[tuple[str, int], int] = {}
        self._indexed = 0  # results in `seen`
        self._unindexed: list[Call] = []

    def add(self, item: Item) -> Sequence[Result]:
        """Returns its results, so that cuts made earlier can be put back in."""
        place, first = self.length, len(self.results)
        self.length += 1
        if item.from_model:
            self.fresh_from = self.length
        for call in item.calls:
            self._calls[call.id] = call, place
        self._unindexed += item.calls
        for each in item.results:
            call, call_place = self._calls.get(each.id) or (Call(each.id, ""), place)
            size = len(each.text) + each.other_size
            self.results.append(
                Result(
                    each.id,
                    call,
                    place,
                    call_place,
                    each.text,
                    hash(each.text),
                    size,
                    size,
                    each.error,
                    self._latest.get((call.tool, call.arguments)),
                )
            )
            self._latest[call.tool, call.arguments] = len(self.results) - 1
        return self.results[first:]

    def fresh(self) -> list[Result]:
        """The results that the model has not answered yet."""
        first = len(self.results)
        while first and self.results[first - 1].place >= self.fresh_from:
            first -= 1
        return self.results[first:]

    def index(self, until: int) -> None:
        """Make the calls' arguments and the first `until` results known to `seen`."""
        for call in self._unindexed:
            for text in call.texts:
                self.seen.add(text, call)
                self.written.update(names(text))
            call.texts = ()
        self._unindexed.clear()
        for result in self.results[self._indexed : until]:
            self.seen.add(result.text, result)
        self._indexed = max(self._indexed, until)

    def removed(self) -> int:
        """Bytes that cuts have taken out, less those that they put in."""
        return sum([result.whole_size - result.size for result in self.results if result.cut])


def set_text(result: Result, text: str) -> None:
    result.size += len(text) - len(result.text)
    result.text, result.cut = text, True
