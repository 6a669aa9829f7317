import json

import pytest
from click.testing import CliRunner

from scrimp.cli.main import cli


def row(name, tier, dollars=None, **more):
    provider, model = name.split("/")
    pricing = {"pricing": {"input": dollars, "output": dollars}} if dollars is not None else {}
    return {"provider": provider, "id": model, "tier": tier, **pricing, **more}


MODELS = [
    row("a/tiny", "small", 0.1, window=8000),
    row("a/mid", "standard", 2, window=100_000),
    row("b/mid", "standard", 3, window=500_000, capabilities=["vision"]),
    row("a/big", "frontier", 9, window=200_000),
    row("b/half", "frontier", pricing={"input": 0.01}),
    row("b/claude-haiku-5-5", "frontier"),
]


def route(*words, models=MODELS):
    own = ["--models", json.dumps(models)] if models is not None else []
    return CliRunner().invoke(cli, ["route", *words, *own], catch_exceptions=False)


@pytest.mark.parametrize(
    ("words", "chosen"),
    [
        (["fix a typo"], "a/tiny"),
        (["fix a typo in the author's product page"], "a/tiny"),
        (["tidy the parser"], "a/mid"),
        (["implement a parser for this format"], "a/mid"),
        (["fix a typo in the Production settings"], "a/big"),
        (["fix a typo in the production settings", "--risk", "low"], "a/tiny"),
        (["find the deadlock"], "a/big"),
        (["summarise this screenshot"], "b/mid"),
        (["fix a typo", "--needs", "vision"], "b/mid"),
        (["fix a typo", "--context", "7500"], "a/mid"),
        (["fix a typo", "--context", "300000"], "b/mid"),
        (["fix a typo", "--context", "900000"], "b/half"),
        (["fix a typo", "--model", "b/mid", "--model", "big"], "b/mid"),
    ],
)
def test_the_cheapest_fit_model_is_chosen(words, chosen):
    assert route(*words).stdout.splitlines()[0] == chosen


def test_a_missing_price_is_neither_free_nor_borrowed():
    found = json.loads(route("rotate secrets", "--json").stdout)
    costs = {c["model"]: c["cost_usd"] for c in found["candidates"] if not c["unfit"]}
    expected = pytest.approx((found["needs"]["input_tokens"] + 1000) * 9e-6)
    assert costs == {"big": expected, "half": None, "claude-haiku-5-5": None}


def test_an_ambiguous_name_needs_its_provider_and_no_fit_is_an_error():
    assert "a/mid or b/mid" in route("anything", "--model", "mid").stderr
    for failed in (route("x", "--needs", "audio"), route("x", models=[])):
        assert failed.exit_code == 1 and "No model is fit" in failed.stderr


def test_the_presets_are_all_priced_and_follow_the_users_rates(home):
    home.configure('prices = [{ model = "claude-fable-*", factor = 0.01 }]')
    found = json.loads(route("audit security", "--json", models=None).stdout)
    assert found["choice"]["model"].startswith("claude-fable")
    assert all(each["cost_usd"] and each["window"] for each in found["candidates"])
