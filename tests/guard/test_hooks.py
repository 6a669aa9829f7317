"""The rules as a hook applies them, and `scrimp guard`."""

import json
import sys
import time

import pytest

from scrimp.core.turn import Findings, Payer, Quota
from scrimp.guard.hooks import judge
from scrimp.ledger.database import ledger_path, open_ledger, transaction
from scrimp.ledger.writer import record
from support import claude_logs
from support.turns import store, turn

KEY = "ghp_" + "aB3dE5fG7h" * 3 + "123456"


def prompt(text="go on", session="one", cwd="/srv/shop"):
    fields = {"session_id": session, "cwd": cwd, "prompt": text}
    return judge({"hook_event_name": "UserPromptSubmit", **fields})


def tool(name="Bash", session="one", **arguments):
    fields = {"session_id": session, "tool_name": name, "tool_input": arguments}
    return judge({"hook_event_name": "PreToolUse", **fields})


def spend_now(**fields):
    store(turn(round(time.time() * 1000), **fields))


@pytest.mark.parametrize(
    ("rule", "elsewhere"),
    [("conversation", False), ("day", True), ("month", True), ("project", False)],
)
def test_a_budget_warns_until_told_to_block(home, rule, elsewhere):
    home.configure(f"[guard]\n{rule}_usd = 0.5")
    store(turn("2020-01-01T00:00Z", 10**6, session="long ago"))
    spend_now()
    assert prompt() is None
    spend_now()
    warning = prompt()
    assert not warning.block and "$0.60, and its budget is $0.50" in warning.message
    assert tool(command="ls") is None  # It was said at the prompt.
    home.configure(f'[guard]\n{rule}_usd = 0.5\nblock = ["{rule}"]')
    assert prompt().stops and tool(command="ls").stops
    assert bool(prompt(session="two", cwd="/srv/blog")) == elsewhere
    assert not prompt("/compact keep the plan").block


def test_spend_is_read_from_the_log_and_an_override_lasts_one_prompt(home):
    home.configure('[guard]\nconversation_usd = 0.1\nblock = ["conversation"]')
    log = claude_logs.transcript(home, [claude_logs.reply(1, fresh=100_000)])
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s1", "transcript_path": str(log)}
    timed = {"PYTHONPROFILEIMPORTTIME": "1"}
    done = home.scrimp("hook", "claude-code", input=json.dumps(event), env=timed)
    assert json.loads(done.stdout)["decision"] == "block"
    assert "scrimp.guard.inquiry" in done.stderr and "genai_prices" not in done.stderr
    block = prompt(session="s1")
    home.scrimp(*block.message.split()[-3:])
    assert not prompt(session="s1").block
    assert tool(session="s1", command="ls") is None
    assert prompt(session="s1").block


def test_a_quota_counts_until_it_resets_and_a_rate_limit_never(home):
    home.configure("[guard]\nquota_pct = 90")
    now, payer = round(time.time() * 1000), Payer("subscription")
    quotas = [(1, 100, now + 60_000), (300, 99, now - 1), (10_080, 91, now + 60_000)]
    with open_ledger() as db, transaction(db):
        readings = [Quota("claude", payer, m, now - 5, used, end) for m, used, end in quotas]
        record(db, Findings(quotas=readings), None)
    assert prompt().message == "The 7d quota is 91% used; the limit is 90%."


def test_a_loop_is_the_same_call_running(home):
    assert [bool(tool(command="make")) for _ in range(6)] == [False] * 4 + [True, False]
    home.configure('[guard]\nloop_calls = 2\nblock = ["loop"]')
    assert tool(command="make").block and not tool(command="make").stops
    assert (tool(command="ls"), tool(command="make"), prompt(), tool(command="make")) == (None,) * 4
    assert (tool("wait"), tool("wait")) == (None, None)


def test_a_secret_is_named_by_its_kind_and_never_stored(home):
    warning = prompt(f"use {KEY}")
    assert not warning.block and KEY not in warning.message
    stored = [p.read_bytes() for p in ledger_path().parent.rglob("*") if p.is_file()]
    assert stored and not any(KEY.encode() in content for content in stored)
    home.configure('[guard]\nblock = ["secret"]')
    assert tool("Read", file_path=str(home.write(".env", f"T={KEY}"))).block
    assert tool("Read", file_path="~/.env").block
    assert tool("Read", file_path=str(home.write("a.txt", "plain"))) is None


@pytest.mark.parametrize(
    ("name", "lines", "blocked"),
    [
        ("Read", {"limit": 2}, False),
        ("Read", {"offset": 0, "limit": 3}, True),
        ("Read", {"offset": "3", "limit": "1"}, True),
        ("Read", {"offset": 4, "limit": 1}, False),
        ("Read", {"offset": 4}, True),
        ("Read", {"offset": 7, "limit": 1}, True),
        ("Read", {"offset": 9, "limit": 300_000}, False),
        ("Read", {"offset": 300_009}, True),
        ("Read", {"offset": -1, "limit": [1]}, True),
        ("read_file", {"end_line": 2}, False),
        ("read_file", {"start_line": 3, "end_line": 3}, True),
        ("read_file", {"start_line": 4, "end_line": 4}, False),
    ],
)
def test_a_read_is_judged_by_its_own_lines(home, name, lines, blocked):
    home.configure('[guard]\nblock = ["secret"]')
    row = "aB3dE5fG7h" * 6
    pem = ["-----BEGIN PRIVATE KEY-----", row, row, "-----END PRIVATE KEY-----"]
    text = "\n".join(["a", "b", f"T={KEY}", "c", *pem, *["plain text"] * 300_000, KEY])
    assert bool(tool(name, file_path=str(home.write("notes", text)), **lines)) == blocked


def test_a_prompt_is_judged_with_what_claude_code_attaches(home):
    for name in (".env", "my keys"):
        home.write(name, f"A=1\nT={KEY}\nB=2\n")
    attaching = "@.env", "See @~/.env.", '@"my keys"', "@.env#L1-2", "@.env#L2", "@.env#top"
    others = "me@.env", "@.env#L1", "@.env#L3-9", "@gone @. @~\0x", ".env"
    assert [text for text in attaching + others if prompt(text, cwd=str(home.path))] == [*attaching]
    codex = {"hook_event_name": "UserPromptSubmit", "turn_id": "1", "prompt": "@~/.env"}
    assert judge(codex) is None


def test_faults_let_the_agent_go_on(home):
    home.configure('[guard]\nday_usd = 0\nblock = ["day", "secret"]')
    ledger_path().mkdir(parents=True)
    assert prompt() is None and prompt(KEY).block
    assert judge({"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": 3}) is None
    home.configure("[guard")
    assert tool() is None
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": "one", "prompt": KEY})
    answer = json.loads(home.scrimp("hook", "claude-code", input=event).stdout)
    assert list(answer) == ["systemMessage"]
    assert "The guard is off" in answer["systemMessage"]


def test_a_call_with_nothing_to_look_into_loads_nothing_heavy(home):
    home.configure("[guard]\nloop_calls = 9")
    code = (
        "import sys; from scrimp.guard.hooks import judge; judge({'hook_event_name': 'PreToolUse'})"
        "; print({'msgspec', 'sqlite3', 're2', 'tomllib'} & set(sys.modules))"
    )
    assert [home.execute(sys.executable, "-c", code).stdout for _ in range(2)][1] == "set()\n"


def test_a_script_can_ask_by_exit_code(home):
    home.configure("[guard]\nday_usd = 0.5\nproject_usd = 0.2")
    spend_now()
    assert "day          $0.30 of $0.50" in home.scrimp("guard", "check").stdout
    over = home.scrimp("guard", "check", "-p", "shop", "--json", check=False)
    assert (over.returncode, json.loads(over.stdout)["exceeded"]) == (3, ["project"])
    assert home.scrimp("guard", "allow", "../x", check=False).returncode == 1


@pytest.mark.parametrize("table", ['block = ["day"]', "day_usd = nan", "daily = 1", "loop_calls=1"])
def test_a_limit_that_would_do_nothing_is_refused(home, table):
    home.configure(f"[guard]\n{table}")
    done = home.scrimp("guard", "check", check=False)
    assert (done.returncode, done.stderr.count("\n"), "guard" in done.stderr) == (1, 1, True)
