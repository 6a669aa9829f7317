"""Real Gemini CLI, through `scrimp run`, against a loopback provider."""

import json

import pytest

from support.anthropic_api import call
from support.clients import GEMINI_ENV, configure_gemini
from support.dialects import gemini_results
from support.gemini_api import GeminiApi
from support.home import billed, need_client
from support.proxy import entry_names
from support.tool_texts import failing_suite, is_shortened

ENV = GEMINI_ENV | {"SCRIMP_PORT": "0"}
FLAGS = ("--yolo", "-o", "json")


@pytest.fixture
def api():
    need_client("gemini")
    with GeminiApi() as api:
        yield api


def gemini(home, *args, flags=(), **env):
    done = home.scrimp("run", *flags, "gemini", *FLAGS, *args, env=ENV | env, cwd=home.repository())
    assert "without the proxy" not in done.stderr
    return json.loads(done.stdout)["session_id"]


def test_a_whole_conversation_counts_once_though_its_log_shares_no_id(home, api):
    configure_gemini(home)
    home.write(".gemini/.env", f'export GOOGLE_GEMINI_BASE_URL="{api.url}/gateway" # mine\n')
    home.write("project/a.txt", "Some text.\n")
    task = call("read_file", file_path="a.txt") + call("complete_task", result={"response": "Ok."})
    script = call("run_shell_command", command="git status")
    session = gemini(
        home, "-p", script + call("invoke_agent", agent_name="generalist", prompt=task)
    )
    gemini(home, "-r", "latest", "-p", "Go on.")
    assert all(received.path.startswith("/gateway/v1beta/") for received in api.received)

    live = home.report(env={"GEMINI_CLI_HOME": "/nowhere"})["totals"]
    assert billed(live) == api.served
    assert entry_names(home) >= {
        ("result", "run_shell_command", "git status"),
        ("result", "read_file", "a.txt"),
        ("call", "invoke_agent", "generalist"),
    }
    both = home.report()["totals"]
    assert (billed(both), both["cost_usd"]) == (api.served, live["cost_usd"])
    assert home.sql("SELECT DISTINCT source FROM turns") == [("proxy",)]
    assert home.sql("SELECT DISTINCT project FROM sessions") == [(str(home.repository()),)]
    routed = sum(":generateContent" in received.path for received in api.received)
    assert home.sql("SELECT count(*) FROM turns WHERE purpose = 'background'") == [(routed,)]
    assert routed >= 2
    assert home.sql(
        "SELECT DISTINCT name, subagent != '' FROM turns JOIN threads ON threads.id = thread"
        " JOIN sessions ON sessions.id = turns.session ORDER BY 2"
    ) == [(session, 0), (session, 1)]


def test_a_key_alone_is_enough_as_it_is_without_a_base_url(home, api):
    content = '{"privacy": {"usageStatisticsEnabled": false}} // no way to sign in is chosen'
    settings = home.write(".gemini/settings.json", content)
    gemini(home, "-m", "gemini-2.5-pro", "-p", "hi", flags=["--upstream", f"gemini={api.url}"])
    assert home.counts() == api.served
    assert settings.read_text() == content


def test_the_provider_gets_the_same_request_as_with_no_base_url(home, api):
    """Under --ssl, Gemini CLI believes that it is talking to Google."""
    configure_gemini(home)
    for flags in (["--ssl"], []):
        gemini(home, "-p", "hi", flags=[*flags, "--upstream", f"gemini={api.url}"])
    # Node offers more encodings over TLS.
    seen = [(r.path, dict(r.headers) | {"Accept-Encoding": ""}, r.json) for r in api.received]
    assert len(seen) == 4
    assert seen[:2] == seen[2:]


def test_lean_shortens_shell_output_and_repeats_the_cut_on_resume(home, api):
    configure_gemini(home)
    script = call("run_shell_command", command=failing_suite(home))
    model, env = ("-m", "gemini-2.5-pro"), {"GOOGLE_GEMINI_BASE_URL": api.url}
    gemini(home, *model, "-p", script, flags=["--profile", "lean"], **env)
    (first,) = gemini_results(api.received[-1].json)
    gemini(home, *model, "-r", "latest", "-p", "More.", flags=["--passthrough"], **env)
    assert is_shortened(first)
    assert first.endswith("</untrusted_context>")
    assert "Exit Code: 1" in first
    assert gemini_results(api.received[-1].json) == [first]
