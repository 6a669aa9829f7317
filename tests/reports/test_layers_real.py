"""Things planted in real clients are priced as the provider's own account prices them."""

import inspect
import json
import shutil
import textwrap

import pytest

from support import mcp_server
from support.anthropic_api import call
from support.clients import (
    CODEX_ENV,
    GEMINI_ENV,
    configure_codex,
    configure_gemini,
)
from support.counting_api import CountingApi, CountingGeminiApi, CountingOpenAiApi, tokens
from support.home import need_client
from support.layers import layers, node
from support.mcp_server import prose

SERVER = {"command": mcp_server.COMMAND, "args": mcp_server.ARGUMENTS}
SKILL, RULES = prose("compound", 9000), prose("naming", 5000)
ANSWER = prose("specialnames", 12_000)
PROXY_ALONE = {"CLAUDE_CONFIG_DIR": "/none", "CODEX_HOME": "/none", "GEMINI_CLI_HOME": "/none"}


def by_each_source(home, logs):
    """The layers of everything, from each source alone, from both, and once the logs are gone."""
    everything, own_ledger = ("--since", "2020-01-01"), {"SCRIMP_HOME": str(home.path / "second")}
    yield "proxy", layers(home, *everything, env=PROXY_ALONE)
    yield "logs", layers(home, *everything, env=own_ledger)
    yield "both", layers(home, *everything)
    shutil.rmtree(home.path / logs)
    yield "deleted logs", layers(home, *everything, env=own_ledger)


def run_claude(home, api, tool_search):
    big = home.write(
        "project/big.py", inspect.getsource(textwrap) + inspect.getsource(shutil)[:30_000]
    )
    home.write("project/CLAUDE.md", RULES)
    home.write("project/.claude/skills/tidy/SKILL.md", f"---\ndescription: Tidies\n---\n{SKILL}")
    home.write(
        "project/.claude/agents/scout.md", "---\nname: scout\ndescription: Looks\n---\nLook."
    )
    brief = call("Bash", command="head -c 9000 big.py") + call("Bash", command="ls")
    script = (
        call("ToolSearch", query="select:mcp__manual__lookup", max_results=1) * tool_search
        + call("mcp__manual__lookup", topic="specialnames")
        + call("Skill", skill="tidy")
        + call("Agent", description="look", subagent_type="scout", prompt=brief)
        + call("Read", file_path=str(big))
        + call("Bash", command="echo one")
        + call("Bash", command="echo two")
    )
    env = {"ANTHROPIC_API_KEY": "sk-ant-made-up", "CLAUDE_CODE_MAX_RETRIES": "0"}
    env |= {"ANTHROPIC_BASE_URL": api.url, "SCRIMP_PORT": "0"}
    env |= {"ENABLE_TOOL_SEARCH": str(tool_search).lower()}
    flags = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash,Skill,mcp__manual"]
    flags += ["--mcp-config", json.dumps({"mcpServers": {"manual": SERVER}})]
    home.scrimp("run", "claude", "-p", script, *flags, env=env, cwd=home.repository())
    return big


def worked_out(charges):
    """Dollars for each planted thing, from what the provider received and charged."""
    main = [charge for charge in charges if not charge.subagent]

    def about(start):
        return sum(charge.dollars for charge in main if charge.about.startswith(start))

    def holding(text):
        return sum(charge.dollars_for(text) for charge in main if text in charge.text)

    notified = sum(c.dollars for c in main if "<task-notification>" in c.text and not c.about)
    return {
        "server": about("mcp__manual__") + holding(prose("objects", 1200).strip()),
        "skill": about("Skill {") + holding(SKILL.strip()),
        "subagent": about("Agent {") + notified + sum(c.dollars for c in charges if c.subagent),
        "file": about("Read {"),
    }


@pytest.mark.parametrize("tool_search", [True, False], ids=["deferred tools", "all tools sent"])
def test_what_is_planted_in_claude_code_is_priced_within_five_percent(home, tool_search):
    need_client("claude")
    with CountingApi() as api:
        big = run_claude(home, api, tool_search)
    expected = worked_out(api.charges)
    assert min(expected.values()) > 0.005

    for source, view in by_each_source(home, ".claude/projects"):
        server = node(view, "mcp", "manual"), node(view, "tool_definitions", "manual")
        found = {
            "server": sum(each["cost_usd"] for each in server),
            "skill": node(view, "skills", "tidy")["cost_usd"],
            "subagent": node(view, "subagents", "scout")["cost_usd"],
            "file": node(view, "files", str(big))["cost_usd"],
        }
        print(source, {name: f"{found[name] / expected[name] - 1:+.1%}" for name in found})
        assert found == pytest.approx(expected, rel=0.05), source
        assert view["totals"]["cost_usd"] == pytest.approx(sum(c.dollars for c in api.charges))
        assert node(view, "instructions", str(big.with_name("CLAUDE.md")))["cost_usd"] > 0
        assert node(view, "user")["calls"] == 1
        assert node(view, "subagents", "scout", "own work", "shell", "head")["calls"] == 1
        assert "unattributed" not in [layer["name"] for layer in view["layers"]]


def test_an_mcp_server_is_attributed_in_codex_over_websocket(home):
    lookup = 'text((await tools.mcp__manual__lookup({topic: "specialnames"})).content[0].text)'
    script = call("exec", input=lookup) + call(
        "exec", input='text(await tools.exec_command({cmd: "git status"}))'
    )
    table = "".join(f"{name} = {json.dumps(value)}\n" for name, value in SERVER.items())
    with CountingOpenAiApi() as api:
        configure_codex(home, api.url, True, f"[mcp_servers.manual]\n{table}required = true")
        env = CODEX_ENV | {"SCRIMP_PORT": "0"}
        home.scrimp("run", "codex", "exec", script, env=env, cwd=home.repository())
    assert "WS" in {received.method for received in api.received}

    for source, view in by_each_source(home, ".codex/sessions"):
        found = node(view, "mcp", "manual", "lookup")
        assert found["carried_tokens"] == pytest.approx(tokens(ANSWER), rel=0.05), source
        assert found["cost_usd"] > 0
        assert node(view, "shell", "git status")["calls"] == 1


def test_an_mcp_server_and_a_subagent_are_attributed_in_gemini_cli(home):
    script = call("mcp_manual_lookup", topic="specialnames") + call(
        "invoke_agent", agent_name="generalist", prompt=call("complete_task", result="ok")
    )
    configure_gemini(home, mcpServers={"manual": SERVER})
    with CountingGeminiApi() as api:
        env = GEMINI_ENV | {"GOOGLE_GEMINI_BASE_URL": api.url, "SCRIMP_PORT": "0"}
        args = "run", "gemini", "--yolo", "-m", "gemini-2.5-pro", "-p", script
        home.scrimp(*args, env=env, cwd=home.repository())

    for source, view in by_each_source(home, ".gemini/tmp"):
        found = node(view, "mcp", "manual", "lookup")
        assert found["carried_tokens"] == pytest.approx(tokens(ANSWER), rel=0.05), source
        assert node(view, "subagents", "generalist", "returned")["calls"] == 1
        if "logs" not in source:
            assert node(view, "tool_definitions", "manual")["cost_usd"] > 0
        if source != "proxy":  # Gemini CLI does not tell the provider which subagent is asking.
            assert [run["type"] for run in view["runs"]] == ["generalist"]
