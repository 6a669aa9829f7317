"""Serves the dashboard with no proxy, to those whom the proxy would admit."""

import asyncio
import errno
import gc
import logging
import os
import signal
from collections.abc import Callable

from aiohttp import web

from scrimp.core.errors import ScrimpError
from scrimp.proxy.access import MIN_TOKEN, admit
from scrimp.proxy.dashboard import Dashboard
from scrimp.proxy.routing import Refused
from scrimp.system.company import host_port, is_loopback


def serve_dashboard(
    host: str, port: int, token: str, dashboard: Dashboard, announce: Callable[[str], None]
) -> None:
    """Returns on Ctrl-C. `announce` is given the server's URL, on a thread of its own."""
    if not is_loopback(host) and len(token) < MIN_TOKEN:
        raise ScrimpError(
            f"Beyond loopback the dashboard needs a token of {MIN_TOKEN} characters or more."
            " Set `token` or SCRIMP_TOKEN."
        )
    gc.enable()
    asyncio.run(_serve(host, port, token, dashboard, announce))


async def _serve(
    host: str, port: int, token: str, dashboard: Dashboard, announce: Callable[[str], None]
) -> None:
    async def handle(request: web.BaseRequest) -> web.Response:
        try:
            target = admit(request.raw_path, request.headers, token, is_terminal=False)
        except Refused as refusal:
            return web.json_response({"error": str(refusal)}, status=refusal.status)
        if dashboard.owns(target):
            return await dashboard.handle(request, target, token)
        if target == "/":
            return web.Response(status=307, headers={"Location": "dashboard"})
        return web.json_response({"error": "Only /dashboard is served here."}, status=404)

    stopping, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
    quiet = logging.Logger("scrimp.dashboard", logging.CRITICAL)
    server = web.Server(handle, handler_cancellation=True, access_log=None, logger=quiet)
    runner = web.ServerRunner(server)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        if (error.errno or 0) < 0 or error.errno == errno.EADDRNOTAVAIL:
            raise ScrimpError(f"{host!r} is not this machine's address. Change --host.") from None
        reason = os.strerror(error.errno or 0).lower()
        raise ScrimpError(
            f"Cannot use port {port}: {reason}. Choose another with --port."
        ) from None
    try:
        await asyncio.to_thread(announce, f"http://{host_port(host, runner.addresses[0][1])}")
        await stopping.wait()
    finally:
        await dashboard.close()
        await runner.cleanup()
