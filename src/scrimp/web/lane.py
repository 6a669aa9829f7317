"""A queue of questions with one worker process, started on demand and ended when idle."""

import asyncio
import json
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Mapping
from contextlib import suppress

from scrimp.system.processes import DETACHED, own_command

IDLE_S = 30


class Lane:
    """A `background` worker gives way to every other program."""

    def __init__(self, demo: bool, background: bool, team: bool = False) -> None:
        self._demo, self._flags = demo, ["--background"] * background + ["--team"] * team
        self._turn, self._closed = asyncio.Lock(), False
        self._worker: Process | None = None
        self._resting: asyncio.Task[None] | None = None

    async def ask(self, name: str, parameters: Mapping[str, str]) -> tuple[int, bytes]:
        """An HTTP status and JSON. Cancelling this stops the work."""
        async with self._turn:
            try:
                worker = await self._started()
                assert worker.stdin and worker.stdout
                worker.stdin.write(f"{json.dumps([name, dict(parameters), self._demo])}\n".encode())
                status, length = map(int, (await worker.stdout.readuntil()).split())
                return status, await worker.stdout.readexactly(length)
            except OSError, EOFError:
                await self._end()
                return 503, b'{"error": "The process that reads the ledger stopped. Try again."}'
            except asyncio.CancelledError:
                await self._end()
                raise
            finally:
                self._rest_later()

    async def warm(self) -> None:
        """Start the worker ahead of a question."""
        if not self._turn.locked():
            async with self._turn:
                self._rest_later()
                await self._started()

    async def close(self) -> None:
        """Questions that are waiting fail at once."""
        self._closed = True
        if self._resting:
            self._resting.cancel()
        self._kill()
        async with self._turn:
            await self._end()

    async def _started(self) -> Process:
        if self._closed:
            raise BrokenPipeError
        if self._worker is None or self._worker.returncode is not None:
            self._worker = await asyncio.create_subprocess_exec(
                *own_command(*self._flags, module="scrimp.web.worker"),
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
                start_new_session=True,
                creationflags=DETACHED,
            )
        return self._worker

    def _rest_later(self) -> None:
        async def rest() -> None:
            await asyncio.sleep(IDLE_S)
            async with self._turn:
                await self._end()

        if self._resting:
            self._resting.cancel()
        self._resting = None if self._closed else asyncio.create_task(rest())

    def _kill(self) -> None:
        """It writes only in transactions. `Process.kill` would race asyncio to reap it."""
        if self._worker and self._worker.returncode is None:
            with suppress(OSError):
                os.kill(self._worker.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    async def _end(self) -> None:
        self._kill()
        worker, self._worker = self._worker, None
        if worker:
            await worker.communicate()
