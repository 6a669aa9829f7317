"""The safe profile: a smaller bill, with the model reading exactly what the agent sent."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.planner.planner import Planner
from scrimp.planner.records import Request
from scrimp.planner.terms import Terms
from scrimp.proxy.drafts import AnthropicDraft
from scrimp.system.faults import faults_path
from scrimp.wire.apis import ANTHROPIC
from support.in_process import proxying
from support.proxy import exchanges
from support.strict_api import Client, StrictApi, as_read, lifetimes

LOGIN = {"x-api-key": "sk-ant-oat01-made-up", "anthropic-beta": "oauth-2025-04-20"}


@pytest.fixture
def api():
    with StrictApi() as api:
        yield api


def last_lifetimes(api):
    return lifetimes(api.received[-1].json)


def converse(proxy, clock, pauses, **options):
    client = Client(**options)
    for minutes in [0, *pauses]:
        clock.pause(minutes)
        client.say(proxy)
    clock.pause(180)
    return client


def test_a_pause_no_longer_rebuilds_the_cache_and_the_saving_is_recorded(home, api, clock):
    with proxying(api) as proxy:
        client = converse(proxy, clock, [1, 20])
    assert last_lifetimes(api) == ["1h"] * 3
    assert as_read(api.received[-1].json) == as_read(client.sent)
    usage = api.usages[-1]
    assert usage["cache_read_input_tokens"] > 5 * usage["cache_creation_input_tokens"]
    whole = usage["cache_read_input_tokens"] + usage["cache_creation_input_tokens"]
    assert exchanges(home)[-1]["saving"]["baseline"][:3] == [0, whole, 0]


@pytest.mark.parametrize(
    ("client", "settings"),
    [
        ({"entry": "sdk-cli"}, {}),
        ({"headers": {"x-claude-code-agent-id": "a1"}}, {}),
        ({"headers": {"x-claude-code-request-class": "compaction"}}, {}),
        ({"headers": LOGIN}, {}),
        ({"headers": LOGIN, "ttl": None}, {}),
        ({"ttl": "1h"}, {}),
        ({"ttl": None, "model": "gemini-4-neon"}, {}),
        ({"ttl": None}, {"profile": "observe"}),
        ({"ttl": None}, {"cache_markers": False}),
    ],
)
def test_these_go_byte_for_byte(api, clock, client, settings):
    with proxying(api, **settings) as proxy:
        client = converse(proxy, clock, [1], **client)
    assert api.received[-1].body == json.dumps(client.sent).encode()


@pytest.mark.parametrize(("parent", "long"), [({}, True), ({"x-parent-session-id": "a"}, False)])
def test_opencodes_subagents_keep_the_short_lifetime(api, clock, parent, long):
    with proxying(api) as proxy:
        client = Client()
        del client.headers["x-claude-code-session-id"]
        client.headers |= {"user-agent": "opencode/1.19.5", "x-session-id": "b"} | parent
        client.say(proxy)
    assert (b'"1h"' in api.received[-1].body) == long


@pytest.mark.parametrize("restarts", [False, True])
def test_someone_who_never_pauses_is_back_on_five_minutes_by_the_third_conversation(
    api, clock, restarts
):
    seen = []
    for count in [1, 1, 1] if restarts else [3]:
        with proxying(api) as proxy:
            time.sleep(0.3 * restarts)  # It reads the ledger in the background.
            for _ in range(count):
                converse(proxy, clock, [1, 1])
                seen.append(last_lifetimes(api)[-1])
    assert seen == ["1h", "1h", "5m"]


def test_a_change_of_habit_is_followed_both_ways(api, clock):
    with proxying(api) as proxy:
        converse(proxy, clock, [20] * 9)
        seen = []
        for pauses in ([1], [1], [1], [1], [1, 20], [20, 20, 20], [1]):
            converse(proxy, clock, pauses)
            seen.append(last_lifetimes(api)[-1])
    assert seen == ["1h", "1h", "1h", "5m", "1h", "1h", "1h"]


def test_a_client_with_no_markers_and_no_session_gets_the_cache(api, clock):
    with proxying(api) as proxy:
        client, other = Client(None), Client(None)
        for _ in range(4):
            client.say(proxy)
            response = other.say(proxy)
    assert as_read(api.received[-1].json) == as_read(other.sent)
    assert api.usages[-1]["input_tokens"] == 0
    assert (
        api.usages[-1]["cache_read_input_tokens"]
        > 5 * api.usages[-1]["cache_creation_input_tokens"]
    )
    assert response.headers["x-scrimp-cache-breakpoints"] == "2"
    assert int(response.headers["x-scrimp-cache-tokens"]) > 3000


def test_one_off_calls_stop_being_written_but_what_they_share_is_cached(api):
    with proxying(api) as proxy:
        for n in range(6):
            Client(None).say(proxy, f"{n} " * 2000)
        assert [bool(u["cache_creation_input_tokens"]) for u in api.usages] == [True] * 3 + [
            False
        ] * 3
        for n in range(4):
            client = Client(None)
            client.system = ["The same instructions. " * 500]
            client.say(proxy, f"{n} " * 2000)
    last = api.usages[-1]
    assert (last["cache_read_input_tokens"] > 1500, last["cache_creation_input_tokens"]) == (
        True,
        0,
    )


def test_a_marker_is_added_where_the_last_entry_is_too_far_back_to_be_found(api):
    with proxying(api) as proxy:
        client = Client(entry="sdk-cli")
        client.say(proxy)
        client.messages.append(
            {"role": "user", "content": [{"type": "text", "text": f"{n}"} for n in range(25)]}
        )
        client.send(proxy)
    assert "cache_control" in api.received[-1].json["messages"][0]["content"][-1]
    assert len(last_lifetimes(api)) == 4


def test_what_an_upstream_refuses_is_taken_back_and_remembered(clock):
    with StrictApi(refuses='"ttl"') as api:
        with proxying(api) as proxy:
            client = converse(proxy, clock, [20])
        assert len(api.received) == 3
        with proxying(api) as proxy:
            time.sleep(0.3)
            client.say(proxy)
    assert len(api.received) == 4
    assert api.received[-1].body == json.dumps(client.sent).encode()


def test_an_error_of_the_clients_own_is_not_blamed_on_us(clock):
    with StrictApi(refuses="forbidden words") as api, proxying(api) as proxy:
        client = Client()
        client.say(proxy)
        with pytest.raises(AssertionError, match="Bad request"):
            client.say(proxy, "forbidden words")
    assert len(api.received) == 2


def test_odd_json_keeps_its_bytes_when_a_marker_changes(api):
    with proxying(api) as proxy:
        client = Client()
        client.messages.append(
            {"role": "user", "content": [{"type": "text", "text": "cut \ud83d \\ud83d 😀"}]}
        )
        body = json.dumps(client.body() | {"temperature": 0.5}).replace("0.5", "0.50").encode()
        assert proxy.send(body, headers=client.headers).status == 200
    assert last_lifetimes(api) == ["1h"] * 3
    assert rb'"cut \ud83d \\ud83d \ud83d\ude00"' in api.received[-1].body
    assert b"0.50" in api.received[-1].body


@pytest.mark.parametrize(("lists", "changed"), [(8, True), (9, False)])
def test_content_that_is_nested_past_the_limit_goes_as_it_came(lists, changed):
    content = [{"type": "text", "text": "so deep", "cache_control": {"type": "ephemeral"}}]
    for _ in range(lists - 1):
        content = [{"type": "tool_result", "content": content}]
    with StrictApi(refuses="so deep") as api, proxying(api) as proxy:
        client = Client()
        client.messages.append({"role": "user", "content": content})
        body = json.dumps(client.body()).encode()
        proxy.send(body, headers=client.headers)
    assert (api.received[0].body != body) == changed
    assert not faults_path().exists()


markers = st.sampled_from(
    [
        {},
        {},
        {},
        {"cache_control": {"type": "ephemeral"}},
        {"cache_control": {"type": "ephemeral", "ttl": "1h"}},
    ]
)
blocks = st.builds(
    dict.__or__,
    st.sampled_from(
        [
            {"type": "text", "text": "words " * 900},
            {"type": "text", "text": 'a "cache_control": in prose'},
            {
                "type": "tool_use",
                "id": "t",
                "name": "x",
                "input": {"cache_control": {"type": "ephemeral"}},
            },
            {"type": "tool_result", "tool_use_id": "t", "content": "ok"},
        ]
    ),
    markers,
) | st.sampled_from(
    [{"type": "thinking", "thinking": "", "signature": "s"}, {"type": "text", "text": ""}]
)
contents = st.lists(blocks, max_size=3) | st.sampled_from(["", "words " * 900])


@given(
    st.fixed_dictionaries(
        {
            "model": st.just("claude-opus-5-6"),
            "system": contents,
            "messages": st.lists(
                st.fixed_dictionaries(
                    {"role": st.sampled_from(["user", "system"]), "content": contents}
                ),
                min_size=1,
                max_size=6,
            ),
        }
    ),
    markers,
    st.sampled_from(["interactive", "unknown"]),
)
def test_any_valid_request_stays_valid_and_reads_the_same(body, top_level, kind):
    """LiteLLM 30480 (a fifth marker) and Headroom 2939 (lifetimes out of order)."""
    body |= top_level
    before = lifetimes(body)
    draft = AnthropicDraft(ANTHROPIC, "/v1/messages", {}, json.dumps(body).encode())
    draft.outline(request := Request("t", kind, 0, Terms()))
    draft.apply(Planner().plan(request))
    sent = json.loads(draft.body())
    after = lifetimes(sent)

    assert as_read(sent) == as_read(body)
    if len(before) <= 4 and before == sorted(before):
        assert (len(after) <= 4, after) == (True, sorted(after))
        assert after.count("1h") >= before.count("1h")
    unmarkable = [
        b
        for m in sent["messages"]
        if isinstance(m["content"], list)
        for b in m["content"]
        if b["type"] == "thinking" or b.get("text") == ""
    ]
    assert not any("cache_control" in block for block in unmarkable)
