"""A pointer hides nothing that the reader could not work out."""

from hypothesis import given, settings
from hypothesis import strategies as st

from scrimp.shrink.repeats import SeenLines

NAMES = [f"customer-account-{n}".ljust(80, ".") for n in range(12)]
COLUMN = st.lists(st.sampled_from([1, 1, 1, 1, 0, 7]), min_size=12, max_size=12)


def numbers(steps):
    return [sum(steps[: n + 1]) for n in range(len(steps))]


def table(column):
    return "".join(f"{number}\t{name}\n" for number, name in zip(column, NAMES, strict=True))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(COLUMN.map(numbers), COLUMN.map(numbers))
def test_a_hidden_number_is_the_earlier_one_or_follows_the_last(before, now):
    seen = SeenLines()
    seen.add(table(before), "earlier")
    short = seen.point(table(now), lambda _: True, lambda *_: "[left out]").splitlines()
    rows = table(now).splitlines()
    assert (short[0], short[-1]) == (rows[0], rows[-1])
    for n, row in enumerate(rows):
        assert row in short or now[n] in (before[n], now[n - 1] + 1)
