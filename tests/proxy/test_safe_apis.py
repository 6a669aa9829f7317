"""The safe profile on the APIs that cache by themselves."""

import asyncio
import json
import time

import aiohttp
import pytest
from aiohttp import web

from support.dialects import KEY, ChatTalk, GeminiTalk, ResponsesTalk
from support.in_process import proxying
from support.openai_api import OpenAiApi, response_events
from support.proxy import exchanges

CODEX = {"user-agent": "codex_cli_rs/0.177.4"}
LONG = {"ttl": "12h"}


def options(api):
    return [received.json.get("prompt_cache_options") for received in api.received]


def converse(talk, proxy, clock, pauses):
    for minutes in pauses:
        clock.pause(minutes)
        talk.say(proxy)


@pytest.mark.parametrize("dialect", [ChatTalk, ResponsesTalk])
def test_a_cache_key_is_all_that_is_added_and_it_outlasts_a_restart(dialect):
    with OpenAiApi() as api:
        talk = dialect(api)
        for _ in range(2):
            with proxying(api) as proxy:
                talk.say(proxy)
    key = api.received[0].json["prompt_cache_key"]
    assert api.received[1].json == talk.body() | {"prompt_cache_key": key}


@pytest.mark.parametrize(
    ("dialect", "client", "settings"),
    [
        (GeminiTalk, {}, {}),
        (ChatTalk, {"model": "gpt-oss-120b"}, {}),
        (ResponsesTalk, {"model": "openai/gpt-6.2-sol"}, {}),
        (ChatTalk, {"user": "mine"}, {}),
        (ResponsesTalk, {"prompt_cache_key": "mine", "prompt_cache_options": {"ttl": "30m"}}, {}),
        (ResponsesTalk, {"prompt_cache_key": "mine", "model": "gpt-5.5"}, {}),
        (ResponsesTalk, {"headers": {"chatgpt-account-id": "made-up"}}, {}),
        (ResponsesTalk, {}, {"cache_markers": False}),
        (ResponsesTalk, {}, {"profile": "observe"}),
    ],
)
def test_these_go_byte_for_byte(clock, dialect, client, settings):
    with dialect.Api() as api, proxying(api, **settings) as proxy:
        converse(talk := dialect(api, **client), proxy, clock, [0, 60, 60, 60, 60])
    assert api.received[-1].body == json.dumps(talk.body()).encode()


class Expiring(OpenAiApi):
    until, short_s = 0, 1800

    def counts(self, body, output):
        read = 9000 if time.time() < self.until else 0
        self.until = time.time() + (43_200 if body.get("prompt_cache_options") else self.short_s)
        return 0, 9100 - read, read, 200, 0


def test_twelve_hours_are_asked_for_only_once_pauses_have_shown_that_they_pay(home, clock):
    with Expiring() as api, proxying(api) as proxy:
        converse(ResponsesTalk(api, headers=CODEX), proxy, clock, [0, 60, 60, 60, 60])
    assert options(api) == [None, None, None, LONG, LONG]
    assert exchanges(home)[-1]["saving"]["baseline"][2] == 0


@pytest.mark.parametrize(
    ("short_s", "pauses"),
    [(1800, [90, 10, 10]), (7200, [60] * 4)],
    ids=["no pauses", "the provider keeps it anyway"],
)
def test_twelve_hours_are_never_asked_for_where_they_would_not_pay(clock, short_s, pauses):
    with Expiring() as api, proxying(api) as proxy:
        api.short_s = short_s
        for _ in range(3):
            converse(ResponsesTalk(api, headers=CODEX), proxy, clock, pauses)
    assert not any(options(api))


class Refusing(OpenAiApi):
    ERROR = '{"type": "error", "status": 400, "error": {"message": "prompt_cache_key: unknown"}}'

    async def answer(self, request, received):
        if b"prompt_cache_key" in received.body:
            return web.Response(status=400, text=self.ERROR)
        return await super().answer(request, received)

    async def converse(self, request):
        socket, self.frames = web.WebSocketResponse(), []
        await socket.prepare(request)
        async for message in socket:
            self.frames.append(message.data)
            if "prompt_cache_key" in message.data:
                await socket.send_str(self.ERROR)
                continue
            for event in response_events(self.response(message.json())):
                await socket.send_json(event)
        return socket


def test_a_refused_key_is_taken_back_and_remembered():
    with Refusing() as api, proxying(api) as proxy:
        (talk := ChatTalk(api)).say(proxy)
        talk.say(proxy)
    assert [b"prompt_cache_key" in r.body for r in api.received] == [True, False, False]


def test_a_socket_never_shows_the_client_a_refusal_that_we_caused():
    frame = json.dumps({"type": "response.create", "model": "gpt-6.2-sol", "input": "hi " * 3000})

    async def talk(url):
        async with aiohttp.ClientSession() as session, session.ws_connect(url, headers=KEY) as ws:
            for _ in range(2):
                await ws.send_str(frame)
                while (kind := (await ws.receive_json(timeout=20))["type"]) != "response.completed":
                    assert kind != "error"

    with Refusing() as api, proxying(api) as proxy:
        asyncio.run(talk(f"http://127.0.0.1:{proxy.port}/v1/responses"))
    assert "prompt_cache_key" in api.frames[0]
    assert api.frames[1:] == [frame, frame]
