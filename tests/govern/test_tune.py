"""`tune` proposes with evidence, changes nothing unasked, and can be rolled back."""

import json

import pytest

from scrimp.config.settings import Settings, load_settings
from scrimp.core.errors import ScrimpError
from scrimp.govern import tuning
from scrimp.govern.comparison import compare
from scrimp.govern.experiments import Experiment
from scrimp.ledger.database import open_ledger
from scrimp.ledger.replays import Outcome
from scrimp.ledger.trials import Billed
from support.in_process import proxying
from support.strict_api import Client, StrictApi

LEAN = tuning.Proposal("profile", "safe", "lean", "evidence")


def test_a_replay_leads_to_a_change_only_when_approved(home):
    text = '# Mine.\nprofile = "observe"  # for now\n\n[guard]\nday_usd = 5 # enough\n'
    path = home.configure(text)
    with StrictApi() as api, proxying(api, profile="observe") as proxy:
        client = Client(ttl=None)
        for _ in range(12):
            client.say(proxy)
    (proposal,) = json.loads(home.scrimp("tune", "--json").stdout)["proposals"]
    assert (proposal["name"], "replay of 12" in proposal["evidence"]) == ("profile=safe", True)
    assert "--yes" in home.scrimp("tune", "apply", "profile=safe", check=False).stderr
    assert "not proposed" in home.scrimp("tune", "apply", "profile=lean", "-y", check=False).stderr
    assert path.read_text() == text
    home.scrimp("tune", "apply", "profile=safe", "--yes")
    assert path.read_text() == text.replace("observe", "safe")
    home.scrimp("tune", "rollback")
    assert path.read_text() == text
    made, undone = json.loads(home.scrimp("tune", "history", "--json").stdout)["changes"]
    assert (made["evidence"], undone["undoes"]) == (proposal["evidence"], made["number"])


@pytest.mark.parametrize(
    "text", ["", "# Mine.\nport = 1\n", "# Mine.\r\nport = 1\r\n", "[guard] # Mine.\nday_usd = 5\n"]
)
def test_rolling_back_a_new_setting_takes_it_out_again(home, text):
    path = home.configure(text)
    with open_ledger() as db:
        tuning.apply(db, LEAN)
        assert load_settings().profile == "lean"
        tuning.roll_back(db, None)
        assert path.read_bytes().decode().strip() == text.strip()
        with pytest.raises(ScrimpError, match="no such change"):
            tuning.roll_back(db, None)


def test_a_rollback_keeps_what_the_user_has_written_since(home):
    with open_ledger() as db:
        number = tuning.apply(db, LEAN)
        path = home.configure('profile = "observe"\n')
        with pytest.raises(ScrimpError, match="changed since"):
            tuning.roll_back(db, number)
        home.configure('profile = "lean" # why\n')
        tuning.roll_back(db, number)
    assert path.read_text() == 'profile = "safe" # why\n'


@pytest.mark.parametrize(
    ("current", "lean_costs", "proposed"),
    [
        ("safe", None, ["profile=lean"]),
        ("safe", 0.5, ["profile=lean"]),
        ("safe", 1, []),
        ("safe", 2, []),
        ("lean", 2, ["profile=safe"]),
        ("lean", 0.5, []),
    ],
)
def test_real_bills_overrule_a_replay(current, lean_costs, proposed):
    experiment = Experiment("e", ("safe", "lean"), "safe", 0, 1)
    factors = {"safe": 1, "lean": lean_costs or 1}
    bills = {str(n): Billed(int(1e12 * factors[experiment.profile_of(str(n))])) for n in range(80)}
    finished = [compare(experiment, bills, draws=39)] if lean_costs else []
    replayed = Outcome(requests=9, observe=1000, cuts=200)
    found = tuning.proposals(Settings(profile=current), replayed, finished)
    assert [proposal.name for proposal in found] == proposed


def test_a_switch_that_was_written_as_a_number_is_restored(home):
    path = home.configure("keep_warm = 0\n")
    with open_ledger() as db:
        tuning.apply(db, tuning.Proposal("keep_warm", False, True, "evidence"))
    home.scrimp("tune", "rollback")
    assert path.read_text() == "keep_warm = 0\n"
    assert "true to 0, undoing" in home.scrimp("tune", "history").stdout
