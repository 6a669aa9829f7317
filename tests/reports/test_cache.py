"""Cache misses planted behind the proxy, against a provider that caches by prefix."""

import json
import time
from urllib.parse import urljoin
from urllib.request import urlopen

import pytest
from msgspec.structs import replace

from scrimp.core.turn import Usage
from support.browser import dashboard
from support.counting_api import RATES, CountingApi, tokens
from support.mcp_server import prose
from support.proxy import ANTHROPIC_HEADERS, serving
from support.turns import store, turn

SUMMARY = "This session is being continued from a previous conversation. " + prose("types", 9000)


class Client:
    """Marks its prompt as Claude Code does, and moves the proxy's and the provider's clock."""

    def __init__(self, home):
        self.skipped = home.write("skipped", "0")
        home.write(
            "clock/sitecustomize.py",
            "import pathlib, time\nreal = time.time\n"
            f"time.time = lambda: real() + int(pathlib.Path({str(self.skipped)!r}).read_text())\n",
        )
        self.env = {"PYTHONPATH": str(home.path / "clock"), "SCRIMP_PROFILE": "observe"}
        self.model, self.system, self.messages = "claude-opus-5-6", prose("compound", 20_000), []
        self.tools = [{"name": "Read", "description": prose("naming", 3000)}]
        self.marker = {"cache_control": {"type": "ephemeral"}}

    def now(self):
        return time.time() + int(self.skipped.read_text())

    def wait(self, seconds):
        later = self.skipped.with_name("later")
        later.write_text(str(int(self.skipped.read_text()) + seconds))
        later.replace(self.skipped)

    def say(self, proxy):
        text = {"type": "text", "text": prose("calls", 5000)}
        body = {
            "model": self.model,
            "tools": self.tools,
            "system": [{"type": "text", "text": self.system, **self.marker}],
            "messages": [*self.messages, {"role": "user", "content": [text | self.marker]}],
        }
        headers = ANTHROPIC_HEADERS | {"x-claude-code-session-id": "planted"}
        reply = json.loads(proxy.send(json.dumps(body).encode(), headers=headers).body)
        self.messages += [
            {"role": "user", "content": [text]},
            {"role": "assistant", "content": reply["content"]},
        ]
        return reply["usage"]


def cache(home, *args):
    return json.loads(home.scrimp("cache", *args, "--json").stdout)


def test_every_cause_is_named_and_nothing_else_is_a_rebuild(home):
    client = Client(home)
    summarised = [{"role": "user", "content": SUMMARY}, {"role": "assistant", "content": "Yes."}]
    hour = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    with CountingApi(client.now) as api, serving(home, env=client.env, anthropic=api.url) as proxy:
        plants = [
            (None, lambda: client.wait(240)),
            ("idle", lambda: client.wait(600)),
            ("model_switch", lambda: setattr(client, "model", "claude-sonnet-5-6")),
            ("prompt_changed", lambda: client.tools.append({"name": "mcp__new__find"})),
            ("prompt_changed", lambda: setattr(client, "system", client.system[::-1])),
            ("compaction", lambda: setattr(client, "messages", summarised)),
            ("unknown", api.cache.clear),
            (None, lambda: setattr(client, "marker", hour)),
            (None, lambda: client.wait(1800)),
            ("idle", lambda: client.wait(4000)),
            ("not_cached", lambda: setattr(client, "marker", {})),
        ]
        client.say(proxy)
        for _, plant in plants:
            plant()
            client.say(proxy)
            client.say(proxy)

    view = cache(home)
    causes = [rebuild["cause"] for rebuild in view["rebuilds"]]
    assert causes == [*(cause for cause, _ in plants if cause), "not_cached"]
    idle = [r for r in view["rebuilds"] if r["cause"] == "idle"]
    assert [(r["pause_seconds"] // 100, r["lifetime_seconds"]) for r in idle] == [
        (6, 300),
        (40, 3600),
    ]
    assert sum(row["cents"] for row in view["causes"]) == round(view["extra_cost_usd"] * 100)
    shown = home.scrimp("cache").stdout
    assert all(row["title"] in shown for row in view["causes"])
    assert max(map(len, shown.splitlines())) <= 80


def test_the_figures_are_those_of_the_providers_own_counts(home):
    client = Client(home)
    with CountingApi(client.now) as api, serving(home, env=client.env, anthropic=api.url) as proxy:
        client.say(proxy)
        before = client.say(proxy)
        client.wait(900)
        client.say(proxy)

    view, served = cache(home, "plan"), api.served
    held = before["cache_read_input_tokens"] + before["cache_creation_input_tokens"]
    read, written = served["cache_read_tokens"], served["cache_write_tokens"]
    assert held > tokens(client.system)
    assert [(r["tokens"], r["extra_cost_usd"]) for r in view["rebuilds"]] == [
        (held, pytest.approx(held * (RATES["5m"] - RATES["read"]) / 1e6))
    ]
    assert view["hit_percent"] == round(100 * read / (read + written), 1)
    saved = read * (RATES["input"] - RATES["read"]) - written * (RATES["5m"] - RATES["input"])
    assert view["saved_usd"] == pytest.approx(saved / 1e6)


@pytest.mark.parametrize("priced_too", [False, True])
def test_money_with_no_known_price_is_null(home, priced_too):
    own = [turn(f"2026-10-01T12:{n}0Z", model="homemade") for n in (1, 2)]
    store(*(replace(each, usage=Usage(cache_write=50_000)) for each in own))
    if priced_too:
        store(turn("2026-10-01T12:30Z", session="priced"))
    with dashboard(home) as address, urlopen(urljoin(address, "/dashboard/api/cache")) as reply:
        served = json.load(reply)
    for view in (cache(home, "--since", "2026-10-01"), served):
        [cause], [rebuild] = view["causes"], view["rebuilds"]
        assert view["saved_usd"] == (0 if priced_too else None)
        assert {each["extra_cost_usd"] for each in (view, cause, rebuild)} == {None}
        assert (cause["cents"], cause["share_percent"]) == (None, None)
