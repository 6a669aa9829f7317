"""`scrimp hook`, given events as the agents send them."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from scrimp.core.tokens import estimate
from scrimp.system.folders import data_folder
from support.claude_logs import START, line, reply, transcript

HEAVY = {"aiohttp", "rich", "genai_prices", "mcp", "click"}
LARGE = "".join(f"def step_{n}(order):\n    return order.total * {n}\n" for n in range(900))
TESTS = "\n".join(
    [
        "=" * 20 + " test session starts " + "=" * 20,
        "collected 50 items\n",
        *(f"test_a.py::test_{n} PASSED [{2 * n + 2:3}%]" for n in range(50)),
        "\n" + "=" * 20 + " 50 passed in 0.10s " + "=" * 20,
    ]
)


def hook(home, name, *words, env=None, **fields):
    event = {"hook_event_name": name, "session_id": "s1", "cwd": str(home.path), **fields}
    done = home.scrimp("hook", "claude-code", *words, input=json.dumps(event), env=env)
    assert done.stderr == ""
    assert not any(word in done.stdout for word in ('"allow"', '"approve"', "updatedInput"))
    return json.loads(done.stdout or "{}")


def conversation(home, minutes_ago=0, cached=100_000, more=()):
    second = time.time() - START / 1000 - minutes_ago * 60
    usage = {"cache_creation_input_tokens": cached}
    return {"transcript_path": str(transcript(home, [reply(1, second, usage=usage), *more]))}


def read(home, name="steps.py", content=LARGE, **given):
    path = home.write(name, content)
    return {"tool_name": "Read", "tool_input": {"file_path": str(path), **given}}


def shell(command="pytest", text=TESTS, **more):
    response = {"stdout": text, "stderr": "", "interrupted": False, **more}
    return {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": response}


def faults():
    path = data_folder() / "faults.jsonl"
    return path.read_text() if path.exists() else ""


@pytest.mark.parametrize("given", ["", "\0{", "[]", '{"hook_event_name": []}', "[" * 5000])
def test_garbage_lets_the_agent_go_on(home, given):
    done = home.scrimp("hook", "claude-code", input=given)
    assert (done.stdout, done.stderr) == ("", "")
    assert "reading a hook's event" in faults()


@pytest.mark.parametrize("name", ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "New"])
def test_odd_fields_and_no_ledger_let_it_go_on(home, name):
    odd = dict.fromkeys(("tool_name", "tool_input", "tool_response", "transcript_path"), 7)
    assert hook(home, name, env={"SCRIMP_PROFILE": "lean"}, **odd) == {}
    assert faults() == ""


def test_a_wrong_command_line_or_broken_settings_never_refuse(home):
    assert home.scrimp("hook", "nobody", "--what", input="{}").stdout == ""
    home.configure("profile = ")
    assert hook(home, "PreToolUse", **read(home)) == {}
    assert "not valid TOML" in faults()


def test_a_locked_ledger_lets_it_go_on(home):
    home.index()
    with closing(sqlite3.connect(data_folder() / "ledger.db")) as db:
        db.execute("BEGIN IMMEDIATE")
        assert hook(home, "Stop", **conversation(home)) == {}
        said = hook(home, "PreToolUse", **read(home), **conversation(home))["systemMessage"]
    assert "steps.py is about" in said
    assert "$" not in said
    assert "locked" in faults()


def test_hooks_load_nothing_heavy_and_little_when_idle(home):
    def loaded(name, **fields):
        given = json.dumps({"hook_event_name": name, "session_id": "s1", **fields})
        env = {"PYTHONPROFILEIMPORTTIME": "1"}
        lines = home.scrimp("hook", "claude-code", input=given, env=env).stderr.splitlines()
        return {each.rpartition("|")[2].strip() for each in lines}

    for name in ("Stop", "UserPromptSubmit", "PreToolUse"):
        assert not HEAVY & loaded(name, **conversation(home), **read(home))
    for name in ("PreToolUse", "PostToolUse"):
        assert not {"msgspec", "sqlite3", *HEAVY} & loaded(name, **shell())


def test_a_large_read_is_priced_over_the_rest_of_the_conversation(home):
    answer = hook(home, "PreToolUse", **read(home), **conversation(home))
    said = answer["systemMessage"]
    tokens = float(said.split("about ")[1].split("K")[0]) * 1000
    dollars = float(said.split("$")[1].split()[0])
    assert dollars == pytest.approx(tokens * (3.75 + 20 * 0.30) / 1e6, rel=0.01)
    assert "scrimp skeleton" in said
    assert list(answer["hookSpecificOutput"]) == ["hookEventName", "additionalContext"]


@pytest.mark.parametrize(
    "case",
    [
        {"limit": 50},
        {"offset": 1700},
        {"content": LARGE[:16_000]},
        {"content": "\0" + LARGE},
        {"content": "x\n" * 2000 + LARGE},
        {"content": LARGE * 10},
    ],
    ids=["a range", "the end", "small", "an image", "past the lines read", "refused anyway"],
)
def test_a_cheap_read_passes(home, case):
    home.configure("read_block = true")
    assert (hook(home, "PreToolUse", **read(home, **case)), faults()) == ({}, "")


def test_an_expired_cache_is_priced(home):
    said = hook(home, "UserPromptSubmit", prompt="hi", **conversation(home, 35))["systemMessage"]
    for part in ("expired 30m ago", "100K tokens", "$0.375", "/clear"):
        assert part in said


@pytest.mark.parametrize(
    "case",
    [(2, 100_000), (35, 9000), (35, 100_000, [line("system", 0, subtype="compact_boundary")])],
    ids=["warm", "small", "compacted since"],
)
def test_other_prompts_get_no_warning(home, case):
    answer = hook(home, "UserPromptSubmit", prompt="hi", **conversation(home, *case))
    assert (answer, faults()) == ({}, "")


def test_output_is_shortened_only_under_lean_and_only_once(home):
    assert hook(home, "PostToolUse", **shell()) == {}
    home.configure('profile = "lean"')
    short = hook(home, "PostToolUse", **shell())["hookSpecificOutput"]["updatedToolOutput"]
    assert short.keys() == shell()["tool_response"].keys()
    assert len(short["stdout"]) < len(TESTS) / 3
    assert hook(home, "PostToolUse", **shell(text=short["stdout"])) == {}
    assert hook(home, "PostToolUse", env={"SCRIMP_TOOL_COMPRESSION": "false"}, **shell()) == {}


def test_savings_count_only_what_a_hook_left_out(home):
    home.configure('profile = "lean"')
    short = hook(home, "PostToolUse", **shell())["hookSpecificOutput"]["updatedToolOutput"]
    found = json.loads(home.scrimp("savings", "--json").stdout)["commands"]
    assert found["tokens"] == estimate(len(TESTS.encode()) - len(short["stdout"].encode()), "")


def test_files_receipts_and_saved_output_stay_whole(home):
    home.configure('profile = "lean"')
    blocks = [{"type": "text", "text": TESTS}]
    for case in (
        shell("cat out.txt"),
        shell("scrimp receipts abcd1234"),
        shell(persistedOutputPath="/saved"),
        {"tool_name": "mcp__disk__read_file", "tool_response": blocks},
        {"tool_name": "mcp__plugin_scrimp_scrimp__receipt", "tool_response": blocks},
    ):
        assert (hook(home, "PostToolUse", **case), faults()) == ({}, "")


def test_mcp_output_keeps_its_other_blocks_and_its_receipt_is_redacted(home):
    home.configure("profile = 'lean'\nredact = ['test_17']")
    blocks = [{"type": "image", "data": "x" * 300}, {"type": "text", "text": TESTS}]
    answer = hook(home, "PostToolUse", tool_name="mcp__ci__run", tool_response=blocks)
    image, text = answer["hookSpecificOutput"]["updatedToolOutput"]
    (receipt,) = data_folder().glob("receipts/*.txt")
    assert image == blocks[0]
    assert f"`scrimp receipts {receipt.stem}` prints all of it" in text["text"]
    assert ["test_16" in receipt.read_text(), "test_17" in receipt.read_text()] == [True, False]


def test_one_source_acts_and_a_repeated_event_is_still_judged(home):
    home.configure("read_block = true")
    sources = ("plugin", "user", "project", "plugin")
    answers = [hook(home, "PreToolUse", "--from", source, **read(home)) for source in sources]
    assert list(map(bool, answers)) == [True, False, False, True]
