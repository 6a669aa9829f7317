"""Relays one HTTP request. The reply's bytes are passed on as they arrive, and metered after."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from scrimp.core.turn import Cleared, Saving, Usage
from scrimp.proxy.guarding import Guard, Outgoing
from scrimp.proxy.metering import Measurement, Metering
from scrimp.proxy.outbound import UPSTREAM_ERRORS, Outbound, end_to_end, in_words
from scrimp.proxy.routing import Refused, Route, supply_key
from scrimp.proxy.saver import REFUSING, Change, Saver
from scrimp.proxy.terminals import Terminal
from scrimp.proxy.warmer import Sent, Warmer
from scrimp.proxy.websocket import NotUpgraded, Socket, is_upgrade
from scrimp.wire.api import Meter
from scrimp.wire.apis import metered_api
from scrimp.wire.encodings import MAX_BODY_BYTES, Decompressor, TooLarge

_Body = bytes | aiohttp.StreamReader | None
_Send = Callable[[CIMultiDict[str], _Body], Awaitable[aiohttp.ClientResponse]]

_TOO_LARGE = "the request is over the limit of 128 MB. Compact the conversation."


class Relay:
    def __init__(
        self,
        outbound: Outbound,
        metering: Metering,
        saver: Saver,
        guard: Guard,
        is_alive: Callable[[Terminal], bool],
        stopping: asyncio.Event,
    ) -> None:
        self.outbound, self.metering, self.saver, self.guard = outbound, metering, saver, guard
        self._stopping = stopping
        self.warmer = Warmer(saver, metering, partial(self._send, "POST"), is_alive)

    async def handle(self, request: web.BaseRequest, route: Route) -> web.StreamResponse:
        headers = end_to_end(request.headers.items())
        supply_key(route, headers)
        if is_upgrade(request):
            return await self._upgrade(request, route, headers)
        api = metered_api(route.path) if request.method == "POST" else None
        if api is None:
            await _accept_body(request)
            body = request.content if request.body_exists else None
            return await self._forward(request, route, headers, body, None)
        sent, plain = await _read_body(request)
        await self.guard.before(outgoing := Outgoing(api, route, request.headers, plain))
        measurement = Measurement(self.metering, api, route, request.headers, plain)
        route, draft = self.metering.assigned(api, route, request.headers, plain)
        if change := await self.saver.prepare(api, route, request.headers, plain, draft):
            self.warmer.interrupt(planned := Sent(api, route, headers, plain, change))
            measurement.on_billed = partial(self._answered, planned, measurement.meter)
        try:
            return await self._forward(request, route, headers, sent, measurement, change)
        finally:
            self.guard.after(outgoing)

    def _answered(self, sent: Sent, meter: Meter, usage: Usage, cleared: Cleared) -> Saving | None:
        saving = self.saver.answered(sent.change, meter, usage, cleared)
        self.warmer.watch(sent)
        return saving

    async def _upgrade(
        self, request: web.BaseRequest, route: Route, headers: CIMultiDict[str]
    ) -> web.StreamResponse:
        socket = Socket(request, route, self._stopping)
        try:
            await socket.connect(self.outbound, headers)
        except NotUpgraded as refusal:
            async with refusal.response as upstream:
                return (await _pass_on(request, upstream, b"", None, None))[0]
        except UPSTREAM_ERRORS as error:
            raise Refused(502, unreachable(route, error)) from None
        return await socket.relay(self.metering, self.saver, self.guard)

    async def _forward(
        self,
        request: web.BaseRequest,
        route: Route,
        headers: CIMultiDict[str],
        body: _Body,
        measurement: Measurement | None,
        change: Change | None = None,
    ) -> web.StreamResponse:
        cut = "the client closed the connection"
        try:
            try:
                send = partial(self._send, request.method, route)
                upstream, read = await self._attempt(send, headers, body, change)
            except UPSTREAM_ERRORS as error:
                cut = unreachable(route, error)
                if measurement:
                    measurement.respond(502, {})
                raise Refused(502, cut) from None
            async with upstream:  # Leaving early closes the connection, which stops the model.
                response, cut = await _pass_on(request, upstream, read, measurement, change)
            return response
        finally:
            if measurement:
                measurement.finish(cut)

    async def _attempt(
        self, send: _Send, headers: CIMultiDict[str], body: _Body, change: Change | None
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        """The upstream's answer, and whatever of its body had to be read to accept it."""
        if change is None or change.body is None:
            return await send(headers, body), b""
        upstream = await send(change.request_headers(headers), change.body)
        if upstream.status not in REFUSING:
            return upstream, b""
        error = await upstream.content.read()
        if not self.saver.take_back(change, error, upstream.headers.get("content-encoding", "")):
            return upstream, error
        return await self._attempt(send, headers, body, change)

    async def _send(
        self,
        method: str,
        route: Route,
        headers: CIMultiDict[str],
        body: _Body,
    ) -> aiohttp.ClientResponse:
        url = URL(route.url, encoded=True)
        options = self.outbound.options(url, route.terminal.network)
        if "authorization" in headers:
            url = url.with_user(None)
        return await self.outbound.session.request(
            method, url, headers=headers, data=body, allow_redirects=False, **options
        )


def unreachable(route: Route, error: Exception) -> str:
    # aiohttp's own messages can quote the URL, which may hold a key.
    reason = in_words(getattr(error, "os_error", None))
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = f"{error.certificate_error}; name its authority's file in SSL_CERT_FILE"
    elif isinstance(error, aiohttp.ClientHttpProxyError):
        reason = f"your HTTPS_PROXY answered {error.status}"
    elif isinstance(error, aiohttp.ClientProxyConnectionError):
        reason = f"your HTTPS_PROXY: {reason}"
    url = URL(route.upstream.url)
    return f"cannot reach {url.host}:{url.port} ({reason or type(error).__name__})."


async def _pass_on(
    request: web.BaseRequest,
    upstream: aiohttp.ClientResponse,
    read: bytes,
    measurement: Measurement | None,
    change: Change | None,
) -> tuple[web.StreamResponse, str]:
    """Returns the response, and why it was cut short if it was."""
    headers = end_to_end(upstream.headers.items())
    headers.update(change.response_headers() if change else {})
    response = web.StreamResponse(status=upstream.status, reason=upstream.reason, headers=headers)
    # Where the body has begun, one write takes it and the headers, and wakes the client once.
    has_begun = upstream.content.total_bytes and not upstream.content.exception()
    response._send_headers_immediately = not has_begun
    if measurement:
        measurement.respond(upstream.status, upstream.headers)
    try:
        await response.prepare(request)
        while True:
            try:
                chunk, read = read or await upstream.content.readany(), b""
            except UPSTREAM_ERRORS:
                # Ending the body properly would make half a reply look whole.
                if request.transport:
                    request.transport.close()
                return response, "the upstream closed the connection"
            if not chunk:
                await response.write_eof()
                return response, ""
            try:
                await response.write(chunk)
            finally:
                if measurement:
                    measurement.feed(chunk)
    except ConnectionError:
        return response, "the client closed the connection"


async def _accept_body(request: web.BaseRequest) -> None:
    if request.headers.get("expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")


async def _read_body(request: web.BaseRequest) -> tuple[bytes, bytes]:
    """The body as it was sent, and decompressed. One that cannot be decompressed is still sent."""
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise Refused(413, _TOO_LARGE)
    await _accept_body(request)
    chunks, size = [], 0
    while chunk := await request.content.readany():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_BODY_BYTES:
            raise Refused(413, _TOO_LARGE)
    body = b"".join(chunks)
    if not (encoding := request.headers.get("content-encoding")):
        return body, body
    try:
        return body, await asyncio.to_thread(Decompressor(encoding).feed, body)
    except TooLarge:
        raise Refused(413, _TOO_LARGE) from None
    except ValueError:
        return body, b""
