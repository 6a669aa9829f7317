"""Relays a WebSocket. The upstream is asked first, so that a refusal reaches the client whole."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Literal

import aiohttp
from aiohttp import WSCloseCode, WSMsgType, hdrs, web
from multidict import CIMultiDict
from yarl import URL

from scrimp.proxy.guarding import Guard, Outgoing
from scrimp.proxy.lanes import Lanes
from scrimp.proxy.metering import Measurement, Metering
from scrimp.proxy.outbound import MAX_HEADER_BYTES, Outbound, end_to_end
from scrimp.proxy.routing import Route
from scrimp.proxy.saver import Change, Saver
from scrimp.proxy.socket_guard import SocketGuard
from scrimp.wire.apis import RESPONSES, metered_api
from scrimp.wire.encodings import MAX_BODY_BYTES

type _Client = web.WebSocketResponse[Literal[False]]
type _Upstream = aiohttp.ClientWebSocketResponse[Literal[False]]
type _Side = _Client | _Upstream

_RELAYED = (WSMsgType.TEXT, WSMsgType.BINARY, WSMsgType.PING, WSMsgType.PONG)
_CLOSE_S = 1.0
_STOP_CHECK_S = 0.25
_CLIENT_LEFT = "the client closed the connection"


class NotUpgraded(Exception):
    """The upstream gave an ordinary response, whose body has not been read."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.response = response


def is_upgrade(request: web.BaseRequest) -> bool:
    return request.headers.get(hdrs.UPGRADE, "").lower() == "websocket"


class Socket:
    """Call `connect`, then `relay`."""

    def __init__(self, request: web.BaseRequest, route: Route, stopping: asyncio.Event) -> None:
        self._request, self._route, self._stopping = request, route, stopping
        self._cut = ""
        self._farewell: tuple[int, bytes] | None = None  # without one, the connection was dropped

    async def connect(self, outbound: Outbound, headers: CIMultiDict[str]) -> None:
        url, shared = URL(self._route.url, encoded=True), outbound.session
        offered = ",".join(headers.getall(hdrs.SEC_WEBSOCKET_PROTOCOL, []))
        deflate = "permessage-deflate" in headers.get(hdrs.SEC_WEBSOCKET_EXTENSIONS, "")
        # Only a session's middleware sees the answer before aiohttp follows or discards it.
        async with aiohttp.ClientSession(
            connector=shared.connector,
            connector_owner=False,
            timeout=shared.timeout,
            cookie_jar=shared.cookie_jar,
            auto_decompress=False,
            skip_auto_headers=shared.skip_auto_headers,
            max_field_size=MAX_HEADER_BYTES,
            middlewares=[self._shake_hands],
        ) as session:
            self._upstream: _Upstream = await session.ws_connect(
                url.with_user(None) if hdrs.AUTHORIZATION in headers else url,
                headers=_without_handshake(headers),
                protocols=[name.strip() for name in offered.split(",") if name.strip()],
                compress=15 if deflate else 0,
                timeout=aiohttp.ClientWSTimeout(ws_close=_CLOSE_S),
                autoclose=False,
                autoping=False,
                max_msg_size=MAX_BODY_BYTES + 1,
                decode_text=False,
                **outbound.options(url, self._route.terminal.network),
            )

    async def relay(self, metering: Metering, saver: Saver, guard: Guard) -> web.StreamResponse:
        request, upstream = self._request, self._upstream
        client: _Client = web.WebSocketResponse(
            protocols=[upstream.protocol] if upstream.protocol else [],
            compress=False,
            timeout=_CLOSE_S,
            autoclose=False,
            autoping=False,
            max_msg_size=MAX_BODY_BYTES + 1,
            decode_text=False,
        )
        client.headers.extend(_without_handshake(end_to_end(self._answer.headers.items())))
        measure = partial(Measurement, metering, RESPONSES, self._route, request.headers)

        async def prepare(message: bytes) -> Change | None:
            route, draft = metering.assigned(RESPONSES, self._route, request.headers, message)
            return await saver.prepare(RESPONSES, route, request.headers, message, draft)

        lanes = Lanes(measure, prepare, saver, self._answer.headers)
        metered = metered_api(self._route.path) is RESPONSES
        guarded = SocketGuard(guard, partial(Outgoing, RESPONSES, self._route, request.headers))

        async def sent(message: bytes) -> tuple[_Side, bytes]:
            if refusal := await guarded.refusal(message):
                return client, refusal
            return upstream, await lanes.sent(message)

        async def received(message: bytes) -> tuple[_Side, bytes]:
            if again := lanes.received(message):
                return upstream, again
            guarded.received(message)
            return client, message

        tasks: list[asyncio.Task[None]] = []
        try:
            await client.prepare(request)
            jobs = (
                self._pump(client, upstream, sent if metered else None),
                self._pump(upstream, client, received if metered else None),
                self._drain(lanes),
            )
            tasks += map(asyncio.create_task, jobs)
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            lanes.close(self._cut or _CLIENT_LEFT)
            await self._close(client, tasks)
        return client

    async def _shake_hands(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        self._answer = await send(request)
        if self._answer.status != 101:
            raise NotUpgraded(self._answer)
        return self._answer

    async def _pump(
        self,
        source: _Side,
        target: _Side,
        route: Callable[[bytes], Awaitable[tuple[_Side, bytes]]] | None,
    ) -> None:
        """`route` says what is sent for a text message, and to which side."""
        while (message := await source.receive()).type in _RELAYED:
            side, data = target, message.data
            if route and message.type is WSMsgType.TEXT:
                side, data = await route(data)
            with suppress(ConnectionError):  # The other pump finds out how that side closed.
                await side.send_frame(data, message.type)
        if not self._cut:
            upstream = source is self._upstream
            self._cut = "the upstream closed the connection" if upstream else _CLIENT_LEFT
            if message.type is WSMsgType.CLOSE:
                self._farewell = message.data or WSCloseCode.OK, (message.extra or "").encode()

    async def _drain(self, lanes: Lanes) -> None:
        """A server that is stopping waits for each connection, so an idle one must close."""
        await self._stopping.wait()
        while lanes.busy():
            await asyncio.sleep(_STOP_CHECK_S)
        self._farewell = self._farewell or (WSCloseCode.GOING_AWAY, b"")

    async def _close(self, client: _Client, tasks: list[asyncio.Task[None]]) -> None:
        try:
            await asyncio.gather(*tasks, return_exceptions=True)
            if self._farewell:
                code, reason = self._farewell
                for side in (self._upstream, client):
                    await side.close(code=code, message=reason)
        finally:
            self._answer.close()
            if client.prepared and self._request.transport:
                self._request.transport.close()


def _without_handshake(headers: CIMultiDict[str]) -> CIMultiDict[str]:
    """Each of the two connections negotiates these for itself."""
    return CIMultiDict(
        header for header in headers.items() if not header[0].lower().startswith("sec-websocket-")
    )
