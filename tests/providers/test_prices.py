import json
from datetime import date, timedelta

import pytest
from click.testing import CliRunner

from scrimp.cli.main import cli
from scrimp.config.settings import load_settings
from scrimp.pricing import listed
from scrimp.providers import openrouter
from scrimp.providers.updating import compare, shared_catalogue, update
from scrimp.system.folders import data_folder
from support.anthropic_api import AnthropicApi
from support.catalogues import ALLOW, Answering, offer
from support.proxy import eventually, message_request, serving
from support.turns import store, turn

DAY = date(2026, 10, 1)
CACHING = {f"input_cache_{kind}": "0.000001" for kind in ("read", "write", "write_1h")}
NEW = offer("anthropic/claude-opus-9.1", 7, 30, **CACHING)
ROWS = [
    NEW,
    offer("acme/large", 1, 2, overrides=[{"min_prompt_tokens": 1000, "prompt": "0.000002"}]),
    offer("anthropic/claude-sonnet-4.6", 4, 15),
    offer("anthropic/claude-opus-5.6", 4, 20),
    offer("anthropic/claude-haiku-4.5", 0, 0),
    *(offer("acme/bad", 1, 1) | {"pricing": {"prompt": bad, "completion": "0"}} for bad in (
        "-1", "NaN", "Infinity", "5", "cheap", None, [], "1e999999999"
    )),
    offer("acme/\x1b[2J", 1, 1),
    "not a row",
]  # fmt: skip


@pytest.fixture
def live(monkeypatch):
    with Answering({"data": ROWS}) as server:
        monkeypatch.setenv("SCRIMP_PRICES_URL", server.url)
        yield server


def prices(*words):
    flags = () if words[0] == "show" else ALLOW
    return CliRunner().invoke(cli, ["prices", *words, *flags], catch_exceptions=False)


def as_json(*words):
    return json.loads(prices(*words, "--json").stdout)


def listing(*rows):
    return openrouter.parse(json.dumps({"data": rows}).encode(), "mirror")


def rate(model, day=DAY, prompt=0):
    found = load_settings().catalogue().card(model, "", day).rates(prompt, 0).input
    return found and found / 1e6


def test_check_and_discover_change_nothing(live):
    found = as_json("check")
    assert (found["same"], found["missing"], found["left_out"]) == (1, 2, 10)
    sonnet = {"model": "claude-sonnet-4-6", "above": None, "rate": "input", "ours": 3, "live": 4}
    assert found["differences"][0] == sonnet and "2 different" in prices("check").stdout
    assert [row["model"] for row in as_json("discover")["rows"]] == [
        "claude-opus-9-1",
        "acme/large",
    ]
    assert "adds 2 models" in prices("discover").stdout and not data_folder().exists()


def test_an_update_prices_history_and_leaves_past_prices_alone(home, live):
    store(turn(model="claude-opus-9-1-20270101"), turn(model="claude-sonnet-4-6"))
    before = load_settings().catalogue().edition
    done = as_json("update")
    assert done["changed"] == ["claude-sonnet-4-6"] and done["held_back"] == ["claude-haiku-4-5"]
    assert load_settings().catalogue().edition != before
    assert home.report()["totals"]["cost_usd"] == 0.7 + 0.3
    new, changed = as_json("show")["rows"]
    assert (new["input"], changed["input"], new["window"]) == (7, 4, 64_000)
    assert "127.0.0.1" in changed["sources"][1] and "fetched" in prices("show").stdout
    assert {each["model"] for each in as_json("check")["differences"]} == {"claude-haiku-4-5"}
    assert as_json("discover")["rows"] == [] and as_json("update")["added"] == []


def test_names_bands_and_the_users_rules(home):
    update(listing(*ROWS), DAY, False)
    assert rate("anthropic/claude-opus-9.1") == rate("global.anthropic.claude-opus-9-1-v1:0") == 7
    assert [rate("openrouter/acme/large", prompt=n) for n in (1000, 1001)] == [1, 2]
    assert rate("large") is rate("claude-opus-9-10") is rate("acme/large-2") is None
    home.configure(
        'prices = [{ model = "acme/*", input = 0.5 }, { model = "claude-*", factor = 0.5 }]'
    )
    assert (rate("acme/large", prompt=5000), rate("claude-sonnet-4-6")) == (0.5, 2)


def test_each_update_keeps_the_prices_of_earlier_days():
    days = [DAY + timedelta(n) for n in range(4)]
    update(listing(offer("acme/large", 1, 2)), days[1], False)
    update(listing(offer("acme/large", 3, 2)), days[2], False)
    update(listing(offer("acme/large", 5, 2)), days[3], True)
    update(listing(NEW), days[3], False)
    assert [rate("acme/large", day) for day in days] == [1, 1, 3, 3]


def test_a_long_context_rate_outlives_a_change_of_the_base_rate():
    long = rate("gemini-2.5-pro", prompt=300_000)
    update(listing(offer("google/gemini-2.5-pro", 1, 10)), DAY, False)
    assert (rate("gemini-2.5-pro"), rate("gemini-2.5-pro", prompt=300_000)) == (1, long)
    stored = offer("google/gemini-2.5-pro", 1, 10, input_cache_write="0.000000375")
    assert compare(listing(stored), shared_catalogue(), DAY).same == 1


def test_a_newer_bundled_catalogue_wins_for_the_models_that_it_has(monkeypatch):
    update(listing(*ROWS), DAY, False)
    monkeypatch.setattr(listed, "version", lambda: "next")
    assert (rate("claude-sonnet-4-6"), rate("acme/large")) == (3, 1)
    update(listing(NEW), DAY, False)
    assert (rate("claude-sonnet-4-6"), rate("acme/large")) == (3, 1)


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (b"<html>", 200),
        ({"data": []}, 200),
        ({"data": ROWS}, 503),
        (b'{"data":' + b"[" * 9999, 200),
    ],
    ids=["html", "empty", "error", "nested"],
)
def test_a_bad_catalogue_leaves_the_last_good_one(live, content, status):
    prices("update")
    kept = (data_folder() / "prices.json").read_bytes()
    live.content, live.status = content, status
    failed = prices("update")
    assert failed.exit_code == 1 and "Nothing was changed" in failed.stderr
    assert (data_folder() / "prices.json").read_bytes() == kept


def test_a_damaged_file_is_left_out_until_the_next_update(home, live):
    home.write(data_folder() / "prices.json", '{"fetched":')
    shown = prices("show", "claude-sonnet-4-6", "acme/large")
    assert "damaged" in shown.stderr and "unpriced" in shown.stdout
    assert prices("update").exit_code == 0 and rate("acme/large") == 1


@pytest.mark.parametrize("wanted", [False, True])
def test_the_proxy_refreshes_once_for_an_unknown_model_if_asked(home, live, wanted):
    setting = "refresh_prices = true\n" * wanted
    home.configure(f'{setting}prices_private = true\nprices_url = "{live.url}"')

    def costs():
        return [cost for (cost,) in home.sql("SELECT cost FROM observations ORDER BY id")]

    with AnthropicApi() as api, serving(home, anthropic=api.url) as proxy:
        proxy.send()
        eventually(costs)
        assert not live.received
        for model in ("claude-opus-9-1", "never-listed"):
            assert proxy.send(message_request(model=model)).status == 200
        eventually(lambda: len(found := costs()) == 3 and (found[1] or not wanted))
    assert len(live.received) == wanted and costs()[2] is None
    assert rate("claude-sonnet-4-6", date.today() + timedelta(1)) == 3


def test_cache_rates_that_a_listing_omits_follow_the_input_rate():
    update(listing(offer("anthropic/claude-sonnet-4.6", 6, 30)), DAY, False)
    (row,) = as_json("show", "claude-sonnet-4-6")["rows"]
    assert (row["input"], row["cache_read"], row["cache_write_long"]) == (6, 0.6, 12)
