import shutil
from itertools import permutations

import pytest

from scrimp.ledger.database import open_ledger, transaction
from scrimp.pricing.catalogue import Catalogue
from scrimp.team.archive import merge
from support.logged import START, columns, counts, entries, iso, proxied, threads
from support.turns import store

LOG = ".copilot/session-state/one/events.jsonl"


def event(n, kind, agent=None, **data):
    return {"type": kind, "id": f"{kind}{n}", "timestamp": iso(n), "agentId": agent, "data": data}


def usage(requests):
    each = {"inputTokens": 100, "cacheWriteTokens": 5, "cacheReadTokens": 70, "outputTokens": 9}
    return {name: count * requests for name, count in (each | {"reasoningTokens": 4}).items()}


def record(n, agent=None):
    call = usage(1) | {"model": "gpt-5", "apiCallId": f"chatcmpl-{n:032}"}
    return event(n, "session.usage_record", agent, usage=call)


def shutdown(n, requests):
    metrics = {"gpt-5": {"requests": {"count": requests, "cost": 0}, "usage": usage(requests)}}
    return event(n, "session.shutdown", modelMetrics=metrics)


def replies(count):
    return [event(1, "assistant.message", content="Done.")] * count


def test_requests_are_not_counted_again_at_exit(home):
    view = {"toolCallId": "c", "name": "view", "arguments": {"path": "a.py"}}
    log = [
        event(0, "session.start", context={"cwd": "/srv/app"}),
        event(0, "user.message", content="Go."),
        record(1),
        event(1, "assistant.message", content="", toolRequests=[view]),
        event(2, "subagent.started", "x", agentName="explore"),
        record(2, "x"),
        event(2, "tool.execution_complete", toolCallId="c", result={"content": "text"}),
        record(3),
        *replies(1),
        shutdown(4, 3),
    ]
    for each in log:
        home.write(LOG, [each], append=True)
        home.index()
    assert counts(home) == [(25, 5, 70, 9)] * 3
    assert threads(home)[:2] == [("one", "/srv/app", "", ""), ("one", "/srv/app", "x", "explore")]
    assert entries(home)[2] == [("result", "view", "a.py"), ("reply", "", "")]


@pytest.mark.parametrize("cumulative", [False, True])
@pytest.mark.parametrize("second", [1, 3, 8])
def test_each_run_is_dated_by_its_exit(home, cumulative, second):
    home.write(LOG, [*replies(3), shutdown(10, 3)])
    home.index()
    home.write(LOG, [*replies(second), shutdown(20, second + 3 * cumulative)], append=True)
    assert columns(home, "at, requests, input, output") == [
        (START + 10_000, 3, 75, 27),
        (START + 20_000, second, 25 * second, 9 * second),
    ]


@pytest.mark.parametrize("cumulative", [False, True])
def test_a_run_that_crashed_does_not_repeat_the_one_before(home, cumulative):
    crashed = [event(11, "session.resume"), *replies(5)]
    last = [event(12, "session.resume"), *replies(2), shutdown(20, 2 + 3 * cumulative)]
    home.write(LOG, [*replies(3), shutdown(10, 3), *crashed, *last])
    assert columns(home, "requests, output") == [(3, 27), (2, 18)]


def test_a_run_with_no_requests_adds_nothing(home, monkeypatch):
    monkeypatch.setenv("COPILOT_HOME", str(home.path / "moved"))
    home.write(LOG.replace(".copilot", "moved"), [*replies(3), shutdown(10, 3), shutdown(20, 3)])
    assert columns(home, "requests") == [(3,)]


#: Three requests of `usage`. Copilot counts OpenAI's cache writes as input, so only sums agree.
RUN = [(10, 0, 40, 4), (30, 15, 70, 9), (35, 0, 100, 14)]


@pytest.mark.parametrize("log_first", [False, True])
@pytest.mark.parametrize("conversations", ["aaa", "aba", "abc"])
def test_a_run_that_the_proxy_saw_counts_once(home, conversations, log_first):
    home.write(LOG, [event(0, "session.start", context={"cwd": "/srv/app"}), shutdown(10, 3)])
    if log_first:
        home.index()
    store(proxied(0, 7, 0, 0, 1, conversation="~a"))  # in a run that did not exit cleanly
    for n, (request, name) in enumerate(zip(RUN, conversations, strict=True)):
        store(proxied(2 * n + 1, *request, conversation=f"~{name}"))
        store(proxied(2 * n + 2, 50, 0, 0, 2, conversation="~another client"))
    rows = columns(home, "agent, project, input, cache_write, cache_read, output")
    assert [row[2:] for row in rows if row[:2] == ("copilot", "/srv/app")] == RUN
    assert (len(rows), home.spend().output) == (7, 34)


def test_a_run_of_many_subagents_counts_once_and_so_does_its_copy(home):
    store(*(proxied(n, 25, 5, 70, 9, conversation=f"~{n}") for n in range(40)))
    for log in (LOG, LOG.replace("one", "fork")):
        home.write(log, [shutdown(50, 40)])
        assert counts(home) == [(25, 5, 70, 9)] * 40


@pytest.mark.parametrize("other", [{"agent": "gemini"}, {"conversation": "named"}, {}])
def test_other_clients_requests_take_nothing_from_a_run(home, other):
    home.write(LOG, [shutdown(10, 1)])
    store(proxied(5, 25, 5, 70, 9 if other else 8, **other), proxied(15, 25, 5, 70, 9))
    assert columns(home, "source") == [("proxy",), ("remainder",), ("proxy",)]


STARTED = event(1, "session.start", context={"cwd": "/srv/app"})
HERE = {"project": "/srv/app", "model": "gpt-5-2025-08-07"}


def totals(home):
    rows = columns(home, "requests, input + cache_write + cache_read, output")
    return tuple(map(sum, zip(*rows, strict=True)))


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_run_that_the_proxy_saw_part_of_counts_once(home, order):
    def read():
        home.write(LOG, [STARTED, shutdown(10, 3)])
        home.index()

    steps = [read, *(lambda n=n: store(proxied(2 + n, *RUN[n], **HERE)) for n in (0, 1))]
    for step in order:
        steps[step]()
    for log in (LOG, LOG.replace("one", "fork")):
        home.write(log, [STARTED, *replies(3), shutdown(10, 3)])
        assert counts(home) == RUN
        assert columns(home, "sessions.name, requests") == [("one", 1)] * 3
    assert columns(home, "evidence, purpose")[2] == ("estimated", "background")
    store(proxied(4, *RUN[2], **HERE))
    assert columns(home, "agent, source") == [("copilot", "proxy")] * 3


@pytest.mark.parametrize(
    "others",
    [
        [proxied(5, 9, project="/srv/other")],
        [proxied(5, 9)],
        [proxied(5, 9, project="/srv/app", model="gpt-5-mini")],
        [proxied(5, 9, agent="gemini", **HERE)],
        [proxied(0, 9, **HERE), proxied(10.5, 9, **HERE)],
        [proxied(5, 9, **HERE), proxied(6, 295, **HERE)],
        [proxied(5, 9, 0, 0, 28, **HERE)],
        [proxied(n, 9, **HERE) for n in (5, 6, 7)],
    ],
)
def test_requests_that_cannot_be_part_of_a_run_take_nothing_from_it(home, others):
    home.write(LOG, [STARTED, shutdown(10, 3)])
    for other in others:
        home.index()
        store(other)
    rows = columns(home, "agent, requests, input, cache_write, cache_read, output")
    assert [row[1:] for row in rows if row[0] == "copilot"] == [(3, 75, 15, 210, 27)]
    assert len(rows) == 1 + len(others)


def test_each_run_has_its_own_part(home):
    log = [STARTED, shutdown(10, 3), event(11, "session.resume"), event(20, "session.resume")]
    home.write(LOG, [*log, *replies(2), shutdown(30, 2), *replies(2), shutdown(40, 2)])
    store(*(proxied(second, 25, 5, 70, 9, **HERE) for second in (5, 35)))
    store(proxied(15, 7, conversation="~crashed", **HERE))
    assert totals(home) == (8, 707, 63)


@pytest.mark.parametrize("order", [("one", "two"), ("two", "one")])
def test_a_part_is_given_back_to_the_run_that_proves_it(home, order):
    """The first run ends while the second, which the proxy saw all of, goes on beside it."""
    store(*(proxied(second, 25, 5, 70, 9, conversation="~two", **HERE) for second in (5, 15)))
    store(proxied(12, 500, conversation="~script", **HERE))
    logs = {"one": shutdown(10, 3), "two": shutdown(20, 2)}
    for name in order:
        home.write(LOG.replace("one", name), [STARTED, logs[name]])
        home.index()
    assert totals(home) == (6, 1000, 45)
    assert columns(home, "sessions.name, source") == [
        ("two", "proxy"),
        ("one", "remainder"),
        ("~script", "proxy"),
        ("two", "proxy"),
    ]


@pytest.mark.parametrize("order", [("one", "two"), ("two", "one")])
def test_a_part_is_found_once_another_run_has_proved_its_own(home, order):
    store(proxied(4, *RUN[0], **HERE))
    store(*(proxied(second, 25, 5, 70, 9, conversation="~two", **HERE) for second in (5, 6)))
    logs = {"one": shutdown(10, 3), "two": shutdown(20, 2)}
    for name in order:
        home.write(LOG.replace("one", name), [STARTED, logs[name]])
        home.index()
    assert totals(home) == (5, 500, 45)


@pytest.mark.parametrize("guessed", [False, True])
def test_a_later_export_proves_what_an_earlier_one_left_open(home, guessed):
    """The first run never went through the proxy, and may have ended by the first export."""
    other, file = {"SCRIMP_HOME": str(home.path / "other")}, home.path / "export.jsonl"
    store(*(proxied(second, 25, 5, 70, 9, conversation="~two", **HERE) for second in (5, 6)))
    home.write(LOG, [STARTED, *[shutdown(10, 3)] * guessed])
    home.scrimp("team", "export", file)
    shutil.rmtree(home.path / ".copilot")
    home.scrimp("import", file, env=other)
    home.write(LOG, [STARTED, shutdown(10, 3)])
    home.write(LOG.replace("one", "two"), [STARTED, shutdown(20, 2)])
    home.scrimp("team", "export", file)
    shutil.rmtree(home.path / ".copilot")
    home.scrimp("import", file, env=other)
    found = home.report(env=other)["totals"]
    assert (found["requests"], found["total_tokens"]) == (5, 545)


def test_an_export_does_not_call_a_proved_sum_a_request(home):
    home.write(LOG, [STARTED, shutdown(10, 3)])
    store(*(proxied(2 + n, *request, **HERE) for n, request in enumerate(RUN)))
    home.scrimp("team", "export", file := home.path / "export.jsonl")
    with open_ledger(home.path / "other.db") as db, transaction(db):
        assert [merge(db, file, Catalogue()) for _ in range(2)] == [(3, 3), (3, 0)]


@pytest.mark.parametrize("has_log", [False, True])
def test_an_export_holds_a_run_that_was_seen_in_part(home, has_log):
    log = home.write(LOG, [STARTED, shutdown(10, 3)])
    store(proxied(2, *RUN[0], **HERE))
    home.scrimp("team", "export", file := home.path / "export.jsonl")
    if not has_log:
        log.unlink()
    other = {"SCRIMP_HOME": str(home.path / "other")}
    for _ in range(2):
        home.scrimp("import", file, env=other)
        assert home.report(env=other)["totals"] == home.report()["totals"]
    assert totals(home) == (3, 300, 27)
