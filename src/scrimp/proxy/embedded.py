"""Runs a proxy on a thread of someone else's program."""

import asyncio
import atexit
import threading
import warnings
from concurrent.futures import Future
from typing import Self

from scrimp.config.settings import Settings


class RunningProxy:
    """It listens at `url` until `stop`, or the end of a `with` block."""

    def __init__(self, settings: Settings) -> None:
        from scrimp.proxy.server import Proxy

        self._proxy = Proxy(settings)
        self._loop = asyncio.new_event_loop()
        self._started: Future[list[str]] = Future()
        self._thread = threading.Thread(target=self._run, name="scrimp", daemon=True)
        self._thread.start()
        for problem in self._started.result():
            warnings.warn(f"scrimp: {problem}", stacklevel=3)
        self.url: str = self._proxy.listing.url
        atexit.register(self._proxy.recorder.flush)  # `stop` needs threads, which are gone by then.

    def stop(self) -> None:
        """Returns once the requests in flight have finished and everything is in the ledger."""
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._proxy.stopping.set)
            self._thread.join()
            atexit.unregister(self._proxy.recorder.flush)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._serve())
        except Exception as error:
            if self._started.done():
                raise
            self._started.set_exception(error)

    async def _serve(self) -> None:
        proxy = self._proxy
        await proxy.start()
        try:
            upstreams = proxy.default.upstreams.items()
            problems = [await proxy.bridges.ensure(*upstream) for upstream in upstreams]
            self._started.set_result(list(filter(None, problems)))
            await proxy.stopping.wait()
        finally:
            await proxy.stop()
