import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.logged import columns, counts, entries, iso, threads
from support.splitting import read_in_runs

LOG = ".qwen/projects/-srv-app/chats/one.jsonl"
CALL = {"functionCall": {"id": "c", "name": "read_file", "args": {"file_path": "a.py"}}}
ANSWER = {"functionResponse": {"id": "c", "name": "read_file", "response": {"output": "text"}}}


def line(n, kind, *parts, **fields):
    named = {"uuid": f"{kind}{n}", "sessionId": "one", "timestamp": iso(n), "cwd": "/srv/app"}
    return named | {"type": kind, "message": {"parts": parts}} | fields


def response(n, **fields):
    event = {"event.name": "qwen-code.api_response", "response_id": f"chatcmpl-{n:032}"}
    event |= {"model": "gpt-5", "prompt_id": "one########0", "output_token_count": n}
    event |= {"input_token_count": 100, "cached_content_token_count": 70} | fields
    return line(n, "system", subtype="ui_telemetry", systemPayload={"uiEvent": event})


def reply(n, *parts):
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 70, "candidatesTokenCount": n}
    return line(n, "assistant", *parts, model="gpt-5", usageMetadata=usage)


CHAT = [
    line(0, "user", {"text": "Go."}),
    response(1),
    reply(1, CALL),
    response(2, prompt_id="one#explore-x#0", subagent_name="explore"),
    line(2, "tool_result", ANSWER),
    response(3),  # retried
    response(4),
    reply(4, {"text": "Done."}),
]


def test_every_response_counts_once(home):
    home.write(LOG, CHAT)
    home.write(".qwen/projects/-srv-app/subagents/one/agent-x.jsonl", [reply(2)])
    assert counts(home) == [(30, 0, 70, n) for n in (1, 2, 3, 4)]
    assert threads(home)[1] == ("one", "/srv/app", "explore-x", "explore")
    assert [found for found in entries(home) if found] == [
        [("user", "", ""), ("call", "read_file", "a.py")],
        [("result", "read_file", "a.py"), ("reply", "", "")],
    ]


@pytest.mark.parametrize(("total", "output"), [(130, 30), (150, 50)])
def test_the_total_shows_where_thoughts_are(home, total, output):
    home.write(LOG, [response(30, thoughts_token_count=20, total_token_count=total)])
    assert counts(home) == [(30, 0, 70, output)]


def test_messages_count_where_there_is_no_telemetry(home):
    home.write(LOG, [reply(1), reply(2)])
    assert counts(home) == [(30, 0, 70, 1), (30, 0, 70, 2)]


def test_telemetry_beside_the_chat_adds_the_responses_that_have_no_message(home):
    home.write(LOG, [line(0, "user", {"text": "Go."}), reply(1)])
    side = [
        response(1),
        response(2, prompt_id="one#explore-x#0", subagent_name="explore"),
        response(3, timing_excluded=True),
        response(4, prompt_id="compress-17"),
        response(5, prompt_id="side-query:permission_classifier_stage1", subagent_name="explore"),
    ]
    home.write(LOG.replace(".jsonl", ".telemetry.json"), side)
    assert columns(home, "output, role, purpose") == [
        (1, "", ""),
        (2, "explore", ""),
        (3, "", "compaction"),
        (4, "", "compaction"),
        (5, "", "background"),
    ]


def test_a_chat_goes_on_counting_when_another_version_resumes_it(home):
    runs = {
        "0.24.4": [response(1), reply(1)],
        "0.35.1": [reply(2)],
        "0.24.3": [response(3), reply(3)],
    }
    for version, records in runs.items():
        run = [line(0, "user", {"text": "Go."}), *records]
        home.write(LOG, [record | {"version": version} for record in run], append=True)
        home.index()
    assert columns(home, "output") == [(1,), (2,), (3,)]


def test_a_fork_pays_only_for_its_own(home):
    copied = response(1) | {"forkedFrom": {"sessionId": "one"}}
    home.write(
        LOG.replace("one", "fork"), [r | {"sessionId": "fork"} for r in (copied, response(2))]
    )
    home.write(LOG, [response(1)])
    assert [row[0] for row in threads(home)] == ["one", "fork"]


@given(st.lists(st.integers(0, 3000), max_size=4))
def test_reading_as_it_grows_changes_nothing(cuts):
    content = "".join(json.dumps(record) + "\n" for record in CHAT).encode()
    assert read_in_runs("qwen", LOG, content, cuts) == read_in_runs("qwen", LOG, content)
