"""The faults that scrimp survived lately, each with what to do about it."""

import time
from collections.abc import Iterator

from scrimp.core.formats import plural, short_duration
from scrimp.doctor.findings import Finding
from scrimp.system.faults import Fault, faults_path, read_faults

RECENT_S = 7 * 86_400
MAX_PLACES = 10

#: The first whose words are in the fault applies.
_REMEDIES = (
    (("locked", "holding it"), "Another process held the ledger. It is harmless unless it recurs."),
    (("no space", "no room", "disk is full", "disk i/o"), "Check the disk and its free space."),
    (("permission", "read-only", "readonly"), "Correct the permissions of the file that it names."),
    (("settings", "config.toml"), "Correct the settings file."),
    (("upstream",), "Check that upstream's `command` and `url` in the settings."),
    (("clearing old results",), "Nothing: clearing is tried again after a week."),
)


def survived() -> Iterator[Finding]:
    now = time.time()
    places: dict[str, list[Fault]] = {}
    for fault in sorted(read_faults(), reverse=True):
        if now - fault.at < RECENT_S:
            places.setdefault(fault.where, []).append(fault)
    for where, faults in list(places.items())[:MAX_PLACES]:
        ago = short_duration(round((now - faults[0].at) * 1000))
        message = f"{where} ({plural(len(faults), 'time')}, last {ago} ago): {faults[0].what}"
        known = (r for words, r in _REMEDIES if any(word in message.lower() for word in words))
        report = f"If it recurs, report it as a bug. Deleting {faults_path()} clears this list."
        yield Finding("warning", message, next(known, report))
    if not places:
        yield Finding("ok", "None in the last week.")
