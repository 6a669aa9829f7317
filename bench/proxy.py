"""The proxy's added time to first byte, start-up, concurrent streams and memory.

The provider is a loopback server in another process that answers at once. Each request goes to it
directly and then through the proxy, on kept-alive connections, and the figure is the median of the
differences. Each request is the next one of a growing Claude Code conversation.
"""

import asyncio
import http.client
import json
import multiprocessing
import os
import random
import signal
import socket
import statistics
import subprocess
import sysconfig
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import aiohttp
import psutil
from aiohttp import web
from harness import SCRIMP, environment, run, scratch_home, show

HEADERS = {
    "content-type": "application/json",
    "anthropic-version": "2023-06-01",
    "x-api-key": "made-up",
    "user-agent": "claude-cli/2.1.358 (external, cli)",
}
MARKER = {"cache_control": {"type": "ephemeral"}}
ROUNDS = 150
STREAMS = 500
SOAK = 100_000


class Listening(NamedTuple):
    port: int
    process: psutil.Process
    ready_s: float  # until it accepted a connection


def event(kind: str, **fields: object) -> bytes:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


async def answer(request: web.BaseRequest) -> web.StreamResponse:
    size = len(await request.content.read())
    usage = {"input_tokens": 3, "cache_read_input_tokens": size // 3, "output_tokens": 1}
    message = {"id": f"msg_{random.getrandbits(96):024x}", "model": "claude-opus-5-6"}
    start = event("message_start", message=message | {"usage": usage})
    delta = event("content_block_delta", index=0, delta={"type": "text_delta", "text": "word "})
    end = event("message_delta", usage={"output_tokens": 9}) + event("message_stop")
    if not request.query.get("slow"):
        return web.Response(body=start + delta + end, content_type="text/event-stream")
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for chunk in (start, *[delta] * 50, end):
        await response.write(chunk)
        await asyncio.sleep(0.1)
    return response


def provide(listener: socket.socket) -> None:
    async def serve() -> None:
        runner = web.ServerRunner(web.Server(answer, read_bufsize=2**20))
        await runner.setup()
        await web.SockSite(runner, listener, backlog=2048).start()
        await asyncio.Event().wait()

    asyncio.run(serve())


def provider() -> int:
    """Starts it, and returns its port."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    multiprocessing.Process(target=provide, args=(listener,), daemon=True).start()
    return listener.getsockname()[1]


@contextmanager
def listening(*argv: str | Path) -> Iterator[Listening]:
    with scratch_home() as home, socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
        probe.close()
        began = time.perf_counter()
        process = subprocess.Popen(
            [*argv, f"--port={port}"],
            env=environment(home),
            cwd=home,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            while True:
                assert process.poll() is None, f"{argv[0]} did not start"
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.005)
            yield Listening(port, psutil.Process(process.pid), time.perf_counter() - began)
        finally:
            process.terminate()
            process.wait()
            with suppress(ProcessLookupError):  # Headroom can leave a worker behind.
                os.killpg(process.pid, signal.SIGKILL)


def proxy(upstream: int, profile: str) -> AbstractContextManager[Listening]:
    address = f"--upstream=anthropic=http://127.0.0.1:{upstream}"
    return listening(SCRIMP, "serve", address, f"--profile={profile}")


def conversation(size: int) -> Iterator[bytes]:
    """Requests of about this size, each with one more read of real source than the last."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    lines = [line for path in files for line in path.read_text("utf-8").splitlines()]
    tools = [{"name": f"Tool{n}", "description": "word " * 450} for n in range(12)]
    system = [{"type": "text", "text": "rule " * 600, **MARKER}] * 2
    fixed = {"model": "claude-opus-5-6", "stream": True, "tools": tools, "system": system}
    while True:
        opening = {"role": "user", "content": f"Task {random.random()}"}
        messages, body = [opening], b""
        while len(body) < size * 1.1:
            name, first = f"toolu_{random.getrandbits(96):x}", random.randrange(len(lines) - 99)
            call = {"type": "tool_use", "id": name, "name": "Read", "input": {"file_path": name}}
            text = "\n".join(f"{n}\t{lines[first + n]}" for n in range(1, 60))
            result = {"type": "tool_result", "tool_use_id": name, "content": text}
            messages.append({"role": "assistant", "content": [call]})
            last = {"role": "user", "content": [result | MARKER]}
            body = json.dumps(fixed | {"messages": [*messages, last]}).encode()
            messages.append({"role": "user", "content": [result]})
            if len(body) > size * 0.9:
                yield body


def first_byte_ms(connection: http.client.HTTPConnection, body: bytes) -> float:
    began = time.perf_counter()
    connection.request("POST", "/v1/messages", body, HEADERS | {"x-claude-code-session-id": "s"})
    response = connection.getresponse()
    response.read(1)
    taken = time.perf_counter() - began
    assert response.read().endswith(b'"message_stop"}\n\n')
    return taken * 1000


def added_ms(upstream: int, port: int, size: int) -> float:
    direct, proxied = (http.client.HTTPConnection("127.0.0.1", p) for p in (upstream, port))
    random.seed(size)  # Every proxy gets the same requests.
    bodies = conversation(size)
    first_byte_ms(proxied, next(bodies))
    time.sleep(1)  # The first request makes the proxy load the price catalogue.
    added = []
    for _ in range(ROUNDS):
        body = next(bodies)
        baseline = first_byte_ms(direct, body)
        added.append(first_byte_ms(proxied, body) - baseline)
        time.sleep(0.01)
    return statistics.median(added)


async def send_many(port: int, count: int, at_once: int, query: str = "") -> int:
    """How many finished. Every twenty are a conversation."""
    numbers, finished = iter(range(count)), 0

    async def client(session: aiohttp.ClientSession) -> None:
        nonlocal finished
        for n in numbers:
            messages = [{"role": "user", "content": f"{n} " * 500}]
            body = {"model": "claude-opus-5-6", "stream": True, "messages": messages}
            headers = HEADERS | {"x-claude-code-session-id": f"{id(numbers)}-{n // 20}"}
            url = f"http://127.0.0.1:{port}/v1/messages{query}"
            async with session.post(url, json=body, headers=headers) as response:
                whole = (await response.read()).endswith(b'"message_stop"}\n\n')
            finished += whole

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(client(session) for _ in range(at_once)))
    return finished


def main() -> None:
    upstream, starts = provider(), []
    for profile, targets in {"observe": (1.5, 5), "safe": (1.5, 5), "lean": (None, 10)}.items():
        for size, target in zip((50_000, 800_000), targets, strict=True):
            with proxy(upstream, profile) as (port, _, ready_s):
                starts.append(ready_s)
                if target:
                    name = f"{profile}: added to first byte at {size // 1000} KB"
                    show(name, added_ms(upstream, port, size), " ms", target)
    show("ready", statistics.median(starts), " s", 0.6)

    with proxy(upstream, "safe") as (port, process, _):
        finished = asyncio.run(send_many(port, STREAMS, STREAMS, "?slow=1"))
        show(f"unfinished of {STREAMS} concurrent streams", STREAMS - finished, "", 0)
    with proxy(upstream, "safe") as (port, process, _):
        sizes = []
        for _ in range(5):
            assert asyncio.run(send_many(port, SOAK // 5, 4)) == SOAK // 5
            time.sleep(2)
            sizes.append(process.memory_info().rss / 1e6)
        report = run([SCRIMP, "report", "daily", "--json"], Path(process.cwd()))
        assert json.loads(report.output)["totals"]["requests"] == SOAK
        fifths = ", ".join(f"{size:.0f}" for size in sizes)
        show(f"memory over {SOAK:,} requests", max(sizes), " MB", 100, f"by fifths: {fifths}")


if __name__ == "__main__":
    main()
