"""Real Codex, through `scrimp run`, against a loopback provider."""

import json
import re
from compression import zstd

import pytest
from aiohttp import web

from support import mcp_server
from support.anthropic_api import call
from support.clients import CODEX_ENV, NO_ANALYTICS, chatgpt_login, configure_codex
from support.home import billed, need_client
from support.openai_api import OpenAiApi
from support.proxy import entry_names
from support.tool_texts import failing_suite, is_shortened

ENV = CODEX_ENV | {"SCRIMP_PORT": "0"}
MCP = (
    f'[mcp_servers.manual]\ncommand = "{mcp_server.COMMAND}"\n'
    f"args = {json.dumps(mcp_server.ARGUMENTS)}\nrequired = true"
)
SCRIPT = (
    call("exec", input="text(await tools.mcp__manual__lookup({}))")
    + call("exec", input='text(await tools.exec_command({cmd: "git status"}))')
    + call("collaboration.spawn_agent", task_name="scout", message="Look.")
    + call("collaboration.wait_agent", timeout_ms=30_000)
)


def codex(home, *args, flags=(), env=ENV, cwd=None):
    argv = "run", *flags, "codex", "exec", "--json", "-c", NO_ANALYTICS, *args
    done = home.scrimp(*argv, env=env, cwd=cwd or home.repository())
    assert "without the proxy" not in done.stderr
    return json.loads(done.stdout.splitlines()[0])["thread_id"]


def threads(home):
    return home.sql(
        "SELECT DISTINCT name, subagent, project FROM turns JOIN threads ON threads.id = thread"
        " JOIN sessions ON sessions.id = turns.session WHERE requests ORDER BY 1, 2"
    )


@pytest.mark.parametrize("route", ["socket", "fallback", "custom provider"])
def test_a_whole_conversation_is_billed_exactly_live_and_with_its_logs(home, route):
    with OpenAiApi(websocket=route == "socket") as api:
        configure_codex(home, api.url, route != "custom provider", MCP)
        folder = home.repository() / "inner"
        folder.mkdir()
        settings = (home.path / ".codex/config.toml").read_text()
        root = codex(home, "--cd", "inner", SCRIPT)
        compact = "-c", "model_auto_compact_token_limit=5000"
        fork = codex(home, *compact, "fork", root, "And now?", cwd=folder)
    assert api.received[-1].method == ("WS" if route == "socket" else "POST")
    assert (home.path / ".codex/config.toml").read_text().startswith(settings)

    live = home.report(env={"CODEX_HOME": "/nowhere"})["totals"]
    assert billed(live) == api.served
    seen = threads(home)
    assert [(name, bool(subagent), project) for name, subagent, project in seen] == [
        (root, False, str(folder)),
        (root, True, str(folder)),
        (fork, False, str(folder)),
    ]
    assert home.sql("SELECT count(*) > 0 FROM turns WHERE purpose = 'compaction'") == [(1,)]
    named = entry_names(home)
    assert named >= {
        ("result", "mcp__manual__lookup", ""),
        ("result", "exec_command", "git status"),
    }
    assert {kind for kind, _, _ in named} >= {"system", "tools", "user", "thinking", "reply"}

    both = home.report()["totals"]
    assert (billed(both), both["cost_usd"], threads(home)) == (api.served, live["cost_usd"], seen)
    assert home.sql("SELECT DISTINCT source FROM turns") == [("proxy",)]
    assert home.sql("SELECT count(*) FROM observations WHERE source = 'log'")[0][0] > 5


class ChatGptBackend(OpenAiApi):
    async def answer(self, request, received):
        if request.path.endswith("/accounts/check"):
            routing = {"workspace_backend_origin": "https://chatgpt.com"}
            account = {"id": "made-up-account", "account_routing_override": "NO_CONSTRAINT"}
            return web.json_response({"accounts": [account | routing]})
        if request.headers.get("content-encoding") == "zstd":
            received.body = zstd.decompress(received.body)
        return await super().answer(request, received)

    async def stream(self, request, chunks, headers=None):
        window = {"used-percent": "12.5", "window-minutes": "300", "reset-at": "1900000000"}
        limits = {f"x-codex-primary-{name}": value for name, value in window.items()}
        return await super().stream(request, chunks, headers | limits)


@pytest.mark.parametrize("websocket", [True, False], ids=["socket", "zstd"])
def test_a_chatgpt_login_goes_to_the_chatgpt_backend(home, websocket):
    """Headroom 71."""
    need_client("codex")
    chatgpt_login(home)
    with ChatGptBackend(websocket) as api, ChatGptBackend() as account_service:
        home.write(".codex/config.toml", f'chatgpt_base_url = "{account_service.url}/backend-api"')
        flags = "--upstream", f"chatgpt={api.url}/backend-api/codex"
        session = codex(home, "hi", flags=flags, env={"SCRIMP_PORT": "0"})
    last = api.received[-1]
    assert last.path == "/backend-api/codex/responses"
    assert last.headers["chatgpt-account-id"] == "made-up-account"
    assert last.headers.get("content-encoding") == (None if websocket else "zstd")
    assert home.sql("SELECT used_percent, resets_at FROM quotas") == (
        [] if websocket else [(12.5, 1_900_000_000_000)]
    )
    assert home.counts() == api.served
    assert threads(home) == [(session, "", str(home.repository()))]
    payers = "SELECT DISTINCT source, billing FROM turns JOIN payers ON payers.id = payer"
    assert home.sql(payers) == [("proxy", "subscription")]


def test_a_profile_and_flags_on_both_sides_of_the_subcommand_keep_their_meaning(home):
    with OpenAiApi() as api:
        configure_codex(home, f"{api.url}/unused", built_in=True)
        home.write(".codex/work.config.toml", 'model_provider = "loopback"')
        base = f"model_providers.loopback.base_url={api.url}/flagged/v1"
        codex(home, "-p", "work", "-c", base, "-c", "model=gpt-5.5", "hi")
    assert (api.received[-1].path, api.received[-1].json["model"]) == (
        "/flagged/v1/responses",
        "gpt-5.5",
    )
    assert home.counts() == api.served
    assert home.sql("SELECT DISTINCT source FROM turns") == [("proxy",)]


def steady(api):
    """A request without what differs between any two runs, or the one header that is lost."""
    received = api.received[-1]
    # It goes on from the warm-up only if that was answered in time.
    body = received.json | {"input": api.history(received.json), "previous_response_id": None}
    headers = {name.lower(): value for name, value in received.headers.items()}
    for name in ("sec-websocket-key", "content-length", "x-codex-installation-id"):
        headers.pop(name, None)
    text = json.dumps([received.path, headers, body], indent=1, sort_keys=True)
    text = re.sub(r'\\"workspaces\\":.*?}},', "", text)  # It is left out until git has answered.
    return re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}|resp_\w+|\d{10,}(\.\d+)?", "ID", text)


@pytest.mark.parametrize("websocket", [True, False], ids=["socket", "post"])
def test_the_provider_gets_the_same_request_as_with_no_base_url(home, websocket):
    """Under --ssl, Codex believes that it is talking to OpenAI."""
    need_client("codex")
    requests = []
    with OpenAiApi(websocket) as api:
        for flags in (["--ssl"], []):
            codex(home, "--ephemeral", "hi", flags=[*flags, "--upstream", f"openai={api.url}"])
            requests.append(steady(api))
    assert requests[0] == requests[1]


@pytest.mark.parametrize(("model", "websocket"), [("", True), ("", False), ("gpt-5.5", True)])
def test_lean_shortens_shell_output_and_repeats_the_cut_in_a_full_history(home, model, websocket):
    """TokenTamer skips typed content, which is all that Codex sends."""

    def outputs():
        return [item["output"] for item in api.received[-1].json["input"] if "output" in item]

    command = {"cmd": failing_suite(home), "yield_time_ms": 30_000}
    script = call("exec", input=f"text(await tools.exec_command({json.dumps(command)}))")
    with OpenAiApi(websocket) as api:
        configure_codex(home, api.url, True, f'model = "{model}"' if model else "")
        script = call("exec_command", **command) if model else script
        session = codex(home, script, flags=["--profile", "lean"])
        first, chained = outputs(), "previous_response_id" in api.received[-1].json
        api.websocket = False
        codex(home, "resume", session, "More.", flags=["--passthrough"])
    assert chained == websocket
    assert is_shortened(json.dumps(first))
    assert outputs() == first
