"""A loopback server on its own thread, and the record of what it received and billed."""

import asyncio
import json
import socket
import threading
from collections import Counter
from dataclasses import dataclass

from aiohttp import web

TOKEN_KINDS = ("input_tokens", "cache_write_tokens", "cache_read_tokens", "output_tokens")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def sse(events, named=True):
    """One server-sent event for each JSON value."""
    return [
        ((f"event: {e['type']}\n" if named else "") + f"data: {json.dumps(e)}\n\n").encode()
        for e in events
    ]


@dataclass
class Received:
    method: str
    path: str
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Loopback:
    """Serves `handler(request, received)` on 127.0.0.1 for the length of a `with` block."""

    def __init__(self, handler=None, ssl_context=None, port=0):
        self.port = port
        self.handler = handler or self.answer
        self.ssl_context = ssl_context
        self.received = []
        self.served = Counter()

    async def answer(self, request, received):
        return web.Response(status=404)

    def bill(self, fresh, write, read, output):
        self.served.update(dict(zip(TOKEN_KINDS, (fresh, write, read, output), strict=True)))
        self.served["requests"] += 1

    async def stream(self, request, chunks, headers=None):
        headers = {"content-type": "text/event-stream", **(headers or {})}
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        for chunk in chunks:
            await response.write(chunk)
        await response.write_eof()
        return response

    async def _handle(self, request):
        body = await request.content.read()
        received = Received(request.method, request.raw_path, request.headers, body)
        self.received.append(received)
        return await self.handler(request, received)

    async def _start(self):
        server = web.Server(self._handle, handler_cancellation=True, auto_decompress=False)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.2)
        await self._runner.setup()
        site = web.TCPSite(
            self._runner, "127.0.0.1", self.port, ssl_context=self.ssl_context, backlog=1024
        )
        await site.start()
        self.port = self._runner.addresses[0][1]
        self.url = f"{'https' if self.ssl_context else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self.loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
