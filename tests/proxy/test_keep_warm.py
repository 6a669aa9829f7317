"""Keep-warm, with a lifetime of a second given as data."""

import json
import time

import pytest

from scrimp import data
from scrimp.ledger import savings
from scrimp.ledger.database import open_ledger
from scrimp.planner import planner, terms, warming
from scrimp.proxy.server import Proxy
from scrimp.system.faults import faults_path
from support.in_process import Clock, proxying
from support.proxy import eventually
from support.strict_api import Client, StrictApi, refusal

LONG_S = 1


class WarmingApi(StrictApi):
    refuses_prewarm = False

    @property
    def refreshes(self):
        return [each for each in self.received if each.json.get("max_tokens") == 0]

    async def answer(self, request, received):
        asked = received.json
        if asked.get("max_tokens") == 0 and (self.refuses_prewarm or asked.get("stream")):
            return refusal("max_tokens: must be at least 1")
        return await super().answer(request, received)

    def usage(self, body, content):
        counts = super().usage(body, content)
        return counts | {"output_tokens": 0} if body.get("max_tokens") == 0 else counts


class Asking(Client):
    def __init__(self, fields=(), **options):
        super().__init__(**options)
        self.fields = {"max_tokens": 99, "stream": True, **dict(fields)}

    def body(self):
        return super().body() | self.fields


@pytest.fixture
def api(monkeypatch):
    """A person is assumed to pause for as long as two refreshes last."""
    read, brief = data.read, {"model": ".", "short_s": LONG_S / 2, "long_s": LONG_S}
    rows = json.dumps([*json.loads(read("caching.json")), brief]).encode()
    monkeypatch.setattr(data, "read", lambda name: rows if name == "caching.json" else read(name))
    monkeypatch.setattr(warming, "_ASSUMED_S", (2.5 * LONG_S,))
    # A busy machine must not make a refresh too late to send.
    late = warming.Warming
    monkeypatch.setattr(warming, "Warming", lambda every=0, most=0, _=0: late(every, most, 60))
    terms.terms_for.cache_clear()
    with WarmingApi() as api:
        yield api
    terms.terms_for.cache_clear()


def idle():
    time.sleep(1.5 * LONG_S)


def saved():
    with open_ledger() as db:
        return savings.total(db)


def test_it_sends_the_same_request_for_no_reply_and_counts_the_cost(home, api):
    with proxying(api, keep_warm=True) as proxy:
        Asking({"thinking": {"type": "adaptive"}}).say(proxy)
        eventually(lambda: saved().refreshes == 2)
        idle()
    asked, *refreshes = api.received
    expected = {k: v for k, v in asked.json.items() if k != "stream"} | {"max_tokens": 0}
    assert [each.json for each in refreshes] == [expected] * 2
    assert refreshes[0].headers["x-api-key"] == asked.headers["x-api-key"]
    assert home.sql("SELECT purpose FROM turns ORDER BY at") == [("",), *[("background",)] * 2]
    total, read = saved(), sum(usage["cache_read_input_tokens"] for usage in api.usages)
    assert total.keep_warm == -total.refresh_cost <= -read * 200_000 < 0
    assert total.requests == 1
    assert "Keep-warm refreshes: 2" in home.scrimp("savings").stdout
    stored = b"".join(path.read_bytes() for path in home.path.rglob("*") if path.is_file())
    assert b"sk-ant-made-up" not in stored


@pytest.mark.parametrize(
    ("client", "settings"),
    [
        (lambda: Asking(), {"keep_warm": False}),
        (lambda: Asking(), {"profile": "observe"}),
        (lambda: Asking(ttl="1h", headers={"anthropic-beta": "oauth-2025-04-20"}), {}),
        (lambda: Asking(headers={"x-claude-code-agent-id": "a1"}), {}),
        (lambda: Asking(entry="sdk-cli"), {}),
        (lambda: Asking({"thinking": {"type": "enabled", "budget_tokens": 1024}}), {}),
        (lambda: Asking({"tool_choice": {"type": "any"}}), {}),
        (lambda: Asking({"output_config": {"format": {"type": "json_schema"}}}), {}),
    ],
)
def test_it_sends_nothing_where_it_is_not_wanted_or_not_allowed(api, client, settings):
    with proxying(api, **{"keep_warm": True} | settings) as proxy:
        client().say(proxy)
        idle()
    assert len(api.received) == 1


def test_it_stops_when_the_agent_has_left(api, monkeypatch):
    monkeypatch.setattr(Proxy, "_is_alive", lambda *_: not api.refreshes)
    with proxying(api, keep_warm=True) as proxy:
        Asking().say(proxy)
        eventually(lambda: api.refreshes)
        idle()
    assert len(api.refreshes) == 1


def test_it_does_not_write_a_cache_again_after_the_machine_slept(api, monkeypatch):
    clock = Clock(monkeypatch)
    with proxying(api, keep_warm=True) as proxy:
        Asking().say(proxy)
        clock.pause(120)
        idle()
    assert not api.refreshes


def test_a_refusal_is_remembered_across_a_restart(home, api):
    api.refuses_prewarm = True
    for _ in range(2):
        with proxying(api, keep_warm=True) as proxy:
            Asking().say(proxy)
            eventually(lambda: home.sql("SELECT 1 FROM refusals WHERE feature = 'keep_warm'"))
            idle()
    assert len(api.refreshes) == 1
    assert "keeping a cache warm" in faults_path().read_text()


def test_the_days_cap_holds_across_a_restart(api, monkeypatch):
    monkeypatch.setattr(planner, "MAX_PER_DAY", 1)
    for _ in range(2):
        with proxying(api, keep_warm=True) as proxy:
            Asking().say(proxy)
            eventually(lambda: saved().refreshes)
            idle()
    assert len(api.refreshes) == 1
