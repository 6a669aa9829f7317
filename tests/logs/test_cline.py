"""Cline, and Roo Code, which keeps tasks as Cline did."""

import json
import sys

import pytest

from support.logged import START, columns, counts, entries, iso, threads

TASK = ".cline/data/tasks/17"
ROO = ".config/Code/User/globalStorage/rooveterinaryinc.roo-cline/tasks"
SESSION = ".cline/data/sessions/s1"


def said(n, say="api_req_started", provider="anthropic", **fields):
    text = {"tokensIn": 100, "tokensOut": n, "cacheWrites": 5, "cacheReads": 70} | fields
    model = {"providerId": provider, "modelId": "gpt-5"} if provider else None
    return {"ts": START + n * 1000, "say": say, "text": json.dumps(text), "modelInfo": model}


def save(home, folder, name, content):
    home.write(f"{folder}/{name}.json", json.dumps(content))


def test_the_provider_says_whether_input_holds_the_cache(home):
    save(home, TASK, "ui_messages", [said(1), said(2, provider="openai")])
    assert counts(home) == [(100, 5, 70, 1), (25, 5, 70, 2)]


def test_a_task_rewritten_and_restored_counts_each_request_once(home):
    for messages in (
        [said(1), said(2) | {"text": "{}"}],
        [said(1), said(2)],
        [said(1), said(3, "deleted_api_reqs"), said(4, "subagent_usage")],
    ):
        save(home, TASK, "ui_messages", messages)
        home.index()
    assert columns(home, "output") == [(1,), (2,), (4,)]


def test_an_older_task_finds_its_model_and_project_beside_it(home):
    uses = [{"ts": START + at, "model_id": name} for at, name in ((1100, "a"), (1900, "b"))]
    save(home, TASK, "task_metadata", {"model_usage": uses})
    save(home, TASK, "api_conversation_history", ["# Current Working Directory (/srv/é) Files"])
    save(home, TASK, "ui_messages", [said(1, provider=None), said(2, provider=None)])
    assert columns(home, "models.name, project") == [("a", "/srv/é"), ("b", "/srv/é")]


@pytest.mark.parametrize("named", ["Primary: app", "/srv\nPrivate (text"])
def test_only_a_path_is_taken_for_a_tasks_project(home, named):
    history = [f"# Current Working Directory ({text}) Files" for text in (named, r"c:\new (2)")]
    save(home, TASK, "api_conversation_history", history)
    save(home, TASK, "ui_messages", [said(1)])
    assert columns(home, "project") == [(r"c:\new (2)",)]


def test_a_bad_message_is_named_and_the_rest_are_read(home):
    save(home, TASK, "ui_messages", [said(1), said(2, tokensIn=-1), said(4)])
    assert "tokensIn" in "".join(home.index().problems.values())
    assert home.counts()["output_tokens"] == 5


@pytest.mark.parametrize(
    ("platform", "editor"),
    [
        ("linux", ".config/VSCodium"),
        ("linux", ".vscode-server/data"),
        ("darwin", "Library/Application Support/Cursor"),
        ("win32", "AppData/Roaming/Code - Insiders"),
    ],
)
def test_editors_on_each_platform(home, monkeypatch, platform, editor):
    home.index()  # Imports must not see another platform.
    folder = f"{editor}/User/globalStorage/saoudrizwan.claude-dev/tasks/17"
    save(home, folder, "ui_messages", [said(1)])
    save(home, f"{folder}/checkpoints", "ui_messages", [said(2)])
    monkeypatch.setattr("scrimp.logs.places.sys", type(sys)("sys"))
    monkeypatch.setattr("scrimp.logs.places.sys.platform", platform, raising=False)
    assert columns(home, "output") == [(1,)]


def reply(n, *content):
    metrics = {"inputTokens": 100, "outputTokens": n, "cacheReadTokens": 70, "cacheWriteTokens": 5}
    named = {"id": f"msg_{n}", "ts": START + n * 1000, "modelInfo": {"id": "gpt-5"}}
    return named | {"role": "assistant", "content": content, "metrics": metrics}


def test_sessions_with_subagents_forks_and_a_moved_task(home):
    call = {"type": "tool_use", "id": "c", "name": "read_files", "input": {}}
    moved = reply(50) | {"ts": None}
    save(home, ".cline/data/sessions/s2", "s2", {"cwd": "/srv/app", "started_at": iso(3)})
    save(home, ".cline/data/sessions/s2", "s2.messages", {"messages": [reply(1), reply(4)]})
    save(home, SESSION, "s1", {"cwd": "/srv/app", "started_at": iso(0)})
    save(home, SESSION, "s1.messages", {"messages": [moved, reply(1, call)]})
    save(home, SESSION, "agent_x.messages", {"messages": [reply(2)]})
    assert counts(home) == [(25, 5, 70, n) for n in (1, 2, 4)]
    assert [row[:3:2] for row in threads(home)] == [("s1", ""), ("s1", "agent_x"), ("s2", "")]
    assert entries(home)[0] == [("call", "read_files", "")]


def test_what_was_imported_from_another_agent_is_not_paid_for_again(home):
    origin = {"importedFrom": {"tool": "claude-code", "importedAt": iso(2)}}
    save(home, SESSION, "s1", {"started_at": iso(0), "metadata": origin})
    save(home, SESSION, "s1.messages", {"messages": [reply(1), reply(3)]})
    assert columns(home, "output") == [(3,)]


def test_a_bad_message_or_manifest_costs_a_session_nothing_else(home):
    save(home, SESSION, "s1", {"started_at": "soon"})
    save(home, SESSION, "s1.messages", {"messages": [reply(1), reply(-1), reply(4)]})
    assert "outputTokens" in "".join(home.index().problems.values())
    assert home.counts()["output_tokens"] == 5


def test_roo_names_the_model_in_its_prompts(home):
    history = [
        {"content": f"<name>Code</name>\n<model>{model}</model>", "ts": START + n * 1000 + 80}
        for n, model in ((1, "a"), (2, "b"))
    ]
    save(home, f"{ROO}/t2", "api_conversation_history", history)
    save(home, f"{ROO}/t2", "history_item", {"rootTaskId": "t1", "workspace": "/w", "mode": "ask"})
    older = said(1, provider=None, tokensIn=3)
    save(home, f"{ROO}/t2", "ui_messages", [older, said(2, provider=None)])
    assert columns(home, "agent, models.name, input") == [("roo", "a", 3), ("roo", "b", 25)]
    assert set(threads(home)) == {("t1", "/w", "t2", "ask")}
