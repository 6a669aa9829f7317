"""The proxy passes on what it is given, whatever goes wrong on either side."""

import asyncio
import gzip
import http.client
import json
import os
import socket
import sqlite3
import threading
import tracemalloc
from compression import zstd
from concurrent.futures import ThreadPoolExecutor

import brotli
import pytest
from aiohttp import web

import scrimp
from scrimp.ledger.database import ledger_path
from scrimp.system.faults import faults_path
from support.anthropic_api import AnthropicApi, call, events
from support.dialects import Talk
from support.in_process import proxying
from support.loopback import Loopback, free_port, sse
from support.proxy import ANTHROPIC_HEADERS, eventually, exchanges, message_request, serving
from support.tool_texts import TESTS


class Paused(AnthropicApi):
    """Sends the start of each reply, and the rest once it is told to."""

    def __init__(self):
        super().__init__()
        self.go, self.closed, self.cut = threading.Event(), threading.Event(), False

    async def answer(self, request, received):
        chunks = sse(events(self.message(received.json)))
        self.start, self.rest = b"".join(chunks[:4]), b"".join(chunks[4:])
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(self.start)
        rest = self.rest
        try:
            while not self.go.is_set():
                await asyncio.sleep(0.01)
        except asyncio.CancelledError:
            self.closed.set()
            raise
        if self.cut:
            request.transport.close()
        else:
            await response.write(rest)
        return response


def answering(status=200, body=b"", headers=()):
    async def handler(request, received):
        return web.Response(status=status, body=body, headers=headers)

    return Loopback(handler)


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("identity", bytes),
        ("gzip", gzip.compress),
        ("br", brotli.compress),
        ("zstd", zstd.compress),
    ],
)
def test_bodies_and_headers_are_identical_both_ways(home, encoding, compress):
    truth = AnthropicApi()
    sent = compress(b'{ "model" : "claude-opus-5-6", "new\\u0041": 1.50, "messages":[] }\n')
    answer = compress(b"".join(sse(events(truth.message(json.loads(message_request()))))))
    given = [("content-encoding", encoding), ("set-cookie", "a=1"), ("set-cookie", "b=2")]
    headers = ANTHROPIC_HEADERS | {
        "content-encoding": encoding,
        "x-new": "1",
        "accept-encoding": "br",
    }
    with answering(body=answer, headers=given) as api, serving(home, anthropic=api.url) as proxy:
        for _ in range(2):
            response = proxy.send(sent, "/v1/messages?beta=true&q=%2f+x", headers)

    assert response.body == answer
    assert response.headers.get_all("set-cookie") == ["a=1", "b=2"]
    got = api.received[-1]
    assert (got.body, got.path) == (sent, "/v1/messages?beta=true&q=%2f+x")
    names = {name.lower(): value for name, value in got.headers.items()}
    assert names == headers | {"host": f"127.0.0.1:{api.port}", "content-length": str(len(sent))}
    assert home.counts() == truth.served + truth.served


def test_other_paths_pass_through_unmetered(home):
    with answering(201, b"made") as api, serving(home, anthropic=f"{api.url}/base") as proxy:
        upload = proxy.send(iter([b"a" * 100_000] * 30), "/v1/files")
        assert proxy.send(None, "/api/hello", {}, "HEAD").status == 201
    assert (upload.status, upload.body) == (201, b"made")
    assert [(r.method, r.path, len(r.body)) for r in api.received] == [
        ("POST", "/base/v1/files", 3_000_000),
        ("HEAD", "/base/api/hello", 0),
    ]
    assert exchanges(home) == []


@pytest.mark.parametrize("status", [307, 400, 429, 529])
def test_an_error_keeps_its_status_body_and_headers_and_is_not_retried(home, status):
    message = "bad key sk-ant-made-up, or ghp_" + "aB3" * 12
    body = json.dumps(
        {"type": "error", "error": {"type": "some_error", "message": message}}
    ).encode()
    headers = {"retry-after": "7", "x-should-retry": "true", "location": "/elsewhere"}
    with answering(status, body, headers) as api, serving(home, anthropic=api.url) as proxy:
        response = proxy.send()

    assert (response.status, response.body, len(api.received)) == (status, body, 1)
    assert {name: response.headers[name] for name in headers} == headers
    (exchange,) = exchanges(home)
    assert exchange["status"] == status
    assert exchange["error"] == "some_error: bad key [redacted:key], or [redacted:github-token]"
    assert home.spend().requests == 0


def test_an_upstream_that_is_down_gives_502_in_the_apis_shape(home):
    with serving(home, anthropic=f"http://127.0.0.1:{free_port()}") as proxy:
        response = proxy.send()
    error = json.loads(response.body)
    assert (response.status, error["type"], error["error"]["type"]) == (502, "error", "api_error")
    assert "cannot reach 127.0.0.1" in error["error"]["message"]
    assert error["error"]["message"].endswith(" (Connection refused).")
    assert exchanges(home)[0]["status"] == 502


def test_the_reply_to_a_shortened_request_streams_as_it_comes_and_byte_for_byte(home):
    """Headroom 2465 and 3587 (buffering), and 2438 (a server tool's input was lost)."""

    class Searching(Paused):
        def message(self, body):
            message = super().message(body)
            search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search"}
            message["content"].insert(0, search | {"input": {"query": "sum"}})
            return message

    with Searching() as api, proxying(api, profile="lean") as proxy:
        (talk := Talk(api, stream=True)).add("Bash", TESTS, command="go test -v")
        response = proxy.open(json.dumps(talk.body()).encode())
        assert response.read(len(api.start)) == api.start
        api.go.set()
        assert response.read() == api.rest
    assert b"server_tool_use" in api.start
    assert len(talk.results()[0]) < len(TESTS) / 4
    assert api.received[-1].json["stream"] is True
    assert home.counts() == api.served


def test_memory_does_not_grow_with_the_requests_of_a_long_conversation():
    """Headroom 2820."""
    reply = {"type": "message", "content": [], "usage": {"input_tokens": 9, "output_tokens": 1}}
    with (
        answering(body=json.dumps(reply)) as api,
        proxying(api, profile="lean", cache_markers=False) as proxy,
    ):
        (talk := Talk(api)).use(proxy, "Bash", TESTS, command="go test -v")
        talk.say(proxy, "word " * 200_000)
        scrimp.price(talk.model, scrimp.Usage())  # or loading the prices would be counted
        tracemalloc.start()
        try:
            for n in range(30):
                talk.use(proxy, "Bash", "ok", command=f"make {n}")
                api.received.clear()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 15 * len(json.dumps(talk.body()))


def test_bytes_are_relayed_before_the_reply_ends_and_shutdown_waits_for_the_rest(home):
    with Paused() as api, serving(home, anthropic=api.url) as proxy:
        response = proxy.open()
        assert response.read(len(api.start)) == api.start
        proxy.process.terminate()
        eventually(lambda: socket.socket().connect_ex(("127.0.0.1", proxy.port)))
        api.go.set()
        assert response.read() == api.rest
        proxy.process.wait(20)
        proxy.stop()
    assert home.counts() == api.served


@pytest.mark.parametrize("side", ["client", "upstream"])
def test_a_cut_stream_closes_the_other_side_and_records_what_was_seen(home, side):
    with Paused() as api, serving(home, anthropic=api.url) as proxy:
        response = proxy.open()
        response.read(len(api.start))
        if side == "client":
            response.close()
            response.connection.close()
            assert api.closed.wait(10)
        else:
            api.cut = True
            api.go.set()
            with pytest.raises(http.client.IncompleteRead):
                response.read()

    counts = home.counts()
    assert counts == {**api.served, "output_tokens": counts["output_tokens"]}
    assert 1 < counts["output_tokens"] < 30
    assert home.sql("SELECT evidence FROM turns") == [("estimated",)]
    assert exchanges(home)[0]["error"] == f"the {side} closed the connection"


@pytest.mark.parametrize("body", [b"", b"5\r\nhello\r\n"])
@pytest.mark.parametrize("closes", [False, True])
def test_headers_wait_for_no_body_and_outlive_a_cut_one(home, body, closes):
    async def handler(request, received):
        request.transport.write(
            b"HTTP/1.1 201 Created\r\ntransfer-encoding: chunked\r\n\r\n" + body
        )
        if closes:
            request.transport.close()
        await asyncio.Event().wait()

    with Loopback(handler) as api, serving(home, anthropic=api.url) as proxy:
        response = proxy.open()
        assert response.status == 201
        response.close()
        response.connection.close()


def test_a_silence_of_hours_is_survived(home):
    """The proxy's clock jumps, and a second request wakes its timers."""
    jump = home.path / "jump"
    home.write(
        "clock/sitecustomize.py",
        "import asyncio, os, time, uvloop\n"
        "uvloop.run, real = asyncio.run, time.monotonic\n"
        f"time.monotonic = lambda: real() + 7200 * os.path.exists({str(jump)!r})\n",
    )
    env = {"PYTHONPATH": str(home.path / "clock")}
    with Paused() as api, serving(home, env=env, anthropic=api.url) as proxy:
        response = proxy.open()
        response.read(len(api.start))
        jump.touch()
        assert json.loads(proxy.send(None, "/health", {}, "GET").body)["uptime_s"] >= 7200
        api.go.set()
        assert response.read() == api.rest
    assert exchanges(home)[0]["duration_ms"] >= 7_200_000


@pytest.mark.parametrize(
    "body",
    [
        b"{not json",
        b"",
        b'{"messages": null}',
        b'{"model": 5, "messages": [7]}',
        b"\xff\xfe\x00",
        b'{"messages":[' + b"[" * 100_000,
        message_request("cut \ud83d"),
    ],
    ids=range(7),
)
def test_a_request_that_we_cannot_read_is_forwarded_and_its_reply_still_billed(home, body):
    truth = AnthropicApi()
    answer = json.dumps(truth.message(json.loads(message_request()))).encode()
    with answering(body=answer) as api, serving(home, anthropic=api.url) as proxy:
        assert proxy.send(body).body == answer
    assert api.received[0].body == body
    assert home.counts() == truth.served
    assert not faults_path().exists()


def test_replies_that_share_one_id_each_count(home):
    answer = json.dumps(AnthropicApi().message(json.loads(message_request())))
    with answering(body=answer) as api, serving(home, anthropic=api.url) as proxy:
        for _ in range(3):
            proxy.send()
    assert home.spend().requests == 3


def test_a_reply_with_no_usage_is_estimated(home):
    answer = {"id": "1", "model": "local", "content": [{"type": "text", "text": "word " * 76}]}
    with answering(body=json.dumps(answer)) as api, serving(home, anthropic=api.url) as proxy:
        proxy.send(message_request("word " * 760))
    ((evidence, fresh, output),) = home.sql("SELECT evidence, input, output FROM turns")
    assert evidence == "estimated"
    assert 700 < fresh < 1600
    assert 70 < output < 160


@pytest.mark.parametrize("form", ["declared", "chunked", "gzip", "br", "zstd"])
def test_a_body_over_the_providers_limit_gets_413(home, form):
    big = bytes(129 * 2**20)
    body, extra = {
        "declared": lambda: (b"", {"content-length": str(10**12)}),
        "chunked": lambda: (iter([big]), {}),
        "gzip": lambda: (gzip.compress(big, 1), {"content-encoding": "gzip"}),
        "br": lambda: (brotli.compress(big, quality=0), {"content-encoding": "br"}),
        "zstd": lambda: (zstd.compress(big[: 2**20]) * 10_000, {"content-encoding": "zstd"}),
    }[form]()
    with answering() as api, serving(home, anthropic=api.url) as proxy:
        response = proxy.send(body, headers=ANTHROPIC_HEADERS | extra)
    assert (response.status, json.loads(response.body)["error"]["type"]) == (
        413,
        "request_too_large",
    )
    assert api.received == []


def test_a_locked_ledger_holds_up_no_request_and_loses_none(home):
    home.index()
    lock = sqlite3.connect(ledger_path(), isolation_level=None)
    lock.execute("BEGIN IMMEDIATE")
    with AnthropicApi() as api:
        with serving(home, anthropic=api.url) as proxy:
            assert [proxy.send().status for _ in range(5)] == [200] * 5
        assert "locked" in faults_path().read_text()
        lock.close()
        with serving(home, anthropic=api.url) as proxy:
            proxy.send()
    assert home.counts() == api.served


def test_a_full_disk_holds_up_no_request_and_loses_none(home):
    resource = pytest.importorskip("resource")
    home.index()
    with AnthropicApi() as api, serving(home, anthropic=api.url) as proxy:
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (2000, resource.RLIM_INFINITY))
        assert [proxy.send().status for _ in range(5)] == [200] * 5
        eventually(lambda: faults_path().exists() and "ledger" in faults_path().read_text())
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert home.counts() == api.served


def test_a_data_folder_that_cannot_be_made_holds_up_no_request(home):
    env = {
        "SCRIMP_HOME": f"{os.devnull}/scrimp",
        "SCRIMP_CONFIG": str(home.write("empty.toml", "")),
    }
    with AnthropicApi() as api, serving(home, env=env, anthropic=api.url) as proxy:
        assert proxy.send().status == 200


def test_more_streams_than_a_default_pool_holds_are_open_at_once(home):
    with Paused() as api, serving(home, anthropic=api.url) as proxy, ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(lambda _: proxy.open(), range(150)))
        api.go.set()
        assert all(response.read().endswith(b'"message_stop"}\n\n') for response in responses)
    assert home.counts() == api.served


def test_what_is_recorded_of_each_request(home):
    class Limited(AnthropicApi):
        async def stream(self, request, chunks, headers):
            prefix = "anthropic-ratelimit-unified-5h"
            quota = {f"{prefix}-utilization": "0.25", f"{prefix}-reset": "1800000000"}
            return await super().stream(request, chunks, quota)

    script = call("Read", file_path="/a.py")
    headers = {"authorization": "Bearer sk-ant-oat01-made-up", "anthropic-version": "2023-06-01"}
    headers |= {"x-scrimp-label": "try ghp_" + "aB3" * 12, "x-scrimp-project": "/srv/shop"}
    with Limited() as api, serving(home, anthropic=api.url) as proxy:
        proxy.send(message_request(script, system="Be brief."), headers=headers)
        use = {"type": "tool_use", "id": "t", "name": "Read", "input": {"file_path": "/a.py"}}
        result = {"type": "tool_result", "tool_use_id": "t", "content": "x" * 500}
        history = [("user", script), ("assistant", [use]), ("user", [result])]
        messages = [{"role": role, "content": content} for role, content in history]
        proxy.send(message_request(messages=messages, system="Be brief."), headers=headers)

    first, second = exchanges(home)
    assert (first["stop_reason"], second["stop_reason"]) == ("tool_use", "end_turn")
    assert 0 <= first["first_token_ms"] <= first["duration_ms"]
    assert (first["quota_percent"], first["quota_resets_at"]) == (25, 1_800_000_000_000)
    assert home.sql("SELECT window_minutes, used_percent FROM quotas") == [(300, 25)]
    assert home.sql("SELECT project, label FROM sessions") == [
        ("/srv/shop", "try [redacted:github-token]")
    ]
    assert home.sql("SELECT billing FROM payers") == [("subscription",)]
    entries = [json.loads(e) for (e,) in home.sql("SELECT entries FROM turns ORDER BY id")]
    assert [e[0] for e in entries[0]] == ["reset", "system", "user", "reply", "call"]
    assert entries[1][0] == ["result", 502, "Read", "/a.py"]
    assert len(entries[1]) == 2
    assert "x-scrimp-label" not in api.received[0].headers
