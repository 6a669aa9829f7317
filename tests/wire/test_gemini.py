import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.core.jsonish import BAD_DATA
from scrimp.core.turn import Usage
from scrimp.proxy.conversations import Conversations
from scrimp.wire.apis import GEMINI, error_body, metered_api
from scrimp.wire.stream import ReplyReader
from support.gemini_api import chunks
from support.loopback import sse
from support.replies import assert_any_split_agrees, damaged, follow, names, read

TEXT = 'a } and a { in "quotes", \\ 日本'
PARTS = [
    {"text": "Hm.", "thought": True},
    {"text": TEXT},
    {"text": "\\"},
    {"functionCall": {"name": "mcp_docs_find", "args": {"file_path": "a.py"}}},
]
CANDIDATE = {
    "content": {"role": "model", "parts": PARTS},
    "finishReason": "STOP",
    "groundingMetadata": {"webSearchQueries": ["one", "two"]},
}
REPLY = {
    "candidates": [CANDIDATE],
    "modelVersion": "gemini-4-neon",
    "usageMetadata": {
        "promptTokenCount": 7005,
        "cachedContentTokenCount": 7000,
        "toolUsePromptTokenCount": 2,
        "candidatesTokenCount": 12,
        "thoughtsTokenCount": 30,
        "serviceTier": "flex",
    },
}
CHUNKS = list(chunks(REPLY))
BODIES = {
    "events": b"".join(sse(CHUNKS, named=False)),
    "array": json.dumps(CHUNKS, indent=1, ensure_ascii=False).encode(),
    "whole": json.dumps(REPLY).encode(),
}
CONTEXT = "<session_context>\n- **Workspace Directories:**\n  - C:\\my app\n</session_context>"
REQUEST = {
    "systemInstruction": {"parts": [{"text": "Be brief."}]},
    "tools": [{"functionDeclarations": [{"name": "mcp_docs_find"}]}, {"googleSearch": {}}],
    "contents": [{"role": "user", "parts": [{"text": CONTEXT}, {"text": "hi"}]}],
}
RESULT = {"functionResponse": {"id": "the client's", "name": "mcp_docs_find", "response": {}}}
LONGER = REQUEST | {"contents": [*REQUEST["contents"], CANDIDATE["content"], {"parts": [RESULT]}]}


@pytest.mark.parametrize("form", BODIES)
def test_a_reply_is_measured(form):
    meter = read(GEMINI, BODIES[form])
    assert (meter.usage, meter.counted_output) == (Usage(7, 0, 7000, 42, 0, 30, 2), True)
    assert (meter.model, meter.tier, meter.stop_reason) == ("gemini-4-neon", "flex", "STOP")
    assert meter.text == TEXT + "\\"
    assert names(meter.entries) == [
        ("thinking", "", ""),
        ("reply", "", ""),
        ("call", "mcp__docs__find", "a.py"),
    ]


@given(st.sampled_from(list(BODIES.values())), st.data())
def test_any_split_gives_the_same_result(body, data):
    assert_any_split_agrees(GEMINI, body, data)


@given(st.binary(), damaged(CHUNKS), damaged(LONGER))
def test_junk_is_only_ever_bad_data(junk, array, request):
    for body in (junk, b"[" + junk, json.dumps(array).encode()):
        usage = read(GEMINI, body).usage
        assert usage is None or usage.input >= 0
    with suppress(*BAD_DATA):
        follow(Conversations(), GEMINI, request)


def test_an_array_is_read_as_it_arrives_and_a_cut_one_keeps_its_prompt():
    reader = ReplyReader(meter := GEMINI.meter({}))
    reader.feed(b"[" + json.dumps(CHUNKS[0]).encode())
    assert meter.started
    reader.feed(b',{"candidates": [')
    reader.close()
    assert (meter.usage.prompt, meter.counted_output, meter.complete) == (7005, False, False)


def test_a_blocked_prompt_is_complete():
    blocked = {
        "promptFeedback": {"blockReason": "SAFETY"},
        "usageMetadata": {"promptTokenCount": 9},
    }
    meter = read(GEMINI, json.dumps(blocked).encode())
    assert (meter.usage, meter.stop_reason, meter.counted_output) == (Usage(9), "SAFETY", True)


def test_a_resent_history_adds_only_what_is_new():
    known = Conversations()
    thread, added = follow(known, GEMINI, REQUEST)
    assert thread.project == "C:\\my app"
    assert [(kind, name) for kind, name, _ in added] == [
        ("reset", ""),
        ("system", ""),
        ("tools", "docs"),
        ("tools", ""),
        ("notice", "session_context"),
        ("user", ""),
    ]
    assert follow(known, GEMINI, LONGER) == (thread, [("result", "mcp__docs__find", "a.py")])


@pytest.mark.parametrize(
    ("method", "client", "system", "purpose"),
    [
        ("streamGenerateContent", "GeminiCLI/1", "", ""),
        ("generateContent", "GeminiCLI/1", "", "background"),
        ("generateContent", "GeminiCLI/1", "Write a <state_snapshot>.", "compaction"),
        ("generateContent", "google-genai-sdk/1", "", ""),
    ],
)
def test_the_model_comes_from_the_path_and_side_calls_are_marked(method, client, system, purpose):
    path = f"/v1beta/models/gemini-3.8-flash:{method}"
    body = json.dumps(REQUEST | {"systemInstruction": {"parts": [{"text": system}]}}).encode()
    asked = metered_api(path).ask(path, {"user-agent": client}, body)
    assert (asked.model, asked.purpose) == ("gemini-3.8-flash", purpose)


def test_errors_have_googles_shape():
    body = error_body("/v1beta/models/m:countTokens", "gemini", 502, "down")
    assert json.loads(body)["error"]["code"] == 502
    assert read(GEMINI, b"[%s]" % body).error == "UNAVAILABLE: scrimp: down"
