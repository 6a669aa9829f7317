"""Real clients in an experiment: every request of a conversation is counted with it."""

import json

import pytest

from scrimp.govern import experiments
from scrimp.ledger import trials
from scrimp.ledger.database import open_ledger
from support.anthropic_api import AnthropicApi, call
from support.clients import CODEX_ENV, configure_codex
from support.home import need_client
from support.openai_api import OpenAiApi


@pytest.fixture
def bills():
    with open_ledger() as db:
        experiment = experiments.start(db, ("safe", "lean"), "safe")
        yield lambda: list(trials.billed(db, experiment.id, experiment.started).values())


def test_claude_code_with_a_repeated_call_a_subagent_and_a_fork(home, bills):
    need_client("claude")
    script = call("Bash", command="echo hi") * 2 + call(
        "Agent", description="look", subagent_type="general-purpose", prompt="Look."
    )
    with AnthropicApi() as api:
        env = {"ANTHROPIC_API_KEY": "sk-ant-made-up", "ANTHROPIC_BASE_URL": api.url}
        run = "run", "--port", "0", "claude", "--allowedTools", "Bash", "--output-format", "json"
        done = home.scrimp(*run, "-p", script, env=env, cwd=home.repository())
        fork = "--resume", json.loads(done.stdout)["session_id"], "--fork-session", "-p", "More."
        home.scrimp(*run, *fork, env=env, cwd=home.repository())
    (bill,) = bills()
    assert [(bill.cost,)] == home.sql("SELECT sum(cost) FROM observations WHERE source = 'proxy'")
    assert bill.repeats == 1


def test_codex_on_a_socket_with_a_subagent(home, bills):
    script = call("collaboration.spawn_agent", task_name="scout", message="Look.")
    script += call("collaboration.wait_agent", timeout_ms=30_000)
    with OpenAiApi(websocket=True) as api:
        configure_codex(home, api.url, True)
        run = "run", "--port", "0", "codex", "exec", script
        home.scrimp(*run, env=CODEX_ENV, cwd=home.repository())
    (bill,) = bills()
    assert (api.received[-1].method, bill.requests) == ("WS", api.served["requests"])
