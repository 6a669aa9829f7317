import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.core.jsonish import BAD_DATA
from scrimp.core.turn import Payer, Thread, Usage
from scrimp.proxy.conversations import Conversations
from scrimp.wire.apis import RESPONSES, error_body, metered_api
from support.loopback import sse
from support.openai_api import response_events
from support.replies import assert_any_split_agrees, damaged, follow, read

SCRIPT = """const a = await tools.exec_command({cmd: "cd api && git diff --stat"});
text(await tools.mcp__docs__find({}));
await tools.apply_patch("*** Begin Patch\\n*** Update File: src/日本.py\\n*** End Patch");"""
EXEC = {"type": "custom_tool_call", "call_id": "c1", "name": "exec", "input": SCRIPT}
OUTPUT = [
    {"type": "reasoning", "summary": [], "encrypted_content": "aG1t" * 30},
    {"type": "web_search_call", "action": {"type": "search", "query": "x"}},
    {"type": "web_search_call", "action": {"type": "open_page", "url": "x"}},
    {"type": "message", "id": "m", "role": "assistant", "content": [{"text": "Hello"}]},
    EXEC,
]
RESPONSE = {
    "id": "resp_" + "a" * 48,
    "model": "gpt-6.2-sol",
    "status": "completed",
    "service_tier": "flex",
    "error": None,
    "output": OUTPUT,
    "usage": {
        "input_tokens": 7305,
        "input_tokens_details": {
            "cached_tokens": 7000,
            "cache_write_tokens": 300,
            "cache_write_tokens_details": {"ttl_30m_tokens": 200, "ttl_12h_tokens": 100},
        },
        "output_tokens": 42,
        "output_tokens_details": {"reasoning_tokens": 30},
        "total_tokens": 7347,
    },
}
EVENTS = response_events(RESPONSE)
EVENTS[0]["response"]["service_tier"] = "priority"  # what was asked for, and not given
BODIES = [b"".join(sse(EVENTS)), json.dumps(RESPONSE).encode()]


def user(text):
    return {"role": "user", "content": text}


REQUEST = {
    "model": "gpt-6.3-astra",
    "input": [
        {"type": "additional_tools", "role": "developer", "tools": [{"name": "mcp__docs"}]},
        {"role": "developer", "content": "You are an agent."},
        user("<environment_context><cwd>/srv/R&amp;D</cwd></environment_context>"),
        user("hi"),
    ],
}


@pytest.mark.parametrize("body", BODIES, ids=["streamed", "whole"])
def test_a_reply_is_measured(body):
    meter = read(RESPONSES, body)
    assert meter.usage == Usage(5, 300, 7000, 42, 100, 30, web_searches=1)
    assert (meter.id, meter.named, meter.tier) == (RESPONSE["id"], True, "flex")
    assert (meter.text, meter.stop_reason, meter.counted_output) == ("Hello", "completed", True)
    assert [(e.kind, e.name) for e in meter.entries[-2:]] == [("reply", ""), ("call", "exec")]


@given(st.sampled_from(BODIES), st.data())
def test_any_split_gives_the_same_result(body, data):
    assert_any_split_agrees(RESPONSES, body, data)


@given(st.binary(), damaged(EVENTS), damaged(RESPONSE), damaged(REQUEST))
def test_junk_is_only_ever_bad_data(junk, events, response, request):
    events = events if isinstance(events, list) else [events]
    for body in (junk, b"".join(sse(events, named=False)), json.dumps(response).encode()):
        usage = read(RESPONSES, body).usage
        assert usage is None or usage.input >= 0
    with suppress(*BAD_DATA):
        follow(Conversations(), RESPONSES, request)


def test_a_cut_stream_keeps_the_size_of_what_arrived():
    delta = {"type": "response.output_text.delta", "delta": "four"}
    meter = read(RESPONSES, *sse([EVENTS[0], delta, delta]))
    assert (meter.usage, meter.started, meter.complete) == (None, True, False)
    assert [(entry.kind, entry.size) for entry in meter.entries] == [("reply", 8)]


def test_failures_and_early_stops_are_named():
    stopped = RESPONSE | {"incomplete_details": {"reason": "max_output_tokens"}}
    meter = read(RESPONSES, *sse([{"type": "response.incomplete", "response": stopped}]))
    assert (meter.stop_reason, meter.usage.output) == ("max_output_tokens", 42)
    problem = {"code": "server_error", "message": "Sorry"}
    failed = {"type": "response.failed", "response": {"id": "r", "error": problem}}
    for body in (
        *sse([failed, {"type": "error", **problem}]),
        b'{"error": %s}' % json.dumps(problem).encode(),
    ):
        assert read(RESPONSES, body).error == "server_error: Sorry"


def test_an_id_that_a_gateway_may_repeat_names_nothing():
    assert not read(RESPONSES, json.dumps(RESPONSE | {"id": "resp_1"}).encode()).named


def test_a_chain_keeps_its_thread_and_names_the_calls_inside_a_script():
    known, headers = Conversations(), {"session-id": "s", "thread-id": "s"}
    follow(known, RESPONSES, {"input": [], "generate": False}, headers)
    chained = {"previous_response_id": "last"}
    thread, added = follow(known, RESPONSES, REQUEST | chained, headers)
    assert thread == Thread("", "s", "/srv/R&D")
    assert [kind for kind, _, _ in added] == ["reset", "tools", "system", "notice", "user"]
    assert added[1] == ("tools", "docs", "")

    result = {"type": "custom_tool_call_output", "call_id": "c1", "output": "x" * 898}
    assert follow(known, RESPONSES, {"input": [EXEC, result]} | chained) == (
        thread,
        [
            ("call", "exec", ""),
            ("result", "exec_command", "git diff"),
            ("result", "mcp__docs__find", ""),
            ("result", "apply_patch", "src/日本.py"),
        ],
    )
    # The whole history again, as after a reconnection, cannot be counted off against a chain.
    whole = {"input": [*REQUEST["input"], *OUTPUT, result, user("more")]}
    assert follow(known, RESPONSES, whole, headers)[1][0] == ("reset", "", "")


def test_a_resent_history_adds_only_what_is_new():
    known, opening = Conversations(), {"instructions": "Be brief.", "input": "hi"}
    thread, added = follow(known, RESPONSES, opening)
    assert [kind for kind, _, _ in added] == ["reset", "system", "user"]
    made = {"type": "function_call", "call_id": "c", "name": "sh", "arguments": '{"cmd": "ls"}'}
    result = {"type": "function_call_output", "call_id": "c", "output": "a"}
    longer = opening | {"input": [user("hi"), OUTPUT[0], made, result]}
    assert follow(known, RESPONSES, longer) == (thread, [("result", "sh", "ls")])


@pytest.mark.parametrize(
    ("turn", "path", "expected"),
    [
        ({"request_kind": "turn"}, "/responses", ("t", "", "", "")),
        ({"subagent_kind": "thread_spawn"}, "/responses", ("s", "t", "", "")),
        ({"subagent_kind": "review"}, "/responses", ("s", "t", "review", "")),
        ({"request_kind": "compaction"}, "/responses", ("t", "", "", "compaction")),
        ({}, "/responses/compact", ("t", "", "", "compaction")),
        ({"request_kind": "memory"}, "/responses", ("t", "", "", "background")),
    ],
)
def test_a_messages_own_metadata_beats_the_sockets_headers(turn, path, expected):
    stale = {"x-codex-turn-metadata": '{"request_kind": "prewarm"}'}
    own = {"x-codex-turn-metadata": json.dumps({"session_id": "s", "thread_id": "t"} | turn)}
    asked = RESPONSES.ask(path, stale, json.dumps(REQUEST | {"client_metadata": own}).encode())
    assert (asked.session, asked.subagent, asked.role, asked.purpose) == expected
    assert metered_api(f"/v1{path}") is RESPONSES


def test_quota_comes_from_headers_or_the_sockets_event():
    def windows(headers):
        quotas = RESPONSES.quotas(headers, "codex", Payer(), 1000)
        return [(q.window_minutes, q.used_percent, q.resets_at) for q in quotas]

    tokens = {"limit": "400", "remaining": "300", "reset": "6m1.5s"}
    assert windows({f"x-ratelimit-{k}-tokens": v for k, v in tokens.items()}) == [(1, 25, 362_500)]
    week = {"used_percent": 40, "window_minutes": 10_080, "reset_at": 9}
    event = {"type": "codex.rate_limits", "rate_limits": {"primary": None, "secondary": week}}
    assert windows(read(RESPONSES, *sse([event])).limits) == [(10_080, 40, 9000)]
    assert not read(RESPONSES, *sse([event | {"metered_limit_name": "one_model"}])).limits


def test_the_proxys_own_errors_have_openais_shape():
    error = json.loads(error_body("/models", "openai", 502, "down"))["error"]
    assert error == {"message": "scrimp: down", "type": "server_error", "param": None, "code": None}
