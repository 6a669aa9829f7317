import hashlib
import json
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.anthropic_api import call
from support.clients import configure_gemini, gemini
from support.gemini_api import GeminiApi
from support.splitting import read_in_runs

HEADER = {"sessionId": "root", "kind": "main"}
CHAT = ".gemini/tmp/app/chats/session-1.jsonl"
HASH = hashlib.sha256(b"/srv/app").hexdigest()
ANSWER = [{"functionResponse": {"id": "c1", "name": "read_file", "response": {"output": "text"}}}]
READ = {"id": "c1", "name": "read_file", "args": {"file_path": "a.py"}, "result": ANSWER}


def message(n, kind, content, **fields):
    at = f"2026-10-01T10:00:{n:02}.000Z"
    return {"id": str(uuid.UUID(int=n)), "timestamp": at, "type": kind, "content": content} | fields


def user(n, content="Go on."):
    return message(n, "user", content)


def reply(n, **fields):
    """Its output is 2**n, so that a sum shows which replies were counted."""
    billed = {"model": "gemini-2.5-pro", "tokens": {"input": 100, "cached": 60, "output": 2**n}}
    return message(n, "gemini", "Done.", **billed | fields)


def assert_billed(home, *numbers):
    assert not home.index().problems
    n, output = len(numbers), sum(2**number for number in numbers)
    assert list(home.counts().values()) == [n, 40 * n, 0, 60 * n, output]


def content_of(records):
    return "".join(json.dumps(record) + "\n" for record in (HEADER, *records)).encode()


def read(*records, cuts=()):
    return read_in_runs("gemini", CHAT, content_of(records), cuts)


def entries(*records):
    return [[(e.kind, e.name, e.detail) for e in turn.entries] for turn in read(*records)[0]]


def threads(home):
    return home.sql(
        "SELECT DISTINCT name, subagent, project FROM turns JOIN threads ON threads.id = thread"
        " JOIN sessions ON sessions.id = turns.session ORDER BY 1, 2"
    )


def test_edits_to_history_leave_the_bill_alone(home):
    edits = [
        {"$rewindTo": reply(2)["id"]},
        {"$patch": {"updates": [{"id": reply(1)["id"], "content": []}], "removeIds": ["x"]}},
        {"$set": {"messages": [reply(1), reply(3)], "summary": "A chat."}},
        {"$set": {"messages": []}},
    ]
    home.write(CHAT, [HEADER, reply(1), reply(2), *edits, reply(4)])
    assert_billed(home, 1, 2, 3, 4)


def test_an_empty_reply_names_no_model_and_has_the_one_before_it():
    turns, _, _ = read(reply(1), user(2, ANSWER), reply(3, model=None))
    assert [turn.model for turn in turns] == ["gemini-2.5-pro"] * 2


def test_tokens_may_arrive_after_later_messages(home):
    home.write(CHAT, [HEADER, reply(1, tokens=None), user(2), reply(3, tokens={"output": 1})])
    home.index()
    home.write(CHAT, [reply(3), reply(1), reply(3, tokens=None)], append=True)
    assert_billed(home, 1, 3)


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ({"input": 100, "cached": 60, "total": 117}, (42, 60, 15)),
        ({"input": 100, "cached": 60, "total": None}, (42, 60, 15)),
        ({"input": 100, "cached": 60, "total": 177}, (102, 60, 15)),
        ({"input": 40, "cached": 60}, (42, 60, 15)),
    ],
)
def test_the_cache_is_inside_the_input_unless_the_sums_say_otherwise(tokens, expected):
    [turn], _, _ = read(reply(1, tokens={"output": 10, "thoughts": 5, "tool": 2, **tokens}))
    assert (turn.usage.input, turn.usage.cache_read, turn.usage.output) == expected


def test_both_migrations_leave_copies_that_count_once(home):
    document = json.dumps({**HEADER, "messages": [user(0), reply(1)]}, indent=2)
    home.write(f".gemini/tmp/{HASH}/chats/session-1.json", document)
    assert_billed(home, 1)
    home.write(CHAT.removesuffix("l"), document)
    home.write(CHAT, [HEADER, user(0), reply(1), reply(2)])
    home.write(".gemini/tmp/app/.project_root", "/srv/app\n")
    assert_billed(home, 1, 2)
    assert threads(home) == [("root", "", "/srv/app")]


@pytest.mark.parametrize(
    ("folder", "project"), [("app", "/srv/app"), (HASH, "/srv/app"), ("x", "")]
)
def test_the_registry_names_a_project(home, folder, project):
    home.write(".gemini/projects.json", json.dumps({"projects": {"/srv/app": "app"}}))
    home.write(CHAT.replace("app", folder), [HEADER, reply(1)])
    home.index()
    assert threads(home) == [("root", "", project)]


def test_logs_of_the_macos_sandbox_are_found(home):
    home.write(f".cache/{CHAT}", [HEADER, reply(1)])
    assert_billed(home, 1)


def test_subagents_belong_to_their_parents_conversation(home):
    home.write(CHAT, [HEADER, reply(1)])
    header = {"sessionId": "scout", "kind": "subagent"}
    home.write(".gemini/tmp/app/chats/root/scout.jsonl", [header, reply(2)])
    assert_billed(home, 1, 2)
    assert threads(home) == [("root", "", ""), ("root", "scout", "")]


@pytest.mark.parametrize("name", ["m1", 1, None])
def test_short_ids_are_only_unique_in_their_chat(home, name):
    for session in "12":
        home.write(CHAT.replace("1", session), [{"sessionId": session}, *[reply(1, id=name)] * 2])
    assert_billed(home, 1, 1)


def test_a_bad_message_does_not_hide_the_rest_of_a_document(home):
    messages = [reply(1), reply(2, tokens={"input": "many"}), reply(3, timestamp="soon"), reply(4)]
    path = home.write(CHAT.removesuffix("l"), json.dumps({**HEADER, "messages": messages}))
    assert list(home.index().problems) == [str(path)]
    assert home.counts()["output_tokens"] == 2 + 16


def test_other_files_are_not_chats_even_below_a_folder_of_that_name(home, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(home.path / "chats"))
    home.write("chats/.gemini/tmp/app/logs.json", "[]")
    home.write(f"chats/{CHAT}", [HEADER, reply(1)])
    assert_billed(home, 1)


def test_odd_shapes_beside_the_usage_are_not_bad_lines():
    odd = [{"$new": 1}, {"$set": 1}, {"type": "info", "model": {}}, user(1, {"text": 7})]
    turns, _, bad_lines = read(*odd, reply(2, toolCalls=3, thoughts="hm", model=None))
    assert ([turn.model for turn in turns], bad_lines) == ([""], 0)


@pytest.mark.parametrize("echo", [[], [user(3, ANSWER)]], ids=["older", "newer"])
def test_a_result_enters_the_next_request_once(echo):
    first = reply(2, thoughts=[{"subject": "Plan"}])
    called = first | {"toolCalls": [READ]}
    checkpoint = {"$set": {"messages": [user(1), called, *echo]}}
    assert entries(user(1), first, called, *echo, checkpoint, reply(4)) == [
        [("user", "", ""), ("thinking", "", ""), ("reply", "", ""), ("call", "read_file", "a.py")],
        [("result", "read_file", "a.py"), ("reply", "", "")],
    ]


def test_mcp_tools_are_named_by_server():
    titled = {"name": "mcp_my_docs_find", "displayName": "find (my_docs MCP Server)"}
    [[_, *made]] = entries(reply(1, toolCalls=[titled, {"name": "mcp_git_list_tags"}]))
    assert [name for _, name, _ in made] == ["mcp__my_docs__find", "mcp__git__list_tags"]


STEPS = [
    lambda n: [user(n)],
    lambda n: [reply(n)],
    lambda n: [reply(n, tokens=None)],
    lambda n: [reply(n, tokens=None), reply(n), reply(n, toolCalls=[READ])],
    lambda n: [user(n, ANSWER)],
    lambda n: [user(n, "<state_snapshot>In short.</state_snapshot>")],
    lambda n: [{"$set": {"messages": [reply(n)]}}, {"$rewindTo": reply(n)["id"]}],
    lambda n: ["not a record"],
]


@given(st.lists(st.sampled_from(STEPS), max_size=12), st.data())
def test_reading_in_several_runs_equals_reading_at_once(steps, data):
    records = [record for n, step in enumerate(steps) for record in step(n)]
    content = content_of(records)
    line_ends = [n + 1 for n, byte in enumerate(content) if byte == 10]
    cuts = data.draw(st.lists(st.sampled_from(line_ends) | st.integers(0, len(content))))
    assert read(*records, cuts=cuts) == read(*records)


def kinds_and_names(home):
    rows = home.sql("SELECT entries FROM turns")
    return {(kind, name) for (text,) in rows for kind, _, name, _ in json.loads(text)}


def test_the_logs_of_real_gemini_equal_what_was_served(home):
    configure_gemini(home)
    home.write("project/a.txt", "Some text.\n")
    task = call("read_file", file_path="a.txt") + call("complete_task", result={"response": "Ok."})
    script = call("run_shell_command", command="git status")
    script += call("invoke_agent", agent_name="generalist", prompt=task)
    with GeminiApi() as api:
        session = gemini(home, api.url, script, "-m", "gemini-2.5-pro")
        assert home.counts() == api.served
        gemini(home, api.url, "Go on.", "-m", "gemini-2.5-pro", "-r", "latest")
    assert home.counts() == api.served
    assert not home.index().problems
    project = str(home.path / "project")
    found = [(name, bool(subagent), folder) for name, subagent, folder in threads(home)]
    assert found == [(session, False, project), (session, True, project)]
    tools = ("run_shell_command", "invoke_agent", "read_file")
    assert kinds_and_names(home) >= {("result", tool) for tool in tools}


class Summariser(GeminiApi):
    def parts(self, body):
        if "<state_snapshot>" in json.dumps(body["contents"][-1]):
            return [{"text": "<state_snapshot>In short.</state_snapshot>"}]
        return super().parts(body)


def test_real_gemini_logs_a_compaction_but_not_its_cost_or_that_of_routing(home):
    configure_gemini(home, model={"compressionThreshold": 0.005})
    with Summariser() as api:
        gemini(home, api.url, "word " * 5000)
        gemini(home, api.url, call("list_directory", dir_path="."), "-r", "latest")
    streamed = sum("streamGenerateContent" in received.path for received in api.received)
    assert home.counts()["requests"] == streamed < api.served["requests"]
    assert kinds_and_names(home) >= {("reset", ""), ("summary", "")}
