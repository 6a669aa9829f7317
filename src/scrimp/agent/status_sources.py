"""The files that a status line is made from, and how a change in them shows."""

import os
from typing import TYPE_CHECKING, TypedDict

from scrimp.system.folders import Stamp, data_folder_name, stamp

if TYPE_CHECKING:
    from scrimp.reports.snapshot import Snapshot


_LOGS = (".jsonl", ".jsonl.record")
_TAIL_BYTES = 1_000_000


class Kept(TypedDict):
    """What the status line last worked out for one conversation."""

    version: str
    session: str
    inputs: str  # a digest of the logs' stamps and the settings
    ledger: str
    until: int  # when the day ends, or 0 if there was more to do
    style: tuple[float, float, bool, int]
    snapshot: Snapshot | None


def tail(path: str) -> bytes:
    with open(path, "rb") as file:
        file.seek(max(os.fstat(file.fileno()).st_size - _TAIL_BYTES, 0))
        return file.read(_TAIL_BYTES)


def ledger_stamp() -> str:
    """Merely reading the ledger makes an empty write-ahead log, which is no change."""
    path = os.path.join(data_folder_name(), "ledger.db")
    return ascii((stamp(path), stamp(f"{path}-wal")))


def transcript_stamps(transcript: str) -> list[Stamp]:
    """Of a conversation's log, and those of its subagents and side calls."""
    if not transcript.endswith(".jsonl") or "\0" in transcript:
        return []
    paths = [transcript := os.path.abspath(os.path.expanduser(transcript))]
    for folder, _, names in os.walk(os.path.join(transcript.removesuffix(".jsonl"), "subagents")):
        paths += [os.path.join(folder, name) for name in names if name.endswith(_LOGS)]
    return sorted(filter(None, map(stamp, paths)))
