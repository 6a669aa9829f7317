import json

from hypothesis import given
from hypothesis import strategies as st

from support.logged import columns, entries, iso, threads
from support.splitting import read_in_runs

LOG = ".pi/agent/sessions/--srv-app--/a.jsonl"
CALL = {"type": "toolCall", "id": "c", "name": "read", "arguments": {"path": "a.py"}}


def header(name="one", n=0):
    return {"type": "session", "id": name, "timestamp": iso(n), "cwd": "/srv/app"}


def line(n, kind="message", **fields):
    return {"type": kind, "id": f"{n:08x}", "timestamp": iso(n)} | fields


def usage(n):
    return {"input": 10, "output": n, "cacheRead": 70, "cacheWrite": 5, "cacheWrite1h": 2}


def reply(n, *content, **fields):
    message = {"role": "assistant", "content": content, "model": "gpt-5", "usage": usage(n)}
    return line(n, message=message | fields)


CHAT = [
    header(),
    line(1, message={"role": "user", "content": "Go."}),
    reply(2, CALL, responseId="resp_" + "a" * 32),
    line(3, message={"role": "toolResult", "toolCallId": "c", "content": [{"text": "text"}]}),
    reply(4, {"type": "text", "text": "Done."}),
    line(5, "compaction", summary="So far.", usage=usage(5)),
    line(6, "usage", model="gpt-4o", usage=usage(6)),
    reply(7),
]


def test_replies_and_side_calls(home):
    home.write(LOG, CHAT)
    assert set(columns(home, "input, cache_write, cache_read, cache_write_long")) == {
        (10, 5, 70, 2)
    }
    assert columns(home, "output, models.name, purpose, anonymous") == [
        (2, "gpt-5", "", 0),
        (4, "gpt-5", "", 1),
        (5, "gpt-5", "compaction", 1),
        (6, "gpt-4o", "background", 1),
        (7, "gpt-5", "", 1),
    ]
    assert [found for found in entries(home) if found] == [
        [("user", "", ""), ("call", "read", "a.py")],
        [("result", "read", "a.py"), ("reply", "", "")],
        [("reset", "", ""), ("summary", "", "")],
    ]


def test_a_reply_is_priced_at_the_model_that_answered(home):
    home.write(LOG, [header(), reply(1, model="auto", responseModel="gpt-4o")])
    assert columns(home, "models.name") == [("gpt-4o",)]


def test_the_sum_of_a_tools_calls_gets_no_long_context_rates(home):
    result = {"role": "toolResult", "usage": {"input": 1_000_000}}
    home.write(LOG, [header(), line(1, modelId="gemini-2.5-pro"), line(2, message=result)])
    assert home.report()["totals"]["cost_usd"] == 1.25


def test_a_fork_pays_only_for_its_own(home, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", str(home.path / "moved"))
    home.write("moved/b.jsonl", [header("fork", 8), reply(2), reply(9)])
    home.write(LOG, [header(), reply(2)])
    assert threads(home) == [("one", "/srv/app", "", ""), ("fork", "/srv/app", "", "")]


def test_a_local_servers_numbered_replies_stay_apart(home):
    home.write(LOG, [header(), *(reply(n, responseId="chatcmpl-42") for n in (1, 2))])
    assert columns(home, "output") == [(1,), (2,)]


@given(st.lists(st.integers(0, 1500), max_size=4))
def test_reading_as_it_grows_changes_nothing(cuts):
    content = "".join(json.dumps(record) + "\n" for record in CHAT).encode()
    assert read_in_runs("pi", LOG, content, cuts) == read_in_runs("pi", LOG, content)
