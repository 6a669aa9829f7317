"""WebSockets through a real `scrimp serve`."""

import asyncio
import gzip
import json
import threading
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import WSMsgType, web

from support.corporate import CorporateProxy, PrivateAuthority
from support.loopback import Loopback, free_port
from support.openai_api import OpenAiApi, response_events
from support.proxy import eventually, exchanges, serving

HEADERS = {"authorization": "Bearer sk-made-up"}
CREATE = {"type": "response.create", "model": "gpt-6.2-sol", "input": "hi"}
DELTA = {"type": "response.output_text.delta", "delta": "word " * 100}


@asynccontextmanager
async def connected(proxy, **options):
    url = f"{proxy.url}/v1/responses"
    async with (
        asyncio.timeout(25),
        aiohttp.ClientSession() as session,
        session.ws_connect(url, headers=HEADERS, max_msg_size=0, **options) as socket,
    ):
        yield socket


async def until(socket, kind="response.completed"):
    while (event := await socket.receive_json())["type"] != kind:
        pass
    return event


class Scripted(OpenAiApi):
    """Plays `script(api, socket, request)` on each socket."""

    def __init__(self, script, **options):
        super().__init__()
        self.script, self.options, self.ended = script, options, threading.Event()

    async def converse(self, request):
        socket = web.WebSocketResponse(max_msg_size=0, **self.options)
        socket.headers["x-codex-turn-state"] = "kept"
        await socket.prepare(request)
        try:
            await self.script(self, socket, request)
        finally:
            self.ended.set()
        return socket

    async def play(self, socket, body, **extra):
        for event in response_events(self.response(body)):
            await socket.send_json(event | extra)


def run(home, api, client, **options):
    async def converse(proxy):
        async with connected(proxy, **options) as socket:
            return await client(socket, proxy)

    with api, serving(home, openai=api.url) as proxy:
        return asyncio.run(converse(proxy))


def test_each_response_is_one_request_in_one_conversation(home):
    """Headroom 79."""

    async def client(socket, _):
        chain = {"generate": False, "input": []}
        for _ in range(4):
            await socket.send_json(CREATE | chain)
            chain = {"previous_response_id": (await until(socket))["response"]["id"]}

    run(home, api := OpenAiApi(), client, compress=15)
    assert "permessage-deflate" in api.received[0].headers["sec-websocket-extensions"]
    assert home.counts() == api.served
    assert home.sql("SELECT count(*), count(DISTINCT thread) FROM turns WHERE requests") == [(3, 1)]
    assert all(e["status"] == 200 and "first_token_ms" in e for e in exchanges(home)[1:])


def test_interleaved_lanes_steering_and_refusals_are_each_counted_once(home):
    async def script(api, socket, _):
        bodies = [await socket.receive_json() for _ in range(3)]
        lanes = [response_events(api.response(body)) for body in bodies[:2]]
        for pair in zip(*lanes, strict=True):
            for name, event in zip("ab", pair, strict=True):
                await socket.send_json(event | {"stream_id": name})
        await api.play(socket, CREATE, stream_id="a")  # the successor of a steered response
        await socket.receive()
        week = {"secondary": {"used_percent": 100, "window_minutes": 10_080}}
        await socket.send_json({"type": "codex.rate_limits", "rate_limits": week})
        await socket.send_json({"type": "error", "status": 429, "error": {"message": "Wait"}})
        await socket.receive()

    async def client(socket, _):
        for name in "ab":
            await socket.send_json(CREATE | {"stream_id": name})
        await socket.send_json({"type": "response.steer", "input": "No, the other one."})
        for _ in range(3):
            await until(socket)
        await socket.send_json(CREATE)
        await until(socket, "error")

    run(home, api := Scripted(script), client)
    assert (home.counts(), api.served["requests"]) == (api.served, 3)
    last = exchanges(home)[-1]
    assert (last["status"], last["error"], last["quota_percent"]) == (429, "error: Wait", 100)


@pytest.mark.parametrize("status", [426, 401, 429, 307])
def test_a_refused_upgrade_keeps_its_status_headers_and_body(home, status):
    body = gzip.compress(b'{"error": {"message": "No."}}')
    headers = {"retry-after": "7", "content-encoding": "gzip", "location": "/elsewhere"}

    async def refuse(request, received):
        return web.Response(status=status, body=body, headers=headers)

    upgrade = {"upgrade": "websocket", "connection": "upgrade", "sec-websocket-version": "13"}
    with Loopback(refuse) as api, serving(home, openai=api.url) as proxy:
        response = proxy.send(None, "/v1/responses", HEADERS | upgrade, "GET")
    assert (response.status, response.body, len(api.received)) == (status, body, 1)
    assert {name: response.headers[name] for name in headers} == headers


def test_an_upstream_that_is_down_gives_502(home):
    upgrade = {"upgrade": "websocket", "connection": "upgrade"}
    with serving(home, openai=f"http://127.0.0.1:{free_port()}") as proxy:
        response = proxy.send(None, "/v1/responses", HEADERS | upgrade, "GET")
    assert (response.status, json.loads(response.body)["error"]["type"]) == (502, "server_error")


def test_headers_subprotocols_frames_and_close_codes_pass(home):
    frames = [
        (WSMsgType.TEXT, b'{"type": "response.create", "input": "\\ud83d" '),
        (WSMsgType.BINARY, bytes(range(256)) * 40_000),
        (WSMsgType.PING, b"there?"),
        (WSMsgType.PONG, b"here"),
    ]
    options = {"autoping": False, "decode_text": False}

    async def echo(api, socket, _):
        for _ in frames:
            message = await socket.receive()
            await socket.send_frame(message.data, message.type)
        await socket.close(code=4001, message=b"bye")

    async def client(socket, _):
        assert (socket.protocol, socket._response.headers["x-codex-turn-state"]) == ("b", "kept")
        for kind, data in frames:
            await socket.send_frame(data, kind)
            assert (await socket.receive())[:2] == (kind, data)
        assert await socket.receive() == (WSMsgType.CLOSE, 4001, "bye")

    run(home, Scripted(echo, protocols=["b"], **options), client, protocols=["a", "b"], **options)


@pytest.mark.parametrize("side", ["client", "upstream"])
@pytest.mark.parametrize("politely", [True, False])
def test_either_side_leaving_closes_the_other_and_records_partial_usage(home, side, politely):
    seen = []

    async def script(api, socket, request):
        await socket.receive()
        await socket.send_json(DELTA)
        if side == "client":
            seen.append(await socket.receive())
        elif politely:
            await socket.close(code=4002)
        else:
            request.transport.close()

    async def client(socket, _):
        await socket.send_json(CREATE)
        await socket.receive()
        if side == "upstream":
            seen.append(await socket.receive())
        elif politely:
            await socket.close(code=4002)
        else:
            socket._response.close()
        assert await asyncio.to_thread(api.ended.wait, 10)

    run(home, api := Scripted(script), client)
    codes = [message.data for message in seen if message.type is WSMsgType.CLOSE]
    assert codes == [4002] * politely
    assert exchanges(home)[0]["error"] == f"the {side} closed the connection"
    assert home.sql("SELECT evidence, input > 0, output > 99 FROM turns") == [("estimated", 1, 1)]


def test_stopping_closes_an_idle_socket_and_waits_for_a_busy_one(home):
    idle_closed = threading.Event()

    async def script(api, socket, _):
        async for message in socket:
            await socket.send_json(DELTA)
            await asyncio.to_thread(idle_closed.wait, 20)
            await api.play(socket, message.json())

    async def client(busy, proxy):
        async with connected(proxy) as idle:
            await busy.send_json(CREATE)
            await busy.receive()
            proxy.process.terminate()
            assert (await idle.receive()).data == aiohttp.WSCloseCode.GOING_AWAY
        idle_closed.set()
        await until(busy)
        assert (await busy.receive()).data == aiohttp.WSCloseCode.GOING_AWAY
        proxy.stderr = proxy.process.communicate(timeout=20)[1]

    run(home, api := Scripted(script), client)
    assert home.counts() == api.served


def test_a_message_over_the_limit_closes_both_sides(home):
    async def script(api, socket, _):
        await socket.receive()

    async def client(socket, _):
        header = b"\x81\xff" + (128 * 2**20 + 2).to_bytes(8) + bytes(4)
        socket._writer.transport.write(header + b"{")
        assert (await socket.receive()).data == aiohttp.WSCloseCode.MESSAGE_TOO_BIG
        eventually(api.ended.is_set)

    run(home, api := Scripted(script), client)


def test_a_corporate_proxy_and_authority_are_used(home, tmp_path):
    async def client(proxy):
        async with connected(proxy) as socket:
            await socket.send_json(CREATE)
            await until(socket)

    company, host = PrivateAuthority(tmp_path), "gateway.corp.test"
    with (
        OpenAiApi(ssl_context=company.server_context(host)) as api,
        CorporateProxy({host: api.port}) as corporate,
    ):
        env = {"HTTPS_PROXY": corporate.url, "CODEX_CA_CERTIFICATE": str(company.file)}
        with serving(home, env=env, openai=f"https://{host}") as proxy:
            asyncio.run(client(proxy))
    assert corporate.asked == [f"{host}:443"]
    assert home.counts() == api.served
