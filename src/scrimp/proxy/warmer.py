"""Keeps idle conversations' caches alive. Their requests and keys are held in memory only."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import aiohttp
from msgspec import Struct
from multidict import CIMultiDict

from scrimp.core.turn import Cleared, Saving, Usage
from scrimp.planner.warming import Warming
from scrimp.proxy.metering import Measurement, Metering
from scrimp.proxy.outbound import UPSTREAM_ERRORS
from scrimp.proxy.routing import Route
from scrimp.proxy.saver import REFUSING, Change, Saver
from scrimp.proxy.terminals import Terminal
from scrimp.system.faults import note_fault
from scrimp.wire.anthropic_prewarm import prewarm
from scrimp.wire.api import Api

MAX_CONVERSATIONS = 16
_TIMEOUT_S = 120

Post = Callable[[Route, CIMultiDict[str], bytes], Awaitable[aiohttp.ClientResponse]]


class Sent(Struct):
    """A client's request, and what the proxy made of it."""

    api: Api
    route: Route
    headers: CIMultiDict[str]
    body: bytes
    change: Change

    @property
    def slot(self) -> str:
        """A terminal has one conversation at a time, so a new one there ends the last."""
        return self.route.terminal.id or self.change.request.thread


class Warmer:
    def __init__(
        self, saver: Saver, metering: Metering, post: Post, is_alive: Callable[[Terminal], bool]
    ) -> None:
        self._saver, self._metering, self._post, self._is_alive = saver, metering, post, is_alive
        self._waiting: dict[str, asyncio.Task[None]] = {}
        self._sending: set[asyncio.Task[bool]] = set()

    def interrupt(self, sent: Sent) -> None:
        """The pause is over."""
        if sent.change.request.kind not in ("side", "subagent"):
            self._drop(sent.slot)

    def watch(self, sent: Sent) -> None:
        """The request has been answered, and a pause begins."""
        if (warming := self._saver.warming(sent.change)).most:
            self._drop(sent.slot)
            if len(self._waiting) >= MAX_CONVERSATIONS:
                self._drop(next(iter(self._waiting)))
            self._waiting[sent.slot] = asyncio.create_task(self._keep(sent, warming))

    async def close(self) -> None:
        for task in (tasks := [*self._waiting.values(), *self._sending]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _drop(self, slot: str) -> None:
        if task := self._waiting.pop(slot, None):
            task.cancel()

    async def _keep(self, sent: Sent, warming: Warming) -> None:
        last = sent.change.request.at
        for _ in range(warming.most):
            await asyncio.sleep(last + warming.every_s - time.time())
            # After a long reply or a suspended machine, it would pay to write everything again.
            late, last = time.time() - last > warming.lasts_s, time.time()
            if late or not self._is_alive(sent.route.terminal):
                return
            if not self._saver.take_refresh(sent.change, last):
                return
            self._sending.add(sending := asyncio.create_task(self._refresh(sent, last)))
            sending.add_done_callback(self._sending.discard)
            if not await asyncio.shield(sending):  # Once sent it is billed, so it must be metered.
                return

    async def _refresh(self, sent: Sent, at: float) -> bool:
        """Whether it found the cache."""
        try:
            status, usage = await self._exchange(sent, at)
        except Exception as error:
            note_fault("keeping a cache warm", error)
            return False
        if status in REFUSING or usage.output > 1:  # A gateway may ignore the limit.
            self._saver.refuse(sent.change.upstream, "keep_warm")
            note_fault("keeping a cache warm", "the upstream refused, and it is off for a week")
            return False
        return _hit(usage)

    async def _exchange(self, sent: Sent, at: float) -> tuple[int, Usage]:
        change, status, billed = sent.change, 0, Usage()

        def on_billed(usage: Usage, _: Cleared) -> Saving:
            nonlocal billed
            billed = usage
            return self._saver.refreshed(change, at)

        body = prewarm(change.body or sent.body)
        measurement = Measurement(self._metering, sent.api, sent.route, sent.headers, sent.body)
        measurement.on_billed, measurement.is_ours = on_billed, True
        cut = "the refresh was not answered"
        try:
            with suppress(*UPSTREAM_ERRORS):
                async with (
                    asyncio.timeout(_TIMEOUT_S),
                    await self._post(sent.route, change.request_headers(sent.headers), body) as got,
                ):
                    measurement.respond(status := got.status, got.headers)
                    measurement.feed(await got.content.read())
                    cut = ""
        finally:
            measurement.finish(cut)
        return status, billed


def _hit(usage: Usage) -> bool:
    return usage.cache_read > usage.prompt / 2
