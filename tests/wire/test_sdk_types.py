"""The wire formats, against what the vendors' own SDKs declare."""

import json

import pytest
from aiohttp import web
from anthropic.types import beta as anthropic
from google.genai import types as gemini
from msgspec import Raw
from openai.types import chat, responses
from openai.types.responses.responses_server_event import ResponsesServerEvent

from scrimp.core.turn import Thread, Turn, Usage
from scrimp.planner.records import Request
from scrimp.planner.terms import Terms
from scrimp.proxy.drafts import AnthropicDraft
from scrimp.wire.anthropic_markers import MarkedRequest
from scrimp.wire.apis import ANTHROPIC, CHAT, GEMINI, RESPONSES
from scrimp.wire.stream import ReplyReader
from support.in_process import proxying
from support.loopback import Loopback
from support.replies import read
from support.sdk_samples import samples

TEXT = {"type": "text", "text": "Hello"}


def encode(value):
    return json.dumps(value).encode()


@pytest.mark.parametrize(
    ("api", "kind"),
    [
        (ANTHROPIC, anthropic.BetaMessage),
        (ANTHROPIC, anthropic.BetaRawMessageStreamEvent),
        (CHAT, chat.ChatCompletion),
        (CHAT, chat.ChatCompletionChunk),
        (RESPONSES, responses.CompactedResponse),
        (RESPONSES, ResponsesServerEvent),
        (GEMINI, gemini.GenerateContentResponse),
    ],
)
def test_every_reply_and_event_can_be_read(api, kind):
    for sample in samples(kind):
        (reader := ReplyReader(api.meter({}))).event(encode(sample))
        assert not reader.problem, sample


@pytest.mark.parametrize(
    ("api", "name", "kind"),
    [
        (ANTHROPIC, "messages", anthropic.BetaMessageParam),
        (CHAT, "messages", chat.ChatCompletionMessageParam),
        (RESPONSES, "input", responses.ResponseInputItemParam),
        (GEMINI, "contents", gemini.Content),
    ],
)
def test_every_kind_of_message_can_open_a_request(api, name, kind):
    for sample in samples(kind):
        asked = api.ask("/m:generateContent", {}, encode({"model": "m", name: [sample]}))
        assert len(asked.items) + bool(asked.system) == 1
        assert api.opening(asked) in (b"", b"word", b'"word"')
        assert all(entry.size >= 0 for entry in api.describe(asked.items, {}, False))


def test_tools_added_in_the_middle_of_a_conversation_are_sized():
    tool = {"type": "function", "name": "mcp__docs__find"}
    item = Raw(encode({"type": "configuration_update", "tools": {"add": [tool]}}))
    (entry,) = RESPONSES.describe([item], {}, False)
    assert (entry.kind, entry.name, entry.size) == ("tools", "docs", len(encode(tool)))


def marked(*messages):
    request = MarkedRequest(encode({"messages": messages}))
    request.mark(len(messages) - 1, False)
    return json.loads(request.body())["messages"]


def test_a_marker_goes_only_on_a_block_that_takes_one():
    blocks = samples(anthropic.BetaContentBlockParam)
    markable = {block["type"] for block in blocks if "cache_control" in block}
    assert {block["type"] for block in blocks} - markable >= {"thinking", "fallback"}
    for kind in {block["type"] for block in blocks} | {"yet_to_come"}:
        (message,) = marked({"role": "assistant", "content": [TEXT, {"type": kind}]})
        takes = kind in markable - {"tool_addition", "tool_removal"}
        assert ["cache_control" in b for b in message["content"]] == [not takes, takes], kind


@pytest.mark.parametrize(
    "system",
    [
        {"content": [TEXT], "clear_at": "next_user_message"},
        {"content": []},
        {"output_config": {"effort": "low"}},
    ],
)
def test_the_turn_before_is_marked_for_a_system_message_that_cannot_be(system):
    system = system | {"role": "system"}
    user, *after = marked({"role": "user", "content": [TEXT]}, system, system)
    assert user["content"] == [TEXT | {"cache_control": {"type": "ephemeral"}}]
    assert after == [system, system]
    own = {"role": "user", "content": [TEXT | {"cache_control": {"ttl": "1h"}}]}
    assert marked(own, system) == [own, system]


COMPACT = {
    "model": "claude-opus-5-6",
    "messages": [{"role": "user", "content": "Hello"}],
    "compaction": {"type": "summarize"},
}


def test_a_request_to_compact_is_given_no_edits():
    request = Request("", "side", 0, Terms())
    AnthropicDraft(ANTHROPIC, "/v1/messages", {}, encode(COMPACT)).outline(request)
    assert not request.clears


def test_a_reply_that_only_compacts_is_billed_as_reported(home):
    step = {"type": "compaction", "cache_read_input_tokens": 90_000, "output_tokens": 800}
    reply = {
        "type": "message",
        "content": [{"type": "compaction", "content": "So far."}],
        "stop_reason": "compaction",
        "usage": {"input_tokens": 0, "output_tokens": 0, "iterations": [step]},
    }

    async def answer(_request, _received):
        return web.json_response(reply)

    with Loopback(answer) as api, proxying(api) as proxy:
        assert proxy.send(encode(COMPACT)).status == 200
    assert home.sql(
        "SELECT purpose, cache_read, output, requests, evidence FROM observations WHERE output"
    ) == [("compaction", 90_000, 800, 1, "provider-reported")]


def response(**tool_usage):
    search = {"type": "web_search_call", "action": {"type": "search"}}
    usage = {"input_tokens": 10, "output_tokens": 5}
    return encode({"output": [search, search], "usage": usage, "tool_usage": tool_usage or None})


@pytest.mark.parametrize("billed", [0, 1, 3, None])
def test_the_count_of_billed_searches_beats_counting_the_calls(billed):
    meter = read(RESPONSES, response(web_search={"num_requests": billed}))
    assert meter.usage.web_searches == (2 if billed is None else billed)


@pytest.mark.parametrize("made", [0, 4000])
def test_images_are_a_request_of_their_own(made):
    meter = read(RESPONSES, response(image_gen={"input_tokens": 0, "output_tokens": made}))
    first, *others = meter.turns(turn := Turn("key", 0, Thread("", ""), "gpt-6-sol", meter.usage))
    assert first == turn
    expected = [("image_generation", Usage(output=made))] if made else []
    assert [(other.model, other.usage) for other in others] == expected


@pytest.mark.parametrize(
    ("reported", "tier"),
    [
        ({"trafficType": "ON_DEMAND"}, ""),
        ({"trafficType": "TRAFFIC_TYPE_UNSPECIFIED"}, ""),
        ({"trafficType": "PROVISIONED_THROUGHPUT"}, ""),
        ({"trafficType": "ON_DEMAND_PRIORITY"}, "priority"),
        ({"serviceTier": "SERVICE_TIER_FLEX"}, "flex"),
        ({"candidatesTokensDetails": [{"modality": "TEXT"}]}, ""),
        ({"serviceTier": "flex", "candidatesTokensDetails": [{"modality": "IMAGE"}]}, "flex+image"),
        ({"promptTokensDetails": [{"modality": "TEXT"}, {"modality": "IMAGE"}]}, ""),
        ({"promptTokensDetails": [{"modality": "TEXT"}, {"modality": "AUDIO"}]}, "audio"),
        ({"candidatesTokensDetails": [{"modality": "AUDIO"}]}, "audio"),
    ],
)
def test_what_changes_geminis_rates(reported, tier):
    assert read(GEMINI, encode({"usageMetadata": {"promptTokenCount": 9} | reported})).tier == tier


@pytest.mark.parametrize(("audio", "tier"), [(0, ""), (5, "audio")])
def test_audio_is_not_priced_as_text(audio, tier):
    usage = {"completion_tokens": 9, "completion_tokens_details": {"audio_tokens": audio}}
    assert read(CHAT, encode({"usage": usage})).tier == tier
