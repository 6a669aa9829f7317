"""Names are stored, and a file, a skill or a conversation can be named after anything."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import astuple
from xxhash import xxh3_64_hexdigest

from scrimp.core.turn import Entry, Findings, Thread

#: Few names have any of these, so the rules are seldom loaded.
_SUSPECT = re.compile(r"[A-Za-z0-9]{16}|[=@]").search


def redact_names(findings: Findings, patterns: Sequence[str] = ()) -> None:
    """In place. Doing it again changes nothing."""
    own = tuple(patterns)
    suspects = [each for each in _names(findings) if own or _SUSPECT(each)]
    clean = {each: new for each in suspects if (new := _redacted(each, own)) != each}
    if not clean:
        return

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


@lru_cache(4096)
def _redacted(name: str, patterns: tuple[str, ...]) -> str:
    """Two names that differ only in their secrets stay two."""
    from scrimp.shrink.redaction import Redactor

    clean = Redactor(patterns).text(name)
    if clean.count("[redacted:") == name.count("[redacted:"):
        return name
    return f"{clean} {xxh3_64_hexdigest(name.encode(errors='replace'))[:6]}"
