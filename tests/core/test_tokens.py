import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.core.tokens import estimate_text, family

MODELS = ("claude-sonnet-4-6", "claude-opus-4-8", "gpt-5")
#: Counted by ctok 1.3.0 as versions 3.0 and 4.8, and by tiktoken's o200k_base.
COUNTED = {
    "The cache expires when a person stops to think, "
    "and the next request pays for all of it again.": (
        21,
        25,
        21,
    ),
    "def total(rows):\n    return sum(row.cost for row in rows if row.cost is not None) / 100\n": (
        28,
        33,
        24,
    ),
    '{"id": 4821, "name": "checkout", "tags": ["api", "slow"], "passed": false, "ms": 130.5}': (
        35,
        44,
        35,
    ),
    "缓存过期之后下一次请求必须重新支付整个对话的费用所以停顿很贵。": (35, 34, 21),
}


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("claude-3-5-haiku-20241022", "claude-3"),
        ("claude-sonnet-4-20250514", "claude-3"),
        ("us.anthropic.claude-opus-4-6-v1:0", "claude-3"),
        ("anthropic/Claude-Opus-4.7", "claude-4.7"),
        ("claude-opus-4-10", "claude-4.7"),
        ("claude-haiku-5-5", "claude-4.7"),
        ("gpt-5.4", "o200k"),
        ("", "o200k"),
    ],
)
def test_a_model_has_its_makers_tokenizer(model, name):
    assert family(model).name == name


@pytest.mark.parametrize("text", COUNTED, ids=["prose", "code", "json", "chinese"])
def test_estimates_are_near_real_counts(text):
    estimates = tuple(estimate_text(text, model) for model in MODELS)
    assert estimates == pytest.approx(COUNTED[text], rel=0.35)  # One line is a small sample.


@given(st.text(st.characters()), st.text(), st.sampled_from(MODELS))
def test_more_text_is_never_fewer_tokens(text, more, model):
    assert estimate_text(text + more, model) >= estimate_text(text, model) >= bool(text)
