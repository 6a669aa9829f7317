"""The official SDKs, through `scrimp serve` and `scrimp run`."""

import sys

import pytest

from support.anthropic_api import AnthropicApi
from support.gemini_api import GeminiApi
from support.home import ROOT, billed
from support.openai_api import OpenAiApi
from support.proxy import exchanges, message_request, serving

AGENT = (sys.executable, ROOT / "tests/support/sdk_agent.py")
KEYS = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), "made-up")


@pytest.fixture
def apis():
    with AnthropicApi() as anthropic, OpenAiApi() as openai, GeminiApi() as gemini:
        yield {"anthropic": anthropic, "openai": openai, "gemini": gemini}


def variables(anthropic, openai, gemini):
    bases = {"ANTHROPIC": anthropic, "OPENAI": f"{openai}/v1", "GOOGLE_GEMINI": gemini}
    return KEYS | {f"{name}_BASE_URL": url for name, url in bases.items()}


def assert_exact(home, apis, done):
    assert done.stdout.count("Done.") == 9
    served = apis["anthropic"].served + apis["openai"].served + apis["gemini"].served
    totals = home.report()["totals"]
    assert (billed(totals), totals["unpriced_requests"]) == (served, 0)
    assert home.sql("SELECT DISTINCT evidence FROM turns") == [("provider-reported",)]
    assert {e["api"] for e in exchanges(home)} == {"anthropic", "chat", "responses", "gemini"}


def test_one_address_serves_every_sdk(home, apis):
    with serving(home, **{name: api.url for name, api in apis.items()}) as proxy:
        done = home.execute(*AGENT, env=variables(*[proxy.url] * 3))
    assert_exact(home, apis, done)


def test_run_keeps_each_sdks_own_base_url(home, apis):
    env = variables(*(api.url for api in apis.values())) | {"SCRIMP_PORT": "0"}
    done = home.scrimp("run", "--", *AGENT, env=env, cwd=home.repository())
    assert_exact(home, apis, done)
    assert home.sql("SELECT DISTINCT project FROM sessions") == [(str(home.repository()),)]


def test_a_chat_stream_that_asks_for_no_usage_is_unchanged_and_estimated(home, apis):
    body, api = message_request(model="gpt-6.2-sol"), apis["openai"]
    headers = {"authorization": "Bearer k", "x-session-id": "b", "x-parent-session-id": "a"}
    with serving(home, openai=api.url) as proxy:
        assert proxy.send(body, "/v1/chat/completions", headers).status == 200
    assert api.received[0].body == body
    assert home.sql("SELECT evidence, input > 0, output > 0 FROM turns") == [("estimated", 1, 1)]
    assert home.sql("SELECT name, subagent FROM sessions, threads") == [("a", "b")]
