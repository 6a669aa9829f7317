from hypothesis import given
from hypothesis import strategies as st

from scrimp.planner.records import PREAMBLE, Marker, Memory, Plan, Request
from scrimp.planner.terms import Terms
from scrimp.planner.warming import MAX_PER_PAUSE, long_is_cheaper, warming

TERMS = Terms(read=0.05, tokens_per_byte=1)


def threads(*pauses, count=10):
    idles = [(seconds, 50_000) for seconds in pauses]
    return [Memory("interactive", whole=100_000, idles=idles) for _ in range(count)]


def refreshes(earlier, long=False, plan=None):
    request = Request("t", "interactive", 0, TERMS, [10_000, 40_000], [Marker(0)])
    plan = plan or Plan(long_through=0 if long else None)
    return warming(request, plan, Memory("interactive", prompt=50_000, long=long), earlier).most


def test_it_refreshes_just_long_enough_for_the_usual_pause():
    assert refreshes(threads(850, 800)) == 2
    assert refreshes(threads(850, 800, count=40), long=True) == 0
    assert refreshes(threads(9000), long=True) == 2


def test_it_stops_for_someone_who_never_comes_back():
    assert refreshes(threads(count=40)) == refreshes(threads(count=40), long=True) == 0


def test_a_short_lived_end_makes_an_hourly_refresh_too_dear():
    assert refreshes(threads(9000), long=True, plan=Plan(long_through=PREAMBLE)) == 0


def test_five_minutes_and_refreshes_beat_the_hour_only_for_few_short_pauses():
    now = Memory("interactive")
    assert not long_is_cheaper(now, threads(400, 500), TERMS)
    assert long_is_cheaper(now, threads(*[3000] * 6), TERMS)


@given(st.lists(st.floats(271, 10**6), max_size=30), st.booleans())
def test_the_cap_always_holds(pauses, long):
    assert 0 <= refreshes(threads(*pauses), long) <= MAX_PER_PAUSE
