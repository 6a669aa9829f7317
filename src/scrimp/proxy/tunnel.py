"""The proxy's side of `--ssl`: answers CONNECT, and opens only what is meant for a provider."""

import asyncio
import base64
import re
import ssl
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from datetime import date
from functools import lru_cache
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from aiohttp import web
from msgspec.structs import replace
from yarl import URL

from scrimp.config.settings import Settings
from scrimp.config.upstreams import OFFICIAL, Upstream
from scrimp.proxy.access import same_secret
from scrimp.proxy.interception import HOSTS, own_password
from scrimp.proxy.outbound import Outbound
from scrimp.proxy.routing import Refused, Route, route
from scrimp.proxy.splice import reach, splice
from scrimp.proxy.terminals import Terminal
from scrimp.system.faults import note_fault

_TARGET = re.compile(r"([\w.-]+|\[[\da-fA-F:.]+\]):\d{1,5}", re.A)


class Tunnels:
    def __init__(
        self,
        settings: Settings,
        server: web.Server,
        outbound: Outbound,
        default: Terminal,
        find_terminal: Callable[[str], Awaitable[Terminal]],
    ) -> None:
        self._server, self._outbound, self._find_terminal = server, outbound, find_terminal
        self._default = replace(default, intercepted=default.upstreams)
        self._token = settings.token
        self._password = (settings.token or own_password()) if settings.ssl else ""
        self._opened: WeakKeyDictionary[ssl.SSLObject, tuple[Terminal, str]] = WeakKeyDictionary()
        self._tasks: set[asyncio.Task[None]] = set()

    async def connect(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            terminal, url = await self._admit(request), _address(request.raw_path)
            if (host := (url.host or "").rstrip(".")) in HOSTS and url.port == 443:
                context = await asyncio.to_thread(_server_context, host, date.today())
                self._keep(self._open(_take_over(request), context, terminal, host))
            else:
                local = bool(terminal.id) or not self._token
                far = await reach(url, terminal.network, self._outbound, local)
                self._keep(splice(_take_over(request), far))
            return web.Response()  # It has no connection to go to.
        except Refused as refusal:
            response = web.Response(status=refusal.status, text=f"scrimp: {refusal}\n")
            if refusal.status == 407:
                response.headers["Proxy-Authenticate"] = 'Basic realm="scrimp"'
            response.force_close()
            return response

    def route(self, request: web.BaseRequest) -> Route:
        """Of a request that came through an opened tunnel. Its Host header has no say."""
        terminal, host = self._opened[request.get_extra_info("ssl_object")]
        name, target = HOSTS[host], request.raw_path
        if not target.startswith("/"):
            raise Refused(400, "a request inside a tunnel must name a path.")
        api = urlsplit(OFFICIAL[name]).path
        if target.startswith(f"{api}/"):
            return route(terminal, f"/{name}{target.removeprefix(api)}", request.headers)
        site = f"https://{host}"
        return Route(terminal, Upstream(site), name, "", site + target)

    def close(self) -> None:
        """Unread tunnels cannot be drained, since nothing shows where a reply ends."""
        for task in self._tasks:
            task.cancel()

    async def _admit(self, request: web.BaseRequest) -> Terminal:
        """Even on loopback it takes a password, so the proxy is never an open relay."""
        password = ""
        with suppress(ValueError):
            login = request.headers.get("proxy-authorization", "").rpartition(" ")[2]
            password = base64.b64decode(login).decode().partition(":")[2]
        if self._password and same_secret(password, self._password):
            return self._default
        with suppress(Refused):
            if password and (terminal := await self._find_terminal(password)).intercepted:
                return replace(terminal, upstreams=terminal.intercepted)
        raise Refused(407, "use the HTTPS_PROXY of a running `scrimp run --ssl` or `serve --ssl`.")

    async def _open(
        self, plain: asyncio.Transport, context: ssl.SSLContext, terminal: Terminal, host: str
    ) -> None:
        """Hands the decrypted connection to the relay's own server, which drains it at the end."""
        protocol, loop = self._server(), asyncio.get_running_loop()
        try:
            secure = await loop.start_tls(plain, protocol, context, server_side=True)
        except OSError as error:
            note_fault(f"a client did not accept the certificate for {host}", error)
            return
        if secure and not secure.is_closing():
            self._opened[secure.get_extra_info("ssl_object")] = terminal, host
            protocol.connection_made(secure)

    def _keep(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _address(target: str) -> URL:
    with suppress(ValueError):
        if _TARGET.fullmatch(target):
            return URL(f"https://{target}")
    raise Refused(400, "CONNECT takes HOST:PORT.")


def _take_over(request: web.BaseRequest) -> asyncio.Transport:
    """Accepts the tunnel. To aiohttp, which has no call for this, the client has left."""
    if (transport := request.transport) is None:
        raise Refused(400, "the client closed the connection.")
    transport.pause_reading()
    transport.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
    request.protocol.transport = None
    request.protocol.connection_lost(None)
    return transport


@lru_cache(len(HOSTS))
def _server_context(host: str, _day: date) -> ssl.SSLContext:
    from scrimp.proxy.authority import Authority

    return Authority().server_context(host)
