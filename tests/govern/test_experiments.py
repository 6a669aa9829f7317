"""Experiments: who gets which profile, and what the comparison finds."""

import json
import random

import pytest

from scrimp.govern import experiments
from scrimp.govern.comparison import compare
from scrimp.govern.experiments import Experiment
from scrimp.govern.intervals import ratio_of_means
from scrimp.ledger import trials
from scrimp.ledger.database import open_ledger
from scrimp.ledger.trials import Billed
from support.in_process import proxying
from support.strict_api import Client, StrictApi


@pytest.fixture
def api():
    with StrictApi() as api:
        yield api


def start(profiles=("observe", "lean")):
    with open_ledger() as db:
        return experiments.start(db, profiles, "safe")


def billed(experiment):
    with open_ledger() as db:
        return trials.billed(db, experiment.id, experiment.started)


def profile(response):
    return response.getheader("X-Scrimp-Profile", "observe")


def test_new_conversations_keep_one_profile_through_subagents_forks_and_restarts(api, home):
    old, clients = Client(), [Client() for _ in range(24)]
    with proxying(api) as proxy:
        old.say(proxy)
        before = api.dollars
        experiment = start()
        given = [profile(client.say(proxy)) for client in clients]
        assert set(given) == {"observe", "lean"}
        assert [profile(c.use(proxy, "Read", "text", file_path="a")) for c in clients] == given
    with proxying(api) as proxy:
        for client, own in zip(clients, given, strict=True):
            subagent = Client()
            subagent.headers = client.headers | {"x-claude-code-agent-id": "a1"}
            followers = client.fork(), subagent, client
            assert {profile(each.say(proxy)) for each in followers} == {own}
        spent = api.dollars - before
        assert profile(old.say(proxy)) == "safe"
        old.messages.clear()  # as a compaction does
        assert profile(old.say(proxy)) == "safe"
        report = json.loads(home.scrimp("experiment", "stop", "--json").stdout)
        assert {profile(client.say(proxy)) for client in clients} == {"safe"}
    bills = billed(experiment).values()
    assert [bill.requests for bill in bills] == [5] * 24
    assert sum(bill.cost for bill in bills) / 1e12 == pytest.approx(spent)
    assert report["verdict"].startswith("Too little data")
    counts = json.loads(home.scrimp("experiment", "report", "--json").stdout)["conversations"]
    assert counts == [given.count("observe"), given.count("lean")]


def test_a_profile_chosen_at_launch_is_kept(api):
    experiment = start(("safe", "lean"))
    with proxying(api, profile="observe") as proxy:
        assert {profile(Client().say(proxy)) for _ in range(4)} == {"observe"}
    assert billed(experiment) == {}


def test_a_damaged_experiment_costs_no_request(api, home):
    start()
    experiments.running_path().write_text("{")
    with proxying(api) as proxy:
        assert profile(Client().say(proxy)) == "safe"
    assert "Delete it" in home.scrimp("experiment", "stop", check=False).stderr


def test_only_one_runs_at_a_time(home):
    assert "No experiment" in home.scrimp("experiment", "stop", check=False).stderr
    home.scrimp("experiment", "start")
    assert "is running" in home.scrimp("experiment", "start", check=False).stderr
    assert "Too little data" in home.scrimp("experiment", "report").stdout


def test_the_report_says_when_a_changed_setting_keeps_conversations_out(home):
    home.scrimp("experiment", "start")
    assert home.scrimp("experiment", "report").stderr == ""
    home.configure('profile = "lean"')
    assert "only with --profile safe" in home.scrimp("experiment", "report").stderr
    assert home.scrimp("experiment", "stop").stderr == ""


def lognormal(draw):
    return draw.lognormvariate(0, 1)


def pareto(draw):
    return draw.paretovariate(1.2)  # Its variance is infinite.


def simulate(seed, conversations, cost, factor):
    """Assigned as the proxy assigns them. Returns the interval for the cost."""
    draw, experiment = random.Random(seed), Experiment(str(seed), ("safe", "lean"), "safe", 0)
    costs = {"safe": [], "lean": []}
    for name in map(str, range(conversations)):
        costs[experiment.profile_of(name)].append(cost(draw))
    return ratio_of_means(costs["safe"], [each * factor for each in costs["lean"]], draws=119)


@pytest.mark.parametrize("cost", [lognormal, pareto])
def test_with_no_difference_one_is_reported_in_about_a_twentieth_of_runs(cost):
    found = sum(simulate(seed, 60, cost, 1).differs for seed in range(600))
    assert 0.03 <= found / 600 <= 0.07


def test_a_planted_fifth_is_found():
    runs = [simulate(seed, 1600, lognormal, 0.8) for seed in range(30)]
    assert sum(run.high < 1 for run in runs) >= 24
    assert sum(run.low <= 0.8 <= run.high for run in runs) >= 26


def test_the_report_names_the_cheaper_and_leaves_unpriced_conversations_out_of_the_cost():
    draw, experiment = random.Random(1), Experiment("e", ("safe", "lean"), "safe", 0)
    bills = {"unpriced": Billed(10**18, 5, unpriced=1)}
    for name in map(str, range(80)):
        factor = 0.5 if experiment.profile_of(name) == "lean" else 1
        bills[name] = Billed(round(draw.uniform(1, 3) * factor * 1e12), 5)
    found = compare(experiment, bills)
    assert (found.cheaper, found.unpriced) == ("lean", 1)
    assert found.cost_usd.ratio.low < 0.5 < found.cost_usd.ratio.high
    assert not found.requests.ratio.differs
    assert found.repeated_calls.ratio is None
    assert compare(experiment, dict(list(bills.items())[:30])).cheaper is None
