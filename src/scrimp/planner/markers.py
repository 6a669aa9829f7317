"""Where cache markers go."""

from msgspec import Struct

from scrimp.core.recent import Recent
from scrimp.planner.records import PREAMBLE, Marker, Plan, Request

MAX_MARKERS = 4
LOOKBACK = 20
_PREFIXES = 20_000
_GUESSES = 3  # writes in a row that nothing read, before a client must show that it repeats itself
_CLIENTS = 500


class _Seen(Struct, gc=False):
    at: float
    ended_a_request: bool


def marks_its_end(request: Request) -> bool:
    """Some clients mark the message before the last, which serves as well."""
    return bool(request.markers) and request.markers[-1].place >= max(0, request.last - 2)


def out_of_reach(request: Request, place: int) -> bool:
    """Whether the entry that ends at `place` is too far back for any marker to find."""
    if place >= request.last or any(marker.place == place for marker in request.markers):
        return False
    return request.positions_after(place) >= LOOKBACK


def fit(request: Request, places: list[int], long_through: int | None) -> Plan:
    """At most four markers, no long one after a short one, and none of the client's shortened."""
    own = request.markers
    places = [place for place in dict.fromkeys(places) if all(m.place != place for m in own)]
    # With no room, the first of two markers on the preamble is the least loss.
    spare = max(0, sum(marker.place == PREAMBLE for marker in own) - 1)
    dropped = min(spare, max(0, len(own) + len(places) - MAX_MARKERS))
    longs = [marker.place for marker in own if marker.long]
    through = max(longs if long_through is None else [*longs, long_through], default=PREAMBLE - 1)
    added = sorted(Marker(p, p <= through) for p in places[: MAX_MARKERS - len(own) + dropped])
    lengthens = any(marker.place <= through and not marker.long for marker in own[dropped:])
    return Plan(added, through if lengthens and long_through is not None else None, dropped)


class Prefixes:
    """What clients that do not mark their requests have sent, to tell what they will send again.

    It goes by content alone, so it needs no session id, and sees a shared opening in calls that are
    otherwise unrelated.
    """

    def __init__(self) -> None:
        self._seen: Recent[int, _Seen] = Recent(_PREFIXES)
        self._unread: Recent[str, int] = Recent(_CLIENTS)

    def places(self, request: Request, lifetime_s: float) -> list[int]:
        """Those worth a marker, the most useful first."""
        shared, continued = self._longest_shared(request, lifetime_s)
        hopeful = self._unread.get(request.client, 0) < _GUESSES
        places = [request.last] if continued or hopeful else []
        if shared is not None and (not places or not continued or out_of_reach(request, shared)):
            places.append(shared)
        if places and request.sizes[0]:
            places.append(PREAMBLE)
        least = request.terms.min_tokens
        return [place for place in dict.fromkeys(places) if request.tokens_through(place) >= least]

    def note(self, request: Request) -> None:
        """This request was answered."""
        _, continued = self._longest_shared(request, request.terms.long_s)
        self._unread[request.client] = 0 if continued else self._unread.get(request.client, 0) + 1
        last = len(request.prefixes) - 1
        for index in {0, max(0, last - 1), last}:
            earlier = self._seen.get(request.prefixes[index])
            ended = index == last or bool(earlier and earlier.ended_a_request)
            self._seen[request.prefixes[index]] = _Seen(request.at, ended)

    def _longest_shared(self, request: Request, lifetime_s: float) -> tuple[int | None, bool]:
        """The last place that an earlier request shared, and whether that request ended there.

        A conversation is still one after its cache has gone, but a shared opening is no longer hot.
        """
        for index in reversed(range(len(request.prefixes))):
            seen = self._seen.get(request.prefixes[index])
            if seen and (seen.ended_a_request or request.at - seen.at <= lifetime_s):
                return index - 1, seen.ended_a_request
        return None, False
