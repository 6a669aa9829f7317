"""Plays `lean` elsewhere, and keeps each bill until anything that it came from changes."""

import os
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress

import msgspec
from xxhash import xxh3_128_digest

from scrimp import __version__
from scrimp.core.jsonish import BAD_DATA
from scrimp.core.recent import Recent
from scrimp.planner.records import Memory
from scrimp.reports.replay.lean import LeanBill, play_lean
from scrimp.reports.replay.threads import Played
from scrimp.system.files import write_atomically
from scrimp.system.folders import data_folder

MOST_KEPT = 20_000

Bills = dict[str, LeanBill]


class LeanPlays:
    def __init__(self, pool: Executor) -> None:
        self._pool, self._path, self._grown = pool, data_folder() / "lean-replays", False
        self._kept: Recent[bytes, Bills] = Recent(MOST_KEPT)
        with suppress(OSError, *BAD_DATA):
            kept = msgspec.msgpack.decode(self._path.read_bytes(), type=list[tuple[bytes, Bills]])
            self._kept.update(kept)

    def start(
        self, threads: list[Played], earlier: list[tuple[str, Memory]], paths: list[str]
    ) -> Callable[[], Bills]:
        """Returns what waits for `play_lean`."""
        inputs = __version__, threads, earlier, [_state(path) for path in paths]
        stamp = xxh3_128_digest(msgspec.json.encode(inputs))
        if (kept := self._kept.get(stamp)) is not None:
            self._kept.move_to_end(stamp)
            return lambda: kept
        playing = self._pool.submit(play_lean, threads, earlier, paths)

        def wait() -> Bills:
            self._kept[stamp] = bills = playing.result()
            self._grown = True
            return bills

        return wait

    def save(self) -> None:
        if self._grown:
            with suppress(OSError):
                write_atomically(self._path, msgspec.msgpack.encode(list(self._kept.items())))


def _state(path: str) -> tuple[bytes, int, int, int] | None:
    with suppress(OSError):
        found = os.stat(path)
        return os.fsencode(path), found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None
