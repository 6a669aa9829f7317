"""Runs a proxy as this process's whole job, until a signal or its last terminal stops it."""

import asyncio
import gc
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress

from scrimp.config.settings import Settings
from scrimp.proxy.server import Proxy


def serve(settings: Settings, shared: bool, beside: Callable[[Proxy], Awaitable[None]]) -> None:
    """`beside` runs once the proxy is listening, and is cancelled when it stops."""
    gc.freeze()
    gc.enable()
    sys.setswitchinterval(0.0002)  # The longest that the recorder's thread can hold up a request.
    if sys.platform == "win32":
        asyncio.run(_serve(settings, shared, beside))
    else:
        import uvloop

        _allow_many_connections()
        uvloop.run(_serve(settings, shared, beside))


async def _serve(
    settings: Settings, shared: bool, beside: Callable[[Proxy], Awaitable[None]]
) -> None:
    proxy, loop = Proxy(settings, shared), asyncio.get_running_loop()

    def on_signal(_number: int, _frame: object) -> None:
        loop.call_soon_threadsafe(hurry if proxy.stopping.is_set() else proxy.stopping.set)

    def hurry() -> None:
        """A second signal cuts the streams that the first was waiting for."""
        loop.create_task(proxy.outbound.session.close())

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), on_signal)
    await proxy.start()
    companion = asyncio.ensure_future(beside(proxy))
    try:
        await proxy.stopping.wait()
    finally:
        companion.cancel()
        await proxy.stop()
        with suppress(asyncio.CancelledError):
            await companion


def _allow_many_connections() -> None:
    """Each stream takes two descriptors, and the usual limit is 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = 10_000 if hard == resource.RLIM_INFINITY else min(hard, 10_000)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
