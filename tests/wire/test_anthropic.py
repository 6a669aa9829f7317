import json
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.core.turn import Usage
from scrimp.wire.apis import ANTHROPIC
from support import replies
from support.anthropic_api import events
from support.loopback import sse
from support.replies import ENCODINGS, names

MESSAGE = {
    "id": "msg_01aaaaaaaaaaaaaaaaaaaaaa",
    "type": "message",
    "model": "claude-opus-5-6",
    "content": [
        {"type": "text", "text": "Hello"},
        {"type": "tool_use", "id": "t1", "name": "Read", "input": {"file_path": "/a/日本語.py"}},
    ],
    "stop_reason": "tool_use",
    "usage": {
        "input_tokens": 5,
        "cache_creation_input_tokens": 300,
        "cache_read_input_tokens": 7000,
        "cache_creation": {"ephemeral_1h_input_tokens": 100},
        "output_tokens": 42,
        "speed": "fast",
    },
}
STREAM = b"".join(sse(events(MESSAGE)))
read = partial(replies.read, ANTHROPIC)


def facts(meter):
    named = names(meter.entries)
    return meter.id, meter.usage, meter.tier, meter.stop_reason, meter.text, named, meter.complete


EXPECTED = (
    MESSAGE["id"],
    Usage(5, 300, 7000, 42, 100),
    "fast",
    "tool_use",
    "Hello",
    [("reply", "", ""), ("call", "Read", "/a/日本語.py")],
    True,
)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "body",
    [STREAM, STREAM.replace(b"\n", b"\r\n"), json.dumps(MESSAGE, ensure_ascii=False).encode()],
    ids=["stream", "crlf", "whole"],
)
def test_a_reply_split_at_any_byte_reads_the_same(body, encoding):
    body = ENCODINGS[encoding](body)
    for cut in range(len(body) + 1):
        assert facts(read(body[:cut], body[cut:], encoding=encoding)) == EXPECTED
    assert facts(read(*(body[n : n + 1] for n in range(len(body))), encoding=encoding)) == EXPECTED


def test_the_last_counts_replace_the_first_and_nulls_change_nothing():
    *first, delta, stop = events(MESSAGE)
    delta["usage"] |= {"input_tokens": 900, "cache_read_input_tokens": None}
    delta["usage"] |= {"server_tool_use": {"web_search_requests": 2}}
    assert read(*sse([*first, delta, stop])).usage == Usage(900, 300, 7000, 42, 100, 0, 2)


def test_a_bridges_usage_metadata_beats_its_empty_usage():
    *first, delta, stop = events(MESSAGE | {"usage": {"input_tokens": 0, "output_tokens": 0}})
    counts = {"promptTokenCount": 38_500, "cachedContentTokenCount": 25_000}
    delta["usageMetadata"] = counts | {"candidatesTokenCount": 42, "thoughtsTokenCount": 180}
    meter = read(*sse([*first, delta, stop]))
    assert (meter.usage, meter.counted_output) == (Usage(13_500, 0, 25_000, 222, 0, 180), True)


def test_an_error_after_a_200_is_noted():
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    meter = read(*sse([next(events(MESSAGE)), error]))
    assert (meter.error, meter.complete) == ("overloaded_error: Overloaded", False)
    assert meter.usage.prompt == 7305


@given(st.integers(0, len(STREAM)), st.binary(max_size=40), st.sampled_from([*ENCODINGS, "lzma"]))
def test_junk_anywhere_never_raises_or_inflates_the_bill(cut, junk, encoding):
    meter = read(STREAM[:cut], junk.translate(None, b"0123456789"), STREAM[cut:], encoding=encoding)
    assert meter.usage is None or meter.usage.total <= 7347


def test_a_conversation_is_recognised_after_its_marker_moves_on():
    def opening(content):
        body = json.dumps({"messages": [{"role": "user", "content": content}]}).encode()
        return ANTHROPIC.opening(ANTHROPIC.ask("/v1/messages", {}, body))

    marked = [{"type": "text", "text": 'say "é"', "cache_control": {"type": "ephemeral"}}]
    assert opening(marked) == opening('say "é"') != opening("say more")
