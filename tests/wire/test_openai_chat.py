import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.core.jsonish import BAD_DATA
from scrimp.core.turn import Usage
from scrimp.proxy.conversations import Conversations
from scrimp.wire.apis import CHAT
from support.loopback import sse
from support.openai_api import chat_chunks
from support.replies import assert_any_split_agrees, damaged, follow, names, read

FUNCTION = {"name": "read", "arguments": '{"file_path": "日本.py"}'}
MESSAGE = {
    "role": "assistant",
    "content": "Hello",
    "reasoning_content": "Hm.",
    "tool_calls": [{"id": "c1", "type": "function", "function": FUNCTION}],
}
COMPLETION = {
    "id": "chatcmpl-1",
    "model": "gpt-6.2-sol",
    "service_tier": "priority",
    "choices": [{"index": 0, "message": MESSAGE, "finish_reason": "tool_calls"}],
    "usage": {
        "prompt_tokens": 7305,
        "prompt_tokens_details": {"cached_tokens": 7000, "cache_write_tokens": 300},
        "completion_tokens": 42,
        "completion_tokens_details": {"reasoning_tokens": 30},
        "total_tokens": 7347,
    },
}
REQUEST = {
    "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hi"}],
    "tools": [{"type": "function", "function": {"name": "mcp__docs__find"}}],
}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": [{"type": "text", "text": "x"}]}
LONGER = REQUEST | {"messages": [*REQUEST["messages"], MESSAGE, RESULT]}


def stream(chunks):
    return b"".join(sse(chunks, named=False)) + b"data: [DONE]\n\n"


BODIES = [stream(chat_chunks(COMPLETION, True)), json.dumps(COMPLETION).encode()]


@pytest.mark.parametrize("body", BODIES, ids=["streamed", "whole"])
def test_a_reply_is_measured(body):
    meter = read(CHAT, body)
    assert (meter.usage, meter.counted_output) == (Usage(5, 300, 7000, 42, 0, 30), True)
    assert (meter.tier, meter.text, meter.stop_reason) == ("priority", "Hello", "tool_calls")
    assert names(meter.entries) == [
        ("thinking", "", ""),
        ("reply", "", ""),
        ("call", "read", "日本.py"),
    ]


@given(st.sampled_from(BODIES), st.data())
def test_any_split_gives_the_same_result(body, data):
    assert_any_split_agrees(CHAT, body, data)


@given(st.binary(), damaged(COMPLETION), damaged(LONGER))
def test_junk_is_only_ever_bad_data(junk, completion, request):
    for body in (junk, stream([completion])):
        usage = read(CHAT, body).usage
        assert usage is None or usage.input >= 0
    with suppress(*BAD_DATA):
        follow(Conversations(), CHAT, request)


def test_a_stream_without_usage_leaves_it_to_be_estimated():
    meter = read(CHAT, stream(chat_chunks(COMPLETION, False)))
    assert (meter.usage, meter.complete, meter.started) == (None, True, True)


def test_the_opening_chunk_is_not_a_token():
    assert not read(
        CHAT, stream([{"choices": [{"delta": {"role": "assistant", "content": ""}}]}])
    ).started


def test_the_pieces_of_parallel_calls_are_kept_apart():
    pieces = [
        {"index": 0, "id": "a", "function": {"name": "sh", "arguments": '{"cmd":'}},
        {"index": 1, "id": "b", "function": {"name": "sh", "arguments": '{"cmd":'}},
        {"index": 0, "function": {"arguments": '"ls"}'}},
        {"index": 1, "function": {"arguments": '"pwd"}'}},
    ]
    meter = read(CHAT, stream({"choices": [{"delta": {"tool_calls": [p]}}]} for p in pieces))
    assert meter.calls == {"a": ("sh", "ls"), "b": ("sh", "pwd")}


def test_reasoning_that_a_host_counts_apart_is_output():
    apart = COMPLETION | {"usage": COMPLETION["usage"] | {"total_tokens": 7377}}
    assert read(CHAT, json.dumps(apart).encode()).usage.output == 72


def test_a_resent_history_adds_only_what_is_new():
    known = Conversations()
    thread, added = follow(known, CHAT, REQUEST)
    assert added == [("reset", "", ""), ("system", "", ""), ("tools", "docs", ""), ("user", "", "")]
    assert follow(known, CHAT, LONGER) == (thread, [("result", "read", "日本.py")])
