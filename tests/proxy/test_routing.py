"""Routing is pure, so where a request would go is checked without sending it anywhere."""

import json
import sys

import pytest
from multidict import CIMultiDict

from scrimp.config.upstreams import all_upstreams
from scrimp.proxy.routing import Refused, route
from scrimp.proxy.terminals import Terminal
from support.anthropic_api import AnthropicApi
from support.loopback import free_port
from support.proxy import ANTHROPIC_HEADERS, serving

TOKEN = "a-token-of-some-length"
KEYLESS = """
import os, urllib.request
url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
urllib.request.urlopen(url, b'{"model": "m", "messages": []}').read()
"""


def url(target, headers, **upstreams):
    return route(Terminal(upstreams=all_upstreams(upstreams)), target, CIMultiDict(headers)).url


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.mark.parametrize(
    ("target", "headers", "expected"),
    [
        ("/v1/messages?beta=true", ANTHROPIC_HEADERS, "api.anthropic.com/v1/messages?beta=true"),
        ("/v1/models", ANTHROPIC_HEADERS, "api.anthropic.com/v1/models"),
        ("/v9/new", bearer("sk-ant-oat01-x"), "api.anthropic.com/v9/new"),
        ("/v1/models", bearer("sk-proj-x"), "api.openai.com/v1/models"),
        ("/v1/chat/completions", bearer("sk-x"), "api.openai.com/v1/chat/completions"),
        ("/openai/responses", bearer("sk-x"), "api.openai.com/v1/responses"),
        ("/v1/responses", {"ChatGPT-Account-Id": "a"}, "chatgpt.com/backend-api/codex/responses"),
        ("/openai/models", {"ChatGPT-Account-Id": "a"}, "chatgpt.com/backend-api/codex/models"),
        ("/v1/models?key=k", {}, "generativelanguage.googleapis.com/v1/models?key=k"),
    ],
)
def test_a_request_goes_to_its_own_vendor(target, headers, expected):
    assert url(target, headers) == f"https://{expected}"


@pytest.mark.parametrize(
    ("target", "headers", "status"),
    [
        ("/v1/chat/completions", bearer("sk-ant-api03-x"), 403),
        ("/v1/chat/completions", bearer("sk-or-v1-x"), 403),
        ("/v1/messages", {"x-api-key": "sk-proj-x"}, 403),
        ("/openai/v1/models", {"x-api-key": "anything"}, 403),
        ("/anthropic/v1/messages", {"x-goog-api-key": "anything"}, 403),
        ("/anthropic/v1/messages", {"chatgpt-account-id": "a"}, 403),
        ("/v1/models", bearer("of-no-known-form"), 404),
        ("http://example.test/v1/messages", ANTHROPIC_HEADERS, 400),
    ],
)
def test_a_key_is_never_sent_to_another_vendor(target, headers, status):
    with pytest.raises(Refused) as refusal:
        url(target, headers)
    assert refusal.value.status == status


@pytest.mark.parametrize("target", ["/local/chat/completions", "/local/v1/chat/completions"])
def test_a_named_upstream_takes_any_key_and_one_version(target):
    routed = url(target, bearer("sk-or-x"), local="http://127.0.0.1:11434/v1")
    assert routed == "http://127.0.0.1:11434/v1/chat/completions"


@pytest.mark.parametrize(
    "foreign",
    [
        {"Host": "rebound.example.test"},
        {"Host": "127.0.0.1.example.test"},
        {"Origin": "https://example.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_foreign_pages_and_names_are_refused(home, foreign):
    with AnthropicApi() as api, serving(home, anthropic=api.url) as proxy:
        assert proxy.send(headers=ANTHROPIC_HEADERS | foreign).status == 403
    assert api.received == []


def test_any_address_but_loopback_needs_a_token(home):
    done = home.scrimp("serve", "--host", "0.0.0.0", "--port", "0", check=False)
    assert (done.returncode, "needs a token" in done.stderr) == (1, True)


def test_a_proxy_is_never_its_own_upstream(home):
    port = free_port()
    flags = ("--port", port, f"--upstream=anthropic=http://localhost:{port}")
    done = home.scrimp("serve", *flags, check=False)
    assert (done.returncode, "scrimp's own port" in done.stderr) == (1, True)


def test_the_token_is_checked_and_never_forwarded(home):
    env = {"SCRIMP_TOKEN": TOKEN}
    with AnthropicApi() as api, serving(home, env=env, anthropic=api.url) as proxy:
        assert proxy.send().status == 401
        assert proxy.send(path="/k/wrong/v1/messages").status == 401
        assert proxy.send(None, "/health", {}, "GET").status == 401
        assert proxy.send(path=f"/k/{TOKEN}/v1/messages").status == 200
        named = ANTHROPIC_HEADERS | {"x-scrimp-token": TOKEN, "Host": "build-box:7277"}
        assert proxy.send(headers=named).status == 200
    assert len(api.received) == 2
    assert TOKEN not in repr([(r.path, dict(r.headers)) for r in api.received])


def test_a_token_in_base64_works_in_the_path(home):
    env = {"SCRIMP_TOKEN": "/q3Zx+7w/Kd0aB1cD2eF3g=="}
    with AnthropicApi() as api, serving(home, env=env, anthropic=api.url) as proxy:
        assert proxy.send(path="/k//q3Zx+7w/v1/messages").status == 401
        assert proxy.send(path=f"/k/{env['SCRIMP_TOKEN']}/v1/messages").status == 200
    assert [received.path for received in api.received] == ["/v1/messages"]


@pytest.mark.parametrize("opted_in", [False, True])
def test_a_key_is_supplied_only_on_request_and_never_over_the_clients(home, opted_in):
    env = {"ANTHROPIC_API_KEY": "from-the-environment"}
    with AnthropicApi() as api:
        variable = 'key_variable = "ANTHROPIC_API_KEY"' if opted_in else ""
        home.configure(f'[upstreams.anthropic]\nurl = "{api.url}"\n{variable}')
        with serving(home, env=env) as proxy:
            proxy.send(headers={})
            proxy.send()
    keys = [r.headers.get("x-api-key") for r in api.received]
    assert keys == ["from-the-environment" if opted_in else None, "sk-ant-made-up"]


def test_a_key_in_the_environment_beats_the_files_and_stays_with_its_terminal(home):
    with AnthropicApi() as api:
        home.configure(
            f'[upstreams.anthropic]\nurl = "{api.url}"\nkey_variable = "KEY"\nkey = "the-files"'
        )
        with serving(home, env={"KEY": "the-servers"}) as proxy:
            proxy.send(headers={})
            for env in ({"KEY": "the-terminals"}, {}):
                home.scrimp("run", "-p", proxy.port, "--", sys.executable, "-c", KEYLESS, env=env)
    keys = [r.headers.get("x-api-key") for r in api.received]
    assert keys == ["the-servers", "the-terminals", "the-files"]


def test_the_config_flag_beats_the_variable(home):
    with AnthropicApi() as api:
        named = home.write("named.toml", f'upstreams.anthropic = "{api.url}"')
        with serving(home, "-c", named, env={"SCRIMP_CONFIG": "missing.toml"}) as proxy:
            assert proxy.send().status == 200
    said = home.scrimp("serve", "--config", home.write("config.yaml", "proxy:\n"), check=False)
    assert "scrimp import" in said.stderr


def test_health_counts_requests(home):
    with AnthropicApi() as api, serving(home, anthropic=api.url) as proxy:
        proxy.send()
        health = json.loads(proxy.send(None, "/health", {}, "GET").body)
    assert (health["name"], health["status"], health["requests_processed"]) == ("scrimp", "ok", 1)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("http://localhost:1", "NAME=URL"),
        ("anthropic=localhost:1", "starts with http"),
        ("anthropic=http://localhost:port", "starts with http"),
        ("v1=http://localhost:1", "cannot name an upstream"),
    ],
)
def test_a_bad_upstream_gets_one_line(home, flag, cause):
    done = home.scrimp("serve", "--upstream", flag, check=False)
    assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (1, 1, True)
