from datetime import date

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.core.turn import Usage
from scrimp.pricing.catalogue import Catalogue
from scrimp.pricing.rates import usd
from scrimp.pricing.rules import Prices

K = 100_000
OCTOBER = date(2026, 10, 1)


def price(model, usage, tier="", day=OCTOBER, toml="", at=0):
    card = Catalogue(msgspec.toml.decode(toml, type=Prices)).card(model, tier, day)
    return usd(card.rates(usage.prompt, at).cost(usage))


@pytest.mark.parametrize(
    ("model", "tier", "usage", "dollars"),
    [
        ("claude-opus-5-6", "", Usage(K, K, K, K), 0.4 + 0.5 + 0.02 + 2),
        ("claude-opus-5-6", "", Usage(0, 2 * K, cache_write_long=K), 0.5 + 0.8),
        ("claude-opus-5-6", "", Usage(web_searches=3), 0.03),
        ("claude-opus-5-6", "us", Usage(K, web_searches=1), 0.44 + 0.01),
        ("claude-opus-4-6", "fast", Usage(K, output=K), 3 + 15),
        ("claude-opus-4-8", "fast+us", Usage(K), 1.1),
        ("claude-sonnet-4-6", "priority", Usage(K), 0.3),
        ("claude-sonnet-4-6", "batch", Usage(K), 0.15),
        ("claude-sonnet-4-6", "standard", Usage(K), 0.3),
        ("claude-sonnet-4-6", "", Usage(9 * K), 2.7),
        ("claude-sonnet-4-20250514", "", Usage(3 * K), 1.8),
        ("claude-haiku-5-5", "", Usage(K), 0.01),
        ("claude-haiku-5-5", "", Usage(1, 0, K), 0.0050005),
        ("claude-mythos-5", "", Usage(K, K, K, K), 1 + 1.25 + 0.1 + 5),
        ("claude-mythos-5-1", "us", Usage(0, K, K, cache_write_long=K), 1.1 * (2 + 0.025)),
        ("gemini-3.1-pro-preview", "priority", Usage(K), 0.36),
        ("gemini-3.8-flash", "flex", Usage(K), 0.0375),
        ("gemini-3-pro-image-preview", "image", Usage(output=K), None),
        ("gpt-5.3-codex", "", Usage(K, web_searches=1), 0.175 + 0.01),
        ("codex-mini-latest", "", Usage(K), 0.15),
        ("gpt-5.5", "priority", Usage(K), 1.25),
        ("gpt-5.4", "flex", Usage(K), 0.125),
        ("gpt-5.2-codex", "priority", Usage(K), 0.35),
        ("gpt-5.4", "", Usage(0, K), 0.25),
        ("gpt-6.2-sol", "", Usage(0, 2 * K, cache_write_long=K), 0.25 + 0.5),
        ("gpt-6.2-sol", "priority", Usage(0, K, cache_write_long=K), 1),
        ("gpt-6.2-sol", "", Usage(0, 3 * K, cache_write_long=3 * K), 3),
    ],
)
def test_what_a_request_costs(model, tier, usage, dollars):
    assert price(model, usage, tier) == pytest.approx(dollars, abs=1e-12)


@pytest.mark.parametrize(
    ("model", "dollars"),
    [
        ("claude-sonnet-4-5-20250929[1m]", 0.3),
        ("anthropic/claude-sonnet-4.5", 0.3),
        ("openrouter/anthropic/claude-sonnet-4.5", 0.3),
        ("Claude-Sonnet-4-5", 0.3),
        ("vertex_ai/claude-sonnet-4-5@20250929", 0.3),
        ("claude-opus-5-6@default", 0.4),
        ("global.anthropic.claude-opus-4-6-v1", 0.5),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 0.33),
        ("us-gov.anthropic.claude-opus-5-6", 0.48),
        ("eu.anthropic.claude-sonnet-4-20250514-v1:0", 0.3),
        ("anthropic.claude-3-5-sonnet-20241022-v2:0", 0.3),
        ("claude-3-opus-20240229", 1.5),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-opus-5-6", 0.4),
        ("anthropic/claude-opus-4.6-fast", 3),
        ("models/gemini-2.5-pro", 0.125),
        ("openai/gpt-5.4", 0.25),
        ("moonshotai/kimi-k2.6:free", 0),
        ("openrouter/deepseek/deepseek-r1:free", 0),
        ("groq/deepseek-r1-distill-llama-70b", 0.075),
        ("gemini-3.5-flash-lite-preview", 0.03),
        ("gemini-3.8-flash-lite", None),
        ("deepseek-r1:8b", None),
        ("whisper-1", None),
        ("claude-quartz-9", None),
        ("claude-opus-4-10", None),
        ("claude-sonnet-4-60", None),
        ("ollama/gpt-5.4", None),
        ("arn:aws:bedrock:us-east-1:1:application-inference-profile/a1b2c3", None),
        ("", None),
    ],
)
def test_names_from_clouds_and_gateways(model, dollars):
    assert price(model, Usage(K)) == dollars


def test_prices_are_those_of_the_day():
    assert price("claude-opus-4-6", Usage(3 * K), day=date(2026, 3, 12)) == 3
    assert price("claude-opus-4-6", Usage(3 * K), day=date(2026, 3, 13)) == 1.5
    assert price("gemini-3.8-flash", Usage(K), day=date(2026, 12, 31)) == 0.075
    assert price("gemini-3.8-flash", Usage(K), day=date(2027, 1, 1)) == 0.15


def test_off_peak_hours_have_their_own_price():
    day = date(2025, 6, 1)
    noon, night = (price("deepseek-chat", Usage(K), day=day, at=h * 3_600_000) for h in (12, 20))
    assert night < noon


def test_an_unknown_tier_is_unpriced_rather_than_standard():
    assert price("claude-sonnet-4-6", Usage(K), "warp") is None
    rule = '[[prices]]\nmodel = "claude-*"\ntiers = { warp = 3 }'
    assert price("claude-sonnet-4-6", Usage(K), "warp", toml=rule) == 0.9


def test_a_rate_that_was_not_given_is_not_invented():
    rule = '[[prices]]\nmodel = "acme"\ninput = 1\noutput = 0'
    assert price("acme", Usage(K, output=K), toml=rule) == 0.1
    assert price("acme", Usage(K, cache_read=1), toml=rule) is None


def test_the_users_rules_aliases_dates_and_discounts():
    toml = """
        aliases = { "Team-Default" = "claude-opus-4-8", "wide[1m]" = "claude-opus-4-8" }
        [[prices]]
        model = "claude-opus-*"
        since = 2026-10-01
        factor = 0.8
        [[prices]]
        model = "team-default"
        above = 500000
        input = 9
    """
    assert price("team-default", Usage(K), toml=toml, day=date(2026, 9, 30)) == 0.5
    assert price("team-default", Usage(K), toml=toml) == 0.4
    assert price("wide[1m]", Usage(K), toml=toml) == 0.4
    assert price("team-default", Usage(K), "fast", toml=toml) == 0.8
    assert price("team-default", Usage(6 * K), toml=toml) == 5.4


def test_an_alias_may_name_another():
    toml = """
        aliases = { team = "Deployed[1m]", deployed = "claude-opus-4-8", a = "b", b = "a" }
        prices = [{ model = "deployed", factor = 0.5 }]
    """
    assert price("team", Usage(K), toml=toml) == price("deployed", Usage(K), toml=toml) == 0.25
    assert price("a", Usage(K), toml=toml) is None


def test_context_windows():
    windows = [
        Catalogue().card(m, "", OCTOBER).window for m in ("claude-haiku-4-5", "gemini-2.5-pro", "x")
    ]
    assert windows == [200_000, 1_048_576, None]


@given(st.lists(st.tuples(*[st.integers(0, 10**7)] * 4), min_size=1))
def test_money_adds_up_exactly(requests):
    rates = Catalogue().card("claude-opus-5-6", "us", OCTOBER).rates(0, 0)
    whole = Usage(*map(sum, zip(*requests, strict=True)))
    assert sum(rates.cost(Usage(*counts)) for counts in requests) == rates.cost(whole)
