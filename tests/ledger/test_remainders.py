"""Claude Code's running totals add what no line explains, and never add anything twice."""

import os
import random

import pytest

from scrimp.core.turn import Thread, Turn, Usage
from support.claude_logs import MODEL, START, cost_state, reply, transcript, user
from support.turns import store

MANY = range(10, 6000, 10)


def tokens(home):
    spend = home.spend()
    return spend.input, spend.output


def test_a_call_with_no_line_is_the_remainder(home):
    transcript(home, [reply(1), cost_state(130, 15)])
    assert tokens(home) == (130, 15)
    assert home.spend().requests == 2


def test_a_remainder_takes_the_region_of_its_models_requests_but_not_their_speed(home):
    model, usage = "claude-opus-4-6", {"inference_geo": "us", "speed": "fast"}
    transcript(home, [reply(1, model=model, usage=usage), cost_state(130, 15, model=model)])
    home.index()
    query = "SELECT tier FROM turns JOIN models ON models.id = model WHERE source = 'remainder'"
    assert home.sql(query) == [("us",)]


def test_a_missing_final_output_count_is_not_another_request(home):
    transcript(home, [reply(1, output=1), cost_state(100, 400)])
    assert (tokens(home), home.spend().requests) == ((100, 400), 1)


def test_the_remainder_goes_when_the_request_turns_up(home):
    transcript(home, [reply(1), user(9), cost_state(330, 35)])
    assert tokens(home) == (330, 35)
    transcript(home, [reply(2, isSidechain=True, agentId="a")], "s1/subagents/agent-a")
    assert (tokens(home), home.spend().requests) == ((330, 35), 3)
    # The proxy saw a call that began after the transcript's last line.
    thread = Thread("claude", "s1")
    store(Turn("live", START + 99_000, thread, MODEL, Usage(130, output=15), source="proxy"))
    assert tokens(home) == (330, 35)
    assert home.sql("SELECT count(*) FROM observations WHERE source = 'remainder'") == [(0,)]


def test_each_run_keeps_its_own_remainder_on_its_own_day(home):
    day = 86_400
    transcript(home, [reply(1), cost_state(130, 10), user(day), reply(2, day + 1)])
    assert tokens(home) == (230, 20)
    transcript(home, [cost_state(237, 20)], append=True)
    assert [row["input_tokens"] for row in home.report()["rows"]] == [130, 107]


def test_a_model_spelled_two_ways_is_not_counted_twice(home):
    transcript(
        home, [reply(1), cost_state(100, 10, model="my-alias", **{"claude-haiku-4-5": (7, 1)})]
    )
    assert tokens(home) == (107, 11)
    assert [row["model"] for row in home.report("model")["rows"]].count("my-alias") == 0


def test_a_total_that_lost_a_crashed_run_takes_nothing_away(home):
    transcript(home, [reply(1), reply(2), user(50), reply(3, 51), cost_state(100, 10)])
    assert tokens(home) == (300, 30)


def test_a_fork_whose_parent_is_gone_adds_only_what_it_can_prove(home):
    copy = reply(1, session="f", requestSessionId="s1")
    first_run = [copy, reply(2, session="f"), cost_state(9000, 900, session="f")]
    second_run = [user(50, session="f"), reply(3, 51, session="f"), cost_state(9130, 910, "f")]
    transcript(home, first_run + second_run, "f")
    assert tokens(home) == (330, 30)


def test_each_of_many_restarts_of_the_count_has_its_own_remainder(home):
    runs = ([user(n), reply(n + 1), cost_state(130, 15, started=START + 1000 * n)] for n in MANY)
    transcript(home, [record for run in runs for record in run])
    assert tokens(home) == (130 * len(MANY), 15 * len(MANY))


def test_each_of_many_forks_starts_from_the_last(home):
    for runs, n in enumerate(MANY, 1):
        name = f"fork{n}"
        records = [reply(n, session=name), cost_state(130 * runs, 15 * runs, name)]
        transcript(home, records, name)
    assert tokens(home) == (130 * len(MANY), 15 * len(MANY))


def test_a_run_with_no_request_of_its_own_has_the_region_of_the_next(home):
    model, usage = "claude-opus-4-6", {"inference_geo": "us"}
    first_run = [user(1), cost_state(30, 5, model=model)]
    transcript(home, [*first_run, user(8), reply(9, model=model, usage=usage)])
    home.index()
    assert home.sql("SELECT DISTINCT tier FROM turns JOIN models ON models.id = model") == [("us",)]


def added(*pairs):
    return tuple(map(sum, zip(*pairs, strict=True)))


@pytest.mark.parametrize("seed", range(25))
def test_any_family_of_forks_read_in_any_order_adds_up_to_what_was_spent(home, seed):
    rng, clock, spent = random.Random(seed), 0, (0, 0)
    marks_copies = rng.random() < 0.5
    family = {"s1": ([], (0, 0))}
    for _ in range(rng.randrange(2, 9)):
        name = rng.choice(list(family))
        records, total = family[name]
        if records and rng.random() < 0.4:
            parent, name = name, f"fork{len(family)}"
            mark = {"requestSessionId": parent} if marks_copies else {}
            replies = [r for r in records if r["type"] == "assistant"]
            records = [
                mark | r | {"sessionId": name} for r in replies[rng.randrange(len(replies)) :]
            ]
        records = [*records, user(clock := clock + 10, session=name)]
        calls = [
            (rng.randrange(1, 9000), rng.randrange(1, 900)) for _ in range(rng.randrange(1, 4))
        ]
        records += [reply(clock := clock + 1, None, *counts, session=name) for counts in calls]
        calls += rng.choice([[], [(rng.randrange(1, 900), rng.randrange(1, 90))]])  # with no line
        total, spent = added(total, *calls), added(spent, *calls)
        family[name] = [*records, cost_state(*total, name)], total

    names = list(family)
    if marks_copies:
        rng.shuffle(names)
    for position, name in enumerate(names):
        os.utime(transcript(home, family[name][0], name), (position, position))
        if rng.random() < 0.5:
            home.index()
    assert tokens(home) == spent
