"""Realised savings: against a provider's own bill, and the same on every screen."""

import json
import shutil
import time

import pytest
from playwright.sync_api import expect

from scrimp.core.turn import Exchange, Payer, Saving, Thread, Turn, Usage
from support.browser import chromium, dashboard, visit
from support.in_process import Clock, proxying
from support.proxy import serving
from support.strict_api import Client, StrictApi
from support.turns import store

SONNET = "claude-sonnet-4-6"  # $3 input; $3.75 and $6 writes; $0.30 reads
#: It outlasted a pause: 100,000 tokens read for $0.03, and not written for $0.375.
OUTLASTED = Usage(cache_read=100_000), Saving("safe", "lifetime", Usage(cache_write=100_000))
#: Written for $0.60 instead of $0.375.
DEARER = Usage(0, 100_000, cache_write_long=100_000), OUTLASTED[1]
WHOLE = Usage(cache_read=300_000)
CUT = Saving("lean", "lifetime", WHOLE, 200_000, 150_000, WHOLE, [("/srv/<b>a.py", 9000, 900)])
SHORTENED = Usage(cache_read=100_000), CUT


def proxied(*requests, model=SONNET, project="/srv/shop", billing="api"):
    thread, now = Thread("claude", f"{project} {model}", project), int(time.time() * 1000)
    live = {"payer": Payer(billing), "source": "proxy", "evidence": "provider-reported"}
    store(
        *(
            Turn(
                f"{thread}{n}", now, thread, model, usage, exchange=Exchange(saving=saving), **live
            )
            for n, (usage, saving) in enumerate(requests)
        )
    )


def savings(home, *args):
    return json.loads(home.scrimp("savings", "--json", *args).stdout)


@pytest.mark.parametrize(("profile", "ttl"), [("safe", "5m"), ("safe", None), ("lean", "5m")])
def test_the_counterfactual_is_what_the_provider_bills_without_the_proxy(
    home, monkeypatch, profile, ttl
):
    clock, bills = Clock(monkeypatch), []
    for each in ("observe", profile):
        monkeypatch.setenv("SCRIMP_HOME", str(home.path / each))
        with StrictApi() as api, proxying(api, profile=each) as proxy:
            client = Client(ttl)
            client.say(proxy)
            for n in range(24):
                clock.pause(20 if n % 8 == 7 else 0.2)
                text = "".join(f"{i}\tvalue = {n} * {i} + offset\n" for i in range(400))
                client.use(proxy, "Read", text, file_path=f"/srv/{n}.py")
        bills.append(api.dollars)
    done = home.scrimp("savings", "--json", env={"SCRIMP_HOME": str(home.path / profile)})
    totals, truth = json.loads(done.stdout)["totals"], 100 * (1 - bills[1] / bills[0])
    assert truth > 10
    assert totals["saved_pct"] == pytest.approx(truth, abs=2)
    assert sum(totals["levers_usd"].values()) == pytest.approx(totals["saved_usd"])


def test_levers_profiles_projects_and_losses(home):
    proxied(OUTLASTED, SHORTENED, (Usage(1000), None))
    proxied(DEARER, project="/srv/blog")
    found = savings(home)
    levers = {"lifetime": 0.12, "markers": 0, "cuts": 0.015, "clearing": 0.045, "keep_warm": 0}
    assert (found["totals"]["levers_usd"], found["evidence"]) == (levers, "estimated")
    assert {r["project"]: r["saved_usd"] for r in found["projects"]} == {
        "/srv/shop": 0.405,
        "/srv/blog": -0.225,
    }
    assert [r["profile"] for r in found["profiles"]] == ["(unchanged)", "lean", "safe"]
    assert found["cuts"] == [
        {"subject": "/srv/<b>a.py", "cuts": 1, "bytes_before": 9000, "bytes_after": 900}
    ]
    assert "Lost $0.23 (60.0%)" in home.scrimp("savings", "-p", "blog").stdout


def test_a_path_selects_the_projects_in_it_or_around_it(home):
    (inner := home.path / "shop" / "src").mkdir(parents=True)
    proxied(OUTLASTED, project=str(inner.parent))
    proxied(DEARER)
    for path in (".", "shop", inner):
        assert savings(home, path)["totals"]["saved_usd"] == 0.345


def test_a_corrected_price_reprices_even_a_rate_that_only_the_counterfactual_used(home):
    proxied(OUTLASTED)
    home.configure(f'[[prices]]\nmodel = "{SONNET}"\ncache_write = 10')
    assert savings(home)["totals"]["saved_usd"] == 0.97


def test_an_unknown_price_gives_no_dollars_until_one_is_given(home):
    proxied(SHORTENED, model="house-model")
    totals = savings(home)["totals"]
    assert (totals["saved_usd"], totals["tokens_saved"]) == (None, 200_000)
    assert "$" not in home.scrimp("savings").stdout
    assert savings(home, "--model", SONNET)["totals"]["saved_usd"] == 0.06
    assert savings(home, "--input-per-m", "10")["totals"]["saved_usd"] == 0.2
    for flags in (("--model", "nothing"), ("--input-per-m", "nan"), ("--input-per-m", "-1")):
        done = home.scrimp("savings", *flags, check=False)
        assert done.returncode and done.stderr.count("\n") == 1


def test_subscription_dollars_are_labelled(home):
    proxied(SHORTENED, billing="subscription")
    assert "API-equivalent" in home.scrimp("savings").stdout.splitlines()[0]


def test_the_commands_tokens_are_apart_and_priced_only_on_request(home):
    home.scrimp("compress", input="retrying the connection\n" * 5000)
    found = savings(home)
    assert (found["commands"]["runs"], found["commands"]["usd"]) == (1, None)
    assert found["commands"]["tokens"] > 20_000
    assert found["totals"]["tokens_saved"] == 0
    priced = savings(home, "--input-per-m", "2")["commands"]
    assert priced["usd"] == pytest.approx(priced["tokens"] * 2e-6)


def test_every_screen_shows_the_same_figure(home):
    proxied(OUTLASTED, SHORTENED, DEARER)
    assert "Saved $0.18" in home.scrimp("savings").stdout
    assert "$0.18 (21.4%) by the proxy" in home.scrimp().stdout
    assert "$0.18 (21.4%) today" in home.scrimp("top", "--once").stdout
    asked = json.dumps({"session_id": f"/srv/shop {SONNET}"})
    assert "saved ~$0.180" in home.scrimp("statusline", input=asked).stdout
    with serving(home) as proxy:
        health = json.loads(proxy.send(None, "/health", {}, "GET").body)
    assert (health["tokens_saved"], health["saved_usd"]) == (200_000, 0.18)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_dashboard_shows_it_with_a_heatmap(home, tmp_path):
    proxied(OUTLASTED, SHORTENED, DEARER)
    with chromium(tmp_path) as browser, dashboard(home) as url, visit(browser, url) as page:
        expect(page.locator("#savings .lead b")).to_have_text("$0.18")
        expect(page.locator("#savings ul.heat li")).to_contain_text("90%<b>a.py")


def test_a_filter_that_matches_nothing_does_not_deny_that_the_proxy_was_used(home):
    assert "No request has gone through the proxy" in home.scrimp("savings").stdout
    proxied(OUTLASTED)
    for flags in (("--until", "2020-01-01"), ("--source", "codex"), (home.path,)):
        assert "Widen the dates, or drop a filter" in home.scrimp("savings", *flags).stdout
