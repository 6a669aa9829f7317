"""Starts an upstream that has a command, waits until it is ready, and stops it at the end."""

import asyncio
import subprocess
import time
from contextlib import suppress

import aiohttp
from yarl import URL

from scrimp.config.upstreams import Upstream
from scrimp.core.errors import ScrimpError
from scrimp.system.processes import command_words, find_program, start_detached, stop_tree

READY_S = 60
STOP_S = 15


class Bridges:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._started: dict[str, tuple[Upstream, subprocess.Popen[bytes]]] = {}
        self._starting = asyncio.Lock()

    async def ensure(self, name: str, upstream: Upstream) -> str:
        """Returns what went wrong. The proxy goes on regardless, and answers 502 until it is up."""
        if not upstream.command:
            return ""
        async with self._starting:
            if await self._is_ready(upstream):
                return ""
            _, process = self._started.get(upstream.url, (None, None))
            if process is None or process.poll() is not None:
                try:
                    process = start_detached(_argv(upstream.command))
                except (OSError, ValueError, ScrimpError) as error:
                    return f"Cannot start the upstream {name}: {error}"
                self._started[upstream.url] = upstream, process
        deadline = time.monotonic() + READY_S
        while not await self._is_ready(upstream):
            if process.poll():  # With code 0 it has left a daemon, which may still be starting.
                return f"The command for the upstream {name} ended with code {process.returncode}."
            if time.monotonic() > deadline:
                return f"The upstream {name} was not ready after {READY_S} seconds."
            await asyncio.sleep(0.1)
        return ""

    def stop(self) -> None:
        """Only what was started here is stopped."""
        for upstream, process in self._started.values():
            if upstream.stop_command:
                with suppress(OSError, ValueError, ScrimpError, subprocess.TimeoutExpired):
                    start_detached(_argv(upstream.stop_command)).wait(STOP_S)
            stop_tree(process)

    async def _is_ready(self, upstream: Upstream) -> bool:
        url = URL(upstream.url)
        try:
            async with asyncio.timeout(2):
                if upstream.health:
                    async with self._session.get(url.join(URL(upstream.health))) as response:
                        return response.ok
                _, writer = await asyncio.open_connection(url.host, url.port)
                writer.close()
                return True
        except OSError, aiohttp.ClientError:
            return False


def _argv(command: str | list[str]) -> list[str]:
    words = command_words(command)
    return [find_program(words[0]), *words[1:]]
