import json
import sys

import pytest

from support.claude_logs import MODEL, cost_state, line, reply, transcript, user


def totals(home):
    spend = home.spend()
    return spend.requests, spend.input, spend.output


def entries(home):
    home.index()
    return [json.loads(row) for (row,) in home.sql("SELECT entries FROM turns ORDER BY at")]


def test_the_largest_output_counts_whatever_its_place(home):
    transcript(home, [reply(1, output=5), reply(1, output=300), reply(1, output=7)])
    assert totals(home) == (1, 100, 300)


@pytest.mark.parametrize("name", ["s1/subagents/agent-aside_question-1", "a0/subagents/agent-x"])
def test_a_side_question_that_replays_its_parent_loses_to_it(home, name):
    replay = reply(1, 60, fresh=50_000, requestId="req_new", isSidechain=True, agentId="aside")
    transcript(home, [replay, reply(2, 61, isSidechain=True, agentId="aside")], name)
    home.index()
    transcript(home, [reply(1)])
    assert totals(home) == (2, 200, 20)


def test_nested_subagents_are_found_and_named(home):
    name = "s1/subagents/workflows/run-1/agent-a7"
    transcript(home, [reply(1, isSidechain=True, agentId="a7")], name)
    home.write(f".claude/projects/-srv-shop/{name}.meta.json", '{"agentType": "Explore"}')
    assert totals(home) == (1, 100, 10)
    assert home.sql("SELECT subagent, role FROM threads JOIN turns ON thread = threads.id") == [
        ("a7", "Explore")
    ]


def test_echoes_of_a_subagents_usage_are_not_requests(home):
    inner = reply(1, isSidechain=True, agentId="a7")
    transcript(home, [inner], "s1/subagents/agent-a7")
    echo = user(3, toolUseResult={"usage": inner["message"]["usage"], "agentId": "a7"})
    transcript(home, [line("progress", 2, data={"message": reply(9)}), echo])
    assert totals(home) == (1, 100, 10)


def test_nulls_inside_a_line_drop_nothing(home):
    step = {"type": "message", "model": None, "input_tokens": 100, "output_tokens": 10}
    call = {"type": "tool_use", "id": "t", "name": "Agent", "input": {"model": None}}
    usage = {"iterations": [step], "speed": None, "cache_creation": None}
    transcript(home, [reply(1, usage=usage, message={"content": [call]})])
    assert totals(home) == (1, 100, 10)
    assert home.index().problems == {}


def test_a_relays_constant_id_keeps_requests_apart_and_copies_together(home):
    def relayed(second, session):
        return reply(1, second, requestId=None, message={"id": "relay"}, session=session)

    transcript(home, [relayed(1, "s1"), relayed(2, "s1")])
    transcript(home, [relayed(1, "s2"), relayed(2, "s2")], "s2")
    transcript(home, [relayed(500, "s3")], "s3")
    transcript(home, [reply(n, message={"id": "relay"}, session="s4") for n in (7, 8)], "s4")
    assert totals(home) == (4, 400, 40)


def test_a_relay_may_repeat_an_id_that_looks_like_the_providers(home):
    transcript(home, [reply(n, message={"id": "msg_" + "a" * 24}) for n in (1, 2, 2, 3)])
    assert totals(home) == (3, 300, 30)


def test_cache_writes_given_only_by_lifetime_count(home):
    split = {"ephemeral_5m_input_tokens": 30, "ephemeral_1h_input_tokens": 4}
    transcript(home, [reply(1, usage={"cache_creation": split})])
    assert home.spend().cache_write == 34


def test_a_forks_copy_stays_with_the_conversation_that_paid(home):
    transcript(home, [reply(1, session="fork", requestSessionId="s1")], "fork")
    home.index()
    transcript(home, [reply(1)])
    home.index()
    assert home.sql("SELECT name FROM turns JOIN sessions ON session = sessions.id") == [("s1",)]


@pytest.mark.parametrize(("category", "requests"), [("cyber", 0), (None, 0), ("bio", 1)])
def test_a_refusal_before_any_output_is_billed_by_its_category(home, category, requests):
    refusal = {"stop_reason": "refusal", "stop_details": {"category": category}, "content": []}
    transcript(home, [reply(1, output=0, message=refusal)])
    assert totals(home) == (requests, 100 * requests, 0)


@pytest.mark.parametrize(("declined_output", "cost"), [(0, 0.55), (1000, 0.55 + 1.05)])
def test_a_fallback_is_priced_by_the_models_that_ran(home, declined_output, cost):
    counts = {"input_tokens": 100_000, "output_tokens": 2000}
    steps = [
        {"type": "message", "model": "claude-fable-5", **counts, "output_tokens": declined_output},
        {"type": "fallback_message", "model": "claude-opus-4-8", **counts},
    ]
    transcript(home, [reply(1, model="claude-fable-5", usage={**counts, "iterations": steps})])
    assert home.spend().cost == round(cost * 10**6) * 10**6


def test_a_server_side_compaction_is_outside_the_top_level_counts(home):
    steps = [
        {"type": "compaction", "input_tokens": 9000, "output_tokens": 500},
        {"type": "message"},
    ]
    transcript(home, [reply(1, usage={"iterations": steps})])
    assert totals(home) == (2, 9100, 510)


def test_both_default_folders_are_read_unless_one_is_named(home, monkeypatch):
    for n, folder in enumerate((".claude", ".config/claude", "a", "b"), 1):
        home.write(f"{folder}/projects/p/s{n}.jsonl", [reply(n, fresh=10**n)])
    assert totals(home)[1] == 110
    monkeypatch.setenv("SCRIMP_HOME", str(home.path / "other"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", f"{home.path}/a,{home.path}/b")
    assert totals(home)[1] == 11_000


def test_the_project_is_the_first_folder_and_billing_follows_the_login(home):
    route = {"type": "api-request-route", "provider": "firstParty", "credential": "login"}
    transcript(home, [route, user(0), reply(1) | {"cwd": "/srv/shop/api"}])
    home.index()
    assert home.sql("SELECT project FROM sessions") == [("/srv/shop",)]
    assert home.sql("SELECT billing FROM turns JOIN payers ON payer = payers.id") == [
        ("subscription",)
    ]


@pytest.mark.parametrize("size", [10, 50_000])
def test_sizes_and_names_are_kept_and_text_is_not(home, size):
    command = "cd api && TOKEN=hunter2 git diff --stat"
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": command}}
    result = {"tool_use_id": "t1", "type": "tool_result", "content": "x" * size}
    answered = user(2, [result], toolUseResult={"stdout": "x" * size})
    transcript(home, [user(0, "private words"), reply(1, message={"content": [call]}), answered])
    transcript(home, [reply(3)], append=True)

    first, second = entries(home)
    assert [(e[0], e[2], e[3]) for e in first] == [("user", "", ""), ("call", "Bash", "git diff")]
    assert second[0] == ["result", size + 2, "Bash", "git diff"]
    stored = b"".join(path.read_bytes() for path in home.path.glob(".local/share/scrimp/ledger*"))
    assert b"git diff" in stored
    assert b"hunter2" not in stored
    assert b"private words" not in stored


def test_a_clouds_reply_has_no_request_id_and_its_later_copies_count_once(home):
    def bedrock(second, **more):
        return reply(1, second, requestId=None, message={"id": f"msg_bdrk_{'a' * 24}"}, **more)

    transcript(home, [bedrock(1, output=2), bedrock(2), bedrock(3, fresh=7)])
    transcript(home, [bedrock(2, session="s2")], "s2")
    transcript(home, [bedrock(50, isSidechain=True, agentId="aside")], "s1/subagents/agent-aside")
    assert totals(home) == (2, 107, 20)


def test_absurd_counts_are_unpriced_and_leave_the_rest_of_the_bill_readable(home):
    searches = {"server_tool_use": {"web_search_requests": 10**8}}
    total = cost_state(1, 1)
    total["modelUsage"][MODEL]["webSearchRequests"] = 10**10
    transcript(home, [reply(0), *(reply(n, usage=searches) for n in range(1, 13)), total])
    spend = home.spend()
    assert (spend.requests, spend.cost) == (13, 450 * 10**6)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_text_stops_nothing(home):
    transcript(home, [reply(1) | {"sessionId": None}], "caf\udce9")
    transcript(home, [reply(2)])
    assert (totals(home), home.index().problems) == ((2, 200, 20), {})
