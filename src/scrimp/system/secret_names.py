"""Names are stored, and a file, a skill or a conversation can be named after anything."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec.json import decode, encode
from msgspec.structs import astuple
from xxhash import xxh3_64_hexdigest

from scrimp.core.turn import Entry, Findings, Thread

_MAX_LENGTH = 4096  # of a path on Linux
_SUSPECT = re.compile(r"[\w-]{16}(?<=[A-Za-z0-9]{12})|[=@]", re.A).search
#: Long, and yet no secret.
_WORDS = r"(?<![A-Za-z0-9])[A-Za-z][a-z]{0,14}+(?:[A-Z][a-z]++)*+(?![A-Za-z0-9])"
#: A conversation's or a subagent's. Hooks and the status line find it by that, so it must stay.
_ID = re.compile(r"#?a[0-9a-f]{16}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch
_OWN_HASH = r" [0-9a-f]{6}\Z"
_STRING = rb'"(?:[^"\\]|\\.)*+"'
_ENTRY_NAMES = re.compile(rb'\["[a-z]++",\d++,(%s),(%s)\]' % (_STRING, _STRING)).findall


def redact_remembered(memory: bytes, clean: dict[str, str], patterns: Sequence[str]) -> bytes:
    """JSON that holds entries, and perhaps other names that `redact_names` has changed."""
    names = {name for pair in _ENTRY_NAMES(memory) for name in pair}
    for name, new in (clean | _cleaned(map(decode, names), patterns)).items():
        memory = memory.replace(encode(name), encode(new))
    return memory


def redact_names(findings: Findings, patterns: Sequence[str] = ()) -> dict[str, str]:
    """In place, returning what became of each name. Doing it again changes nothing."""
    if not (clean := _cleaned(_names(findings), patterns)):
        return clean

    def name(given: str) -> str:
        return clean.get(given, given)

    def thread(given: Thread) -> Thread:
        return Thread(*map(name, astuple(given)))

    for turn in findings.turns:
        turn.thread, turn.model = thread(turn.thread), name(turn.model)
        turn.entries = [Entry(e.kind, e.size, name(e.name), name(e.detail)) for e in turn.entries]
        if saving := turn.exchange and turn.exchange.saving:
            saving.cuts = [(name(what), before, after) for what, before, after in saving.cuts]
    for total in findings.totals:
        total.thread = thread(total.thread)
    findings.threads = list(map(thread, findings.threads))
    findings.labels = [(thread(each), label) for each, label in findings.labels]
    return clean


def _cleaned(names: Iterable[str], patterns: Sequence[str]) -> dict[str, str]:
    own = tuple(patterns)
    return {name: new for name in names if (new := redacted_name(name, own)) != name}


def _names(findings: Findings) -> set[str]:
    turns = findings.turns
    threads = {turn.thread for turn in turns} | {total.thread for total in findings.totals}
    threads.update(findings.threads, [thread for thread, _ in findings.labels])
    savings = [t.exchange.saving for t in turns if t.exchange and t.exchange.saving]
    return {name for thread in threads for name in astuple(thread)}.union(
        [turn.model for turn in turns],
        [entry.name for turn in turns for entry in turn.entries],
        [entry.detail for turn in turns for entry in turn.entries],
        [cut[0] for saving in savings for cut in saving.cuts],
    )


def redacted_name(name: str, patterns: tuple[str, ...] = ()) -> str:
    """Two names that differ only in what is taken out stay two."""
    return (
        _redacted(name, patterns) if len(name) <= _MAX_LENGTH else _told_apart("[too long]", name)
    )


@lru_cache(1024)
def _redacted(name: str, patterns: tuple[str, ...]) -> str:
    if _ID(name) or not (patterns or (_SUSPECT(name) and _SUSPECT(re.sub(_WORDS, "", name)))):
        return name  # Most do, so the rules are seldom loaded.
    from scrimp.shrink.redaction import Redactor

    clean = Redactor(patterns).text(re.sub(_OWN_HASH, "", name) if "[redacted:" in name else name)
    if clean.count("[redacted:") == name.count("[redacted:"):
        return name
    return _told_apart(clean, name)


def _told_apart(clean: str, name: str) -> str:
    return f"{clean} {xxh3_64_hexdigest(name.encode(errors='replace'))[:6]}"
