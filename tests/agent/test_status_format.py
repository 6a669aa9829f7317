import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.agent.status_format import Style, status_text
from scrimp.core.formats import fine_money
from support.snapshots import TOKENSNIFF

NOW = TOKENSNIFF["ts"]
PLAIN = Style(60, 80, False, 120)
FIRST = "turn 3 [3.8-flash] | ctx: 38.5k/1M (3.9%) [cache: 25k (64.9%)]"
SECOND = (
    "input: +4.5k tok, output: 42 tok, think: 180 tok | ttft: 1.2s, 110 tok/s"
    " | cost: turn $0.0042, sess $0.058, today $0.245"
)
BUSY = {
    "tools_summary": [{"name": "mcp__github__get_issue", "count": 2, "arg_tk": 45}],
    "tool_tk": 45,
    "cache_expires_at": NOW + 300_000,
    "cache_rebuild_cost": 0.24,
    "quotas": [
        {"window_minutes": 300, "used_pct": 34.2, "resets_at": NOW + 7_500_000},
        {"window_minutes": 10_080, "used_pct": 12, "resets_at": NOW + 300_000_000},
    ],
}


def text(width=None, style=PLAIN, after_s=0, **fields):
    return status_text(TOKENSNIFF | fields, style, width, NOW + after_s * 1000)


def test_the_two_layouts():
    assert text(200) == f"{FIRST} | {SECOND}"
    assert text(179) == text(None) == f"{FIRST}\n{SECOND}"


def test_a_wide_terminal_takes_two_lines_rather_than_lose_a_figure():
    assert text(200, **BUSY).splitlines() == [
        f"{FIRST} | cache: 5m left, rebuild $0.240",
        SECOND.replace("| ttft", "| tools: get_issue x2 (45 tok) | ttft")
        + " | quota: 5h 34% (2h 05m), 7d 12% (3d)",
    ]
    assert "\n" not in text(300, **BUSY)


def test_eighty_columns_keep_context_cache_cost_and_quota():
    assert text(80, **BUSY).splitlines() == [
        "turn 3 [3.8-flash] | ctx: 38.5k/1M (3.9%) | cache: 5m left, rebuild $0.240",
        "cost: turn $0.0042, sess $0.058, today $0.245 | quota: 5h 34%, 7d 12%",
    ]
    assert "cache: 5m, rebuild $0.240" in text(80, **BUSY, turn_index=1000)


@given(st.integers(40, 320), st.text(), st.text(), st.integers(0, 10**6))
def test_it_fits_and_names_stay_text(width, model, error, after_s):
    lines = text(width, after_s=after_s, model=model, error=error, status=529, **BUSY).split("\n")
    assert len(lines) <= 2
    assert all(len(line) <= width and line.replace("\xa0", "").isprintable() for line in lines)


@pytest.mark.parametrize(("pct", "code"), [(59.9, 32), (60, 33), (80, 33), (80.1, 31)])
def test_thresholds(pct, code):
    assert f"\x1b[{code}m{pct:.1f}%\x1b[0m" in text(style=PLAIN._replace(color=True), pct=pct)


def test_time_passes():
    assert "cache: 45s left, rebuild $0.240 | idle 4m" in text(after_s=255, **BUSY)
    assert "cache: expired, rebuild $0.240" in text(after_s=300, **BUSY)
    assert "quota: 7d 12%" in text(after_s=7500, **BUSY)
    assert "idle" not in text(after_s=100)


def test_dollars_say_what_they_are():
    assert "turn unpriced, sess >$0.058" in text(cost_turn=None, unpriced_session=1)
    assert "API-equiv.: turn ~$0.0042" in text(billing="subscription", evidence="estimated")
    amounts = [fine_money(n) for n in (0, 1e-6, 0.00999, 0.9999, 1234.5)]
    assert amounts == ["$0.00", "<$0.0001", "$0.010", "$1.00", "$1,234.50"]


@pytest.mark.parametrize(
    ("model", "short"),
    [
        ("claude-haiku-4-5-20251001", "haiku-4-5"),
        ("us.anthropic.claude-opus-4-1-20250805-v1:0", "opus-4-1"),
        ("openai/gpt-5.5", "gpt-5.5"),
    ],
)
def test_short_model_names(model, short):
    assert text(model=model).startswith(f"turn 3 [{short}]")
