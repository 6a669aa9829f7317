"""Replay: on logs whose bill is worked out by hand, and beside the real proxy."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.ledger.database import open_ledger
from scrimp.ledger.queries import ALL_TIME
from scrimp.planner.records import Marker
from scrimp.planner.terms import Terms
from scrimp.reports.replay import kept, run, sample
from scrimp.reports.replay.lean import play_lean
from scrimp.reports.replay.provider import Cache
from scrimp.reports.replay.view import replay_view
from scrimp.system.folders import data_folder
from support import claude_logs
from support.claude_logs import line, reply, transcript, user
from support.in_process import Clock, proxying
from support.strict_api import Client, StrictApi

YESTERDAY = int(time.time() - 86_400 - claude_logs.START / 1000)
STEP = 10_000  # tokens; at $3 a million, written for $0.0375 or $0.06 and read for $0.003


def billed(read, write, long=False):
    split = {f"ephemeral_{'1h' if long else '5m'}_input_tokens": write}
    counts = {"cache_read_input_tokens": read, "cache_creation_input_tokens": write}
    return counts | {"cache_creation": split}


def converse(home, pauses, name="s1", start=YESTERDAY, long=False, lost=(), **fields):
    """Each request adds `STEP` tokens. Those in `lost` miss the cache for no visible reason."""
    lines, second = [], start
    for n, pause in enumerate([0, *pauses]):
        second += pause
        read = n * STEP * (pause <= (3600 if long else 300) and n not in lost)
        usage = billed(read, (n + 1) * STEP - read, long)
        lines.append(user(second, session=name, **fields))
        lines.append(reply(start * 100 + n, second, 0, 0, usage=usage, session=name, **fields))
    return transcript(home, lines, name)


def replay(home, *args):
    return json.loads(home.scrimp("replay", "--json", *args).stdout)


def costs(found):
    return {name: each["cost_usd"] for name, each in found["totals"]["profiles"].items()}


def test_safe_outlasts_pauses_and_needs_only_the_ledger(home):
    path = converse(home, [900, 900, 900])
    found = replay(home)
    assert costs(found)["observe"] == 10 * 0.0375
    assert costs(found)["safe"] == costs(found)["one_hour_setting"] == 0.258  # 4 writes, 6 reads
    assert found["totals"]["predicted_usd"] == found["totals"]["reported_usd"]
    assert found["suggestions"][0]["command"] == "export CLAUDE_CODE_PROMPT_CACHE_TTL=1h"
    path.unlink()
    assert costs(replay(home))["safe"] == 0.258
    said = " ".join(home.scrimp("replay").stdout.split())
    assert "Lean was not played" in said and "cannot measure whether tasks" in said


def test_a_miss_that_nothing_explains_is_charged_to_every_profile(home):
    converse(home, [10, 10], lost=[2])
    found = costs(replay(home))
    assert (found["observe"], found["safe"]) == (0.1905, 0.303)


def test_a_subscription_is_labelled_and_gains_nothing_from_lifetime_or_refreshes(home):
    converse(home, [900, 5000, 900], long=True)
    found = replay(home)
    assert [each["billing"] for each in found["billing"]] == ["subscription"]
    assert len(set(costs(found).values())) == 1
    assert "Subscription, API-equivalent" in home.scrimp("replay").stdout


def test_headless_runs_stay_on_five_minutes(home):
    converse(home, [10, 10], entrypoint="sdk-cli")
    found = costs(replay(home))
    assert found["safe"] == found["observe"] < found["one_hour_setting"]
    assert home.sql("SELECT role FROM threads") == [("headless",)]


def test_keep_warm_pays_for_refreshes_after_the_last_request(home):
    converse(home, [5000])
    totals = replay(home)["totals"]
    assert (totals["refreshes"], totals["refresh_cost_usd"]) == (2, 0.009)
    assert totals["levers_usd"]["keep_warm"] == pytest.approx(0.06 - 0.003 - 0.009)


def test_the_overview_quotes_it_and_advises_the_proxy_where_the_setting_would_not_do(home):
    converse(home, [900] * 8)
    converse(home, [5] * 30, "script", YESTERDAY + 9000, entrypoint="sdk-py")
    assert "replay" not in home.scrimp().stdout
    saved = replay(home)["totals"]["profiles"]["safe"]["saved_usd"]
    overview = json.loads(home.scrimp("--json").stdout)
    assert overview["replayed_last_30_days"]["safe_saved_usd"] == saved > 0
    advice = {each["command"]: each["saving_usd"] for each in overview["advice"]}
    assert advice["scrimp run claude"] == saved
    assert not any("TTL" in command for command in advice)
    assert f"safe saves ${saved:.2f}" in home.scrimp().stdout


def test_other_models_unpriced_ones_and_no_history(home):
    assert "No usage found yet" in home.scrimp("replay").stdout
    transcript(home, [reply(1, fresh=10**6, model="gpt-4o"), reply(2, model="claude-unheard-of")])
    found = replay(home)
    assert (found["totals"]["replayed_pct"], found["totals"]["unpriced_requests"]) == (0, 1)
    assert len(set(costs(found).values())) == 1
    assert "1 request with no known price" in home.scrimp("replay").stdout


def source(n):
    return "".join(f"{i}\tvalue = {n} * {i} + offset\n" for i in range(400))


def reading(home, last_call, session="s1", first=0):
    """Forty reads of new files, then one more call."""
    lines = [user(YESTERDAY)]
    for n in range(41):
        name, arguments = last_call if n == 40 else ("Read", {"file_path": f"/srv/{n}.py"})
        call = {"type": "tool_use", "id": f"t{first + n}", "name": name, "input": arguments}
        usage, at = billed(n * 4000, 4000, long=True), YESTERDAY + n
        result = {"type": "tool_result", "tool_use_id": f"t{first + n}", "content": source(n)}
        lines += [
            reply(first + n, at, 0, 20, usage=usage, message={"content": [call]}),
            user(at, [result]),
        ]
    lines.append(line("system", at, subtype="compact_boundary"))
    transcript(home, ["not a record", *(each | {"sessionId": session} for each in lines)], session)


@pytest.mark.parametrize(("file", "repeats"), [(39, 0), (0, 1)])
def test_lean_pays_to_read_a_cleared_file_again_before_editing_it(home, file, repeats):
    reading(home, ("Edit", {"old_string": f"value = {file} * 7 + offset"}))
    totals = replay(home)["totals"]
    assert (totals["repeats"], totals["lean_covered_pct"]) == (repeats, 100)
    assert (totals["levers_usd"]["repeats"] < 0) == bool(repeats)
    assert totals["levers_usd"]["clearing"] > 0


def total(db, span=ALL_TIME, lean="sample"):
    return replay_view(run.replay(db, span, {}, lean)).total


def test_lean_is_played_again_only_when_its_inputs_change(home, monkeypatch):
    played, file = [], data_folder() / "lean-replays"
    monkeypatch.setattr(kept, "play_lean", lambda *a: played.append(a) or play_lean(*a))

    def plays(span=ALL_TIME):
        """How many conversations were played. The result must be what a first replay gives."""
        home.index()
        played.clear()
        with open_ledger() as db:
            found, count, saved = total(db, span), len(played), file.read_bytes()
            file.write_bytes(saved[:-3])
            assert total(db, span) == found
        file.write_bytes(saved)
        return count

    for n in range(2):
        reading(home, ("Edit", {"old_string": "value = 0 * 7 + offset"}), f"s{n}", 100 * n)
    assert (plays(), plays()) == (2, 0)
    reading(home, ("Edit", {"old_string": "value = 1 * 7 + offset"}), "s1", 100)
    assert (plays(), plays()) == (1, 0)
    monkeypatch.setattr(kept, "__version__", "next")
    assert plays() == 2
    home.configure('[[prices]]\nmodel = "claude-*"\nfactor = 2\n')
    assert plays() == 2


def test_a_long_history_is_sampled_and_scaled_up(home, monkeypatch):
    for n in range(4):
        reading(home, ("Read", {}), f"s{n}", 100 * n)
    home.index()
    monkeypatch.setattr(sample, "SAMPLE_BYTES", 1)
    with open_ledger() as db:
        none, some, every = (total(db, lean=extent) for extent in ("none", "sample", "all"))
    assert (none.has_lean, none.observe, none.warm) == (False, every.observe, every.warm)
    assert (some.scaled, every.scaled) == (3 * some.with_text, 0)
    assert some.lean == every.lean > 0


@pytest.mark.parametrize("ttl", ["5m", None])
def test_it_foretells_what_the_proxy_then_saves(home, monkeypatch, ttl):
    clock, bills = Clock(monkeypatch), {}
    for profile in ("observe", "safe"):
        monkeypatch.setenv("SCRIMP_HOME", str(home.path / profile))
        with StrictApi() as api, proxying(api, profile=profile) as proxy:
            client = Client(ttl)
            client.say(proxy)
            for n in range(12):
                clock.pause(20 if n % 4 == 3 else 0.2)
                client.use(proxy, "Read", source(n), file_path=f"/srv/{n}.py")
        bills[profile] = api.dollars
    for profile in bills:  # Requests that the proxy changed are replayed as they were sent.
        done = home.scrimp("replay", "--json", env={"SCRIMP_HOME": str(home.path / profile)})
        foretold = json.loads(done.stdout)["totals"]["profiles"]["safe"]["saved_pct"]
        assert foretold == pytest.approx(100 * (1 - bills["safe"] / bills["observe"]), abs=2)


@pytest.mark.parametrize(
    ("pause", "long", "between", "read"),
    [(300, False, 19, 2000), (400, False, 2, 0), (3000, True, 2, 2000), (9, False, 20, 0)],
)
def test_the_cache_model_keeps_to_lifetimes_and_the_look_back(pause, long, between, read):
    cache = Cache()
    cache.bill([1000, 1000], [1, 1], [Marker(0, long)], 0, Terms())
    usage = cache.bill([1000, 1000, 500], [1, 1, between], [Marker(1, long)], pause, Terms())
    assert (usage.cache_read, usage.cache_write) == (read, 2500 - read)


@given(st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 4000), st.booleans()), max_size=20))
def test_the_cache_model_bills_each_token_once(requests):
    cache, tokens, at = Cache(), [0], 0
    for size, pause, long in requests:
        tokens, at = [*tokens, size], at + pause
        usage = cache.bill(tokens, [2] * len(tokens), [Marker(len(tokens) - 2, long)], at, Terms())
        assert usage.prompt == sum(tokens)
        assert min(usage.input, usage.cache_read, usage.cache_write - usage.cache_write_long) >= 0


def advised(home):
    return {
        each["rule"]: each["saving_usd"] for each in json.loads(home.scrimp("-j").stdout)["advice"]
    }


def test_it_prices_the_one_hour_setting_as_the_advice_does(home):
    converse(home, [900, 315, 900, 900, 900])
    setting = replay(home)["totals"]["profiles"]["one_hour_setting"]
    assert advised(home)["cache_expiry"] == setting["saved_usd"]


def test_a_replay_of_part_of_the_month_does_not_stand_for_all_of_it(home):
    converse(home, [900] * 8)
    converse(home, [5] * 30, "script", YESTERDAY + 9000, entrypoint="sdk-py")
    played = costs(replay(home))["observe"]
    assert "safe_profile" in advised(home)
    converse(home, [900] * 15, "later", YESTERDAY + 20_000)
    found = advised(home)
    assert "safe_profile" not in found and found["cache_expiry"] > 3
    assert f" of ${played:.2f} (" in home.scrimp().stdout
