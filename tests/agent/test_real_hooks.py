"""The plugin and the hooks in the real clients, against loopback providers."""

import json
import os
import re
import sys

import pytest

from scrimp.system.folders import data_folder
from support.anthropic_api import AnthropicApi, call
from support.clients import CODEX_ENV, GEMINI_ENV, configure_codex, configure_gemini
from support.gemini_api import GeminiApi
from support.home import CLIENTS, ROOT, billed, need_client
from support.openai_api import OpenAiApi
from support.strict_api import results

PLUGIN = ("--plugin-dir", ROOT / "plugin")
ENV = {"ANTHROPIC_API_KEY": "sk-ant-made-up", "CLAUDE_CODE_MAX_RETRIES": "0", "SCRIMP_PORT": "0"}
LARGE = "".join(f"def step_{n}(order):\n    return order.total * {n}\n" for n in range(900))
PASSING = "import pytest\n@pytest.mark.parametrize('n', range(60))\ndef test_it(n): pass\n"
PYTEST = call("Bash", command=f"{sys.executable} -m pytest -v -p no:cacheprovider")


@pytest.fixture
def api():
    need_client("claude")
    with AnthropicApi() as api:
        yield api


def claude(home, api, prompt, *args, before=(), env=None):
    """Returns everything that it printed, the result last."""
    flags = "--permission-mode", "acceptEdits", "--output-format", "stream-json", "--verbose"
    argv = *before, "claude", "-p", prompt, *flags, *args, "--allowedTools", "Bash"
    env = ENV | {"ANTHROPIC_BASE_URL": api.url} | (env or {})
    done = home.execute(*argv, env=env, cwd=home.repository(), check=False)
    assert done.stdout, done.stderr
    assert "without the proxy" not in done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def last_request(api):
    return [each for each in api.received if each.path.endswith("messages?beta=true")][-1].json


def summaries():
    logs = data_folder().glob("summaries/*.log")
    return [json.loads(line) for log in logs for line in log.read_text().splitlines()]


def test_the_plugin_is_valid_and_installs_from_its_marketplace(home):
    need_client("claude")
    for folder in (ROOT, ROOT / "plugin"):
        assert "Validation passed" in home.execute("claude", "plugin", "validate", folder).stdout
    home.execute("claude", "plugin", "marketplace", "add", ROOT)
    home.execute("claude", "plugin", "install", "scrimp@scrimp")
    found = json.loads(home.scrimp("hooks", "show", "--json").stdout)["hooks"]
    assert [each["scope"] for each in found if each["installed"]] == ["plugin"]


def test_one_summary_a_turn_even_with_hooks_in_the_settings_too_and_budget_prints(home, api):
    home.scrimp("hooks", "install", "--agent", "claude-code", "--global")
    session = claude(home, api, call("Bash", command="echo hi"), *PLUGIN)[-1]["session_id"]
    (summary,) = summaries()
    assert (summary["session_id"], billed(summary["totals"])) == (session, api.served)
    assert summary["totals"]["cost_usd"] == home.report()["totals"]["cost_usd"] > 0
    assert summary["layers"]["shell"]["top"]["echo"]["calls"] == 1

    claude(home, api, "/scrimp:budget", *PLUGIN, "--resume", session)
    sent = json.dumps(last_request(api)["messages"])
    assert "System prompt" in sent
    assert f"claude {session[:8]}" in sent
    assert len(summaries()) == 2
    assert not (data_folder() / "faults.jsonl").exists()


@pytest.mark.parametrize("before", [(), ("scrimp", "run")], ids=["direct", "through the proxy"])
def test_the_provider_receives_output_that_was_shortened_once(home, api, before):
    home.configure('profile = "lean"')
    home.write("project/test_many.py", PASSING)
    claude(home, api, PYTEST, *PLUGIN, before=before)

    text = results(last_request(api))[0]["content"]
    assert "60 passed" in text
    assert "test_it[30]" not in text
    (receipt,) = json.loads(home.scrimp("receipts", "--json").stdout)["receipts"]
    assert receipt["origin"] == ("proxy" if before else "hook")
    assert text.count("scrimp receipts") == text.count(f"`scrimp receipts {receipt['id']}`") == 1
    assert "test_it[30]" in home.scrimp("receipts", receipt["id"]).stdout


def test_a_blocked_read_is_refused_with_its_reason_and_a_range_is_read(home, api):
    home.configure("read_block = true")
    path = str(home.write("project/steps.py", LARGE))
    script = call("Bash", command="true") + call("Read", file_path=path)
    claude(home, api, script + call("Read", file_path=path, limit=4), *PLUGIN)

    _, refused, ranged = results(last_request(api))
    assert refused["is_error"]
    for part in ("steps.py is about", "an estimated $", "scrimp skeleton"):
        assert part in refused["content"]
    assert "step_1(" in ranged["content"]


def test_a_users_deny_rule_still_denies_and_nothing_else_is_granted(home, api):
    """Other tools' hooks rewrote commands and allowed them, which bypassed deny rules."""
    home.configure('profile = "lean"')
    rules = {"deny": ["Bash(touch:*)", "Read(./steps.py)"], "ask": ["Bash(mkdir:*)"]}
    home.write(".claude/settings.json", json.dumps({"permissions": rules}))
    path = str(home.write("project/steps.py", LARGE))
    script = call("Bash", command="touch made") + call("Bash", command="mkdir made")
    claude(home, api, script + call("Read", file_path=path), *PLUGIN)

    assert [result.get("is_error") for result in results(last_request(api))] == [True] * 3
    assert not (home.path / "project/made").exists()
    assert "step_1(" not in json.dumps(last_request(api))


def test_a_budget_stops_the_run_and_then_the_next_prompt(home, api):
    home.configure('[guard]\nday_usd = 0.02\nblock = ["day"]')
    script = "".join(call("Bash", command=f"echo {n}") for n in range(12))
    printed = claude(home, api, script, *PLUGIN)
    served = api.served["requests"]
    assert 2 <= served <= 4
    assert "Today has cost" in json.dumps(printed)

    assert "Today has cost" in json.dumps(claude(home, api, "go on", *PLUGIN))
    assert api.served["requests"] == served


def test_an_mcp_tool_answers(home, api):
    tool = "mcp__plugin_scrimp_scrimp__spend"
    script = call("ToolSearch", query=f"select:{tool}") + call(tool)
    claude(home, api, script, *PLUGIN, "--allowedTools", tool)
    answer = results(last_request(api))[-1]
    assert not answer.get("is_error")
    assert "$" in json.dumps(answer) or "cost_usd" in json.dumps(answer)


def test_without_scrimp_the_plugin_says_once_how_to_get_it(home, api):
    env = {"PATH": os.pathsep.join([str(CLIENTS), os.defpath])}
    script = call("Bash", command="echo fine")
    printed = [json.dumps(claude(home, api, script, *PLUGIN, env=env)) for _ in range(2)]
    assert ["uv tool install ." in each for each in printed] == [True, False]
    assert results(last_request(api))[0]["content"] == "fine"


def test_codex_writes_the_summary_and_obeys_the_guard(home):
    home.configure('[guard]\nloop_calls = 2\nblock = ["loop"]')
    script = call("exec", input='text(await tools.exec_command({cmd: "echo x >> ran"}))') * 2
    with OpenAiApi() as api:
        configure_codex(home, api.url)
        home.scrimp("hooks", "install", "--agent", "codex", "--global")
        # These are our own hooks, and only Codex's interactive screen could trust them.
        argv = "codex", "exec", "--dangerously-bypass-hook-trust", script
        home.execute(*argv, env=CODEX_ENV, cwd=home.repository())
    assert (home.path / "project/ran").read_text() == "x\n"
    assert "Try something else" in api.received[-1].body.decode()
    assert [billed(each["totals"]) for each in summaries()] == [api.served]


def test_gemini_writes_the_summary_and_refuses_a_read(home):
    home.configure("read_block = true")
    configure_gemini(home)
    home.write("project/steps.py", LARGE)
    home.scrimp("hooks", "install", "--agent", "gemini", cwd=home.repository())
    with GeminiApi() as api:
        argv = (
            "gemini",
            "--yolo",
            "-m",
            "gemini-2.5-pro",
            "-p",
            call("read_file", file_path="steps.py"),
        )
        env = GEMINI_ENV | {"GOOGLE_GEMINI_BASE_URL": api.url}
        home.execute(*argv, env=env, cwd=home.repository())
    sent = api.received[-1].body.decode()
    assert "steps.py is about" in sent
    assert "step_1(" not in sent
    assert [billed(each["totals"]) for each in summaries()] == [api.served]


def test_gemini_goes_on_when_scrimp_has_been_removed(home):
    configure_gemini(home)
    home.scrimp("hooks", "install", "--agent", "gemini", cwd=home.repository())
    path = home.repository() / ".gemini/settings.json"
    path.write_text(re.sub(r'"[^"]* -m scrimp hook', '"no-longer-here hook', path.read_text()))
    assert "no-longer-here" in path.read_text()
    with GeminiApi() as api:
        env = GEMINI_ENV | {"GOOGLE_GEMINI_BASE_URL": api.url}
        home.execute("gemini", "-m", "gemini-2.5-pro", "-p", "hi", env=env, cwd=home.repository())
    assert api.received


@pytest.mark.parametrize("agent", ["claude-code", "gemini"])
def test_an_attached_secret_is_held_back_and_a_clean_range_of_its_file_is_read(home, agent):
    key, is_claude = "ghp_" + "aB3dE5fG7h" * 3 + "123456", agent == "claude-code"
    need_client("claude") if is_claude else configure_gemini(home)
    home.configure('[guard]\nblock = ["secret"]')
    home.scrimp("hooks", "install", "--agent", agent, "--global")
    path = str(home.write("project/notes.txt", f"T={key}\nharmless words\nT={key}\n"))
    read = call("read_file", file_path=path, start_line=2, end_line=2)
    if is_claude:
        read = call("Read", file_path=path, offset=2, limit=1)
    with AnthropicApi() if is_claude else GeminiApi() as api:
        env = ENV | GEMINI_ENV | {"ANTHROPIC_BASE_URL": api.url, "GOOGLE_GEMINI_BASE_URL": api.url}
        argv = ["claude"] if is_claude else ["gemini", "-m", "gemini-2.5-pro"]
        for prompt in ("Explain @notes.txt.", read):
            home.execute(*argv, "-p", prompt, env=env, cwd=home.repository(), check=False)
    sent = b"".join(each.body for each in api.received)
    assert (b"harmless words" in sent, key.encode() in sent) == (True, False)
