"""TokenCops' own examples, with only the command, the state folder and the server changed."""

import json
import shlex

import pytest

from support.catalogues import Answering, acme_at

ORBIT = {
    "id": "orbit-agent",
    "detect": [".orbit"],
    "instruction_files": [{"pattern": ".orbit/rules/**/*.prompt", "loading": "always"}],
    "session": {
        "dir": "orbit-sessions",
        "format": "jsonl",
        "field_aliases": {
            "inputTokens": "usage.input",
            "outputTokens": "usage.output",
            "cacheReadTokens": "usage.cached",
            "model": "engine.id",
        },
    },
    "resume": {"file": "resume-ORBIT.md"},
}


@pytest.fixture
def run(home):
    here = home.repository()
    return lambda line, **env: home.execute(*shlex.split(line), cwd=here, env=env).stdout


@pytest.fixture
def orbit(home):
    config = {"version": 1, "agents": {"adapters": [ORBIT]}}
    home.write("project/.scrimp/config.json", json.dumps(config))
    home.write("project/.orbit/rules/style/main.prompt", "Keep functions short.\n")
    usage = {"usage": {"input": 700, "output": 80, "cached": 9}, "engine": {"id": "frontier-x"}}
    home.write("project/orbit-sessions/first.jsonl", [usage])


def test_a_fourth_provider(home, run):
    with Answering({"answer": "All is well."}) as server:
        definition = shlex.quote(json.dumps(acme_at(server)))
        assert "acme-http is valid" in run(f"scrimp providers validate --definition {definition}")
        said = run(
            f"scrimp invoke --definition {definition} --provider acme-http --model frontier-x"
            ' --prompt "Return a short health check" --allow-network'
            " --allow-private-network",  # which a loopback address needs, as it does in TokenCops
            ACME_API_KEY="a-made-up-key",
        )
    [sent] = server.received
    assert (sent.method, sent.path) == ("POST", "/v2/deployments/frontier-x")
    assert sent.headers["authorization"] == "Bearer a-made-up-key"
    assert sent.headers["x-client"] == "tokencops"
    message = {"role": "user", "content": "Return a short health check"}
    assert sent.json == {"deployment": "frontier-x", "conversation": [message]}
    totals = home.report()["totals"]
    assert "All is well." in said and totals["evidence"] == ["estimated"]
    assert (totals["requests"], totals["cost_usd"]) == (1, None)


def test_routing(run):
    said = run(
        'scrimp route "review production credentials"'
        """ --models '[{"provider":"sovereign-runtime","id":"frontier-x","tier":"frontier"}]'"""
    )
    assert said.startswith("sovereign-runtime/frontier-x\n") and "high risk" in said
    assert "unpriced" in said and "$" not in said


def test_a_fourth_agent(run, orbit):
    assert "orbit-agent" in run("scrimp audit .")
    listed = run("scrimp sessions . --source orbit-agent")
    assert "first" in listed and "789" in listed


def test_a_fourth_agents_restart_packet(home, run, orbit):
    run("scrimp resume . --emit orbit-agent")
    assert any((home.path / "project").rglob("resume-ORBIT.md"))


def test_calibration(home, run):
    identity = {"provider": "acme-http", "model": "frontier-x", "tokenizer": "acme-v1"}
    sample = {"text": "sample output", "outputTokens": 17, **identity, "scope": "output"}
    home.write("project/samples.jsonl", [sample] * 10)
    said = run("scrimp calibrate . --source canonical --file ./samples.jsonl")
    assert "acme-http / frontier-x / acme-v1 / output: factor" in said
