"""Real Claude Code, through `scrimp run`, against a loopback provider."""

import json
import shutil

import pytest

from support.anthropic_api import AnthropicApi, call
from support.counting_api import CountingApi
from support.home import billed, need_client
from support.strict_api import as_read, lifetimes, results
from support.tool_texts import failing_suite, is_shortened

ENV = {"ANTHROPIC_API_KEY": "sk-ant-made-up", "CLAUDE_CODE_MAX_RETRIES": "0", "SCRIMP_PORT": "0"}
FLAGS = ("--permission-mode", "acceptEdits", "--allowedTools", "Bash", "--output-format", "json")


@pytest.fixture
def api():
    need_client("claude")
    with AnthropicApi() as api:
        yield api


def claude(home, *args, **env):
    done = home.scrimp("run", "claude", *args, *FLAGS, env=ENV | env, cwd=home.repository())
    return json.loads(done.stdout)["session_id"], done.stderr


def test_a_whole_conversation_is_billed_exactly_live_and_from_logs(home, api):
    notes = home.write("project/notes.txt", "hello\n" * 20)
    script = (
        call("Bash", command="echo hi")
        + call("Read", file_path=str(notes))
        + call(
            "Agent",
            description="look",
            subagent_type="general-purpose",
            prompt=call("Bash", command="ls"),
        )
    )
    base = {"ANTHROPIC_BASE_URL": api.url}
    first, _ = claude(home, "-p", script, **base)
    claude(home, "--resume", first, "-p", "/compact", **base)
    fork, _ = claude(home, "--resume", first, "--fork-session", "-p", "carry on", **base)
    claude(home, "--resume", first, "-p", "and here", **base)
    claude(home, "--resume", fork, "-p", "/compact", **base)
    assert fork != first
    assert api.served["requests"] >= 10

    live = home.report("daily", env={"SCRIMP_SOURCES": "claude", "CLAUDE_CONFIG_DIR": "/nowhere"})
    assert billed(live["totals"]) == api.served
    both = home.report()["totals"]
    assert billed(both) == api.served
    assert home.sql("SELECT DISTINCT source FROM turns") == [("proxy",)]
    assert home.sql("SELECT count(*) FROM turns WHERE purpose = 'compaction'") == [(2,)]
    assert home.sql("SELECT DISTINCT project FROM sessions") == [(str(home.repository()),)]
    assert ("general-purpose",) in home.sql("SELECT role FROM threads")

    logs = home.report("daily", env={"SCRIMP_HOME": str(home.path / "second")})["totals"]
    assert (billed(logs), logs["cost_usd"]) == (api.served, both["cost_usd"])

    # Without the record of side calls, only the running totals account for the compactions.
    folders = list(home.path.glob(".claude/projects/*/*/subagents/model-calls"))
    assert folders
    for folder in folders:
        shutil.rmtree(folder)
    totals = home.report("daily", env={"SCRIMP_HOME": str(home.path / "third")})["totals"]
    assert (billed(totals), totals["cost_usd"]) == (api.served, both["cost_usd"])


def test_a_base_url_in_the_users_settings_becomes_the_upstream(home, api):
    content = json.dumps({"env": {"ANTHROPIC_BASE_URL": f"{api.url}/gateway"}}, indent=1)
    settings = home.write(".claude/settings.json", content)
    own = json.dumps({"env": {"ANTHROPIC_CUSTOM_HEADERS": "x-mine: kept"}})
    claude(home, "--settings", own, "-p", "hi", ANTHROPIC_BASE_URL=f"{api.url}/overridden")

    assert api.received[-1].path == "/gateway/v1/messages?beta=true"
    assert api.received[-1].headers["x-mine"] == "kept"
    assert home.sql("SELECT source FROM turns") == [("proxy",)]
    assert settings.read_text() == content


def test_a_project_that_names_its_own_host_runs_direct_and_is_metered_from_logs(home, api):
    home.write(
        "project/.claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": api.url}})
    )
    _, said = claude(home, "-p", "hi")

    assert "without the proxy" in said
    assert "settings.json sets ANTHROPIC_BASE_URL" in said
    assert billed(home.report()["totals"]) == api.served
    assert home.sql("SELECT DISTINCT source FROM turns") == [("log",)]


@pytest.mark.parametrize("mode", ["acceptEdits", "auto"])
def test_the_provider_gets_the_same_request_as_it_would_direct(home, api, mode):
    """Headroom 746 and 1158: the same deferred tools, model and betas."""
    session = "11111111-2222-4333-8444-555555555555"
    args = ("-p", "hi", "--session-id", session, "--permission-mode", mode)
    env, folder = ENV | {"ANTHROPIC_BASE_URL": api.url}, home.repository()
    home.execute("claude", *args, "--no-session-persistence", env=env, cwd=folder)
    direct = api.received[-1]
    home.scrimp(
        "run", "--passthrough", "claude", *args, "--no-session-persistence", env=env, cwd=folder
    )
    proxied = api.received[-1]

    assert proxied is not direct
    assert (proxied.path, proxied.json) == (direct.path, direct.json)
    assert ("safeguards" in proxied.json) == (mode == "auto")
    kept = {name: value for name, value in direct.headers.items() if name != "Connection"}
    assert kept.items() <= dict(proxied.headers).items()


def test_safe_changes_only_markers_with_deferred_tools_and_across_a_restart(home):
    need_client("claude")
    with CountingApi() as api:  # The second proxy goes by the lifetime that the provider reported.
        env = {"ANTHROPIC_BASE_URL": api.url, "CLAUDE_CODE_ENTRYPOINT": "claude-desktop"}
        session, _ = claude(home, "-p", call("ToolSearch", query="select:CronList"), **env)
        claude(home, "--resume", session, "-p", "more", **env)

    sent = [received.json for received in api.received if "/v1/messages?" in received.path]
    bodies = [body for body in sent if body.get("tools")]
    assert len(bodies) == 3
    assert {ttl for body in bodies for ttl in lifetimes(body)} == {"1h"}
    assert any(message["role"] == "system" for message in bodies[-1]["messages"])
    assert any(tool.get("defer_loading") for tool in bodies[-1]["tools"])
    before, after = (as_read({"messages": body["messages"]}) for body in bodies[1:])
    assert after[: len(before)] == before
    assert billed(home.report()["totals"]) == api.served


def test_lean_shortens_shell_output_and_repeats_the_cut_on_resume(home, api):
    env = {"ANTHROPIC_BASE_URL": api.url}
    script = call("Bash", command=f"{failing_suite(home)} | cat")
    session, _ = claude(home, "-p", script, SCRIMP_PROFILE="lean", **env)
    (first,) = results(api.received[-1].json)
    claude(home, "--resume", session, "-p", "more", SCRIMP_PROFILE="observe", **env)

    assert is_shortened(first["content"])
    assert results(api.received[-1].json)[0]["content"] == first["content"]
