"""`scrimp mcp`, through the SDK's own client and real Claude Code."""

import asyncio
import json
import re
import signal
import subprocess
import time

from mcp import Client, StdioServerParameters

from scrimp.agent.mcp_server import definitions
from scrimp.agent.mcp_tools import MAX_ANSWER
from scrimp.core.tokens import estimate_text
from scrimp.system.receipts import save_receipt
from support.anthropic_api import AnthropicApi, call
from support.home import SCRIMP, need_client
from support.turns import store, turn

KEY = "ghp_" + "aB3dE5fG7h" * 3 + "123456"
SOURCE = f'TOKEN = "{KEY}"\n\ndef total(items):\n' + "    items = sorted(items)\n" * 9


def ask(home, *calls):
    """Each answer's text, which starts with "!" for an error."""

    async def run():
        where = {"env": home.env, "cwd": home.repository()}
        async with Client(StdioServerParameters(command=str(SCRIMP), args=["mcp"], **where)) as mcp:
            assert len((await mcp.list_tools()).tools) == len(definitions())
            results = [await mcp.call_tool(*each) for each in calls]
        return ["!" * result.is_error + result.content[0].text for result in results]

    return asyncio.run(run())


def test_the_definitions_are_small():
    listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in definitions()]
    assert estimate_text(json.dumps(listed, separators=(",", ":")), "claude-opus-5-6") < 800


def test_reports_are_of_this_project_alone(home):
    now, here = round(time.time() * 1000), str(home.repository())
    store(
        turn(now - 9, project=here),
        turn(now - 5, project=f"{here}/inner", session="two", model="home-made"),
        turn(now, project=f"{here}-other", session="private"),
    )
    days, models, layers, cache, other = ask(
        home,
        ("spend", {}),
        ("spend", {"by": "model", "days": "2"}),
        ("layers", {"session": "on"}),
        ("cache", {}),
        ("layers", {"session": "private"}),
    )
    assert days.startswith("Last 7 days: >$0.30, 200K tokens, 2 requests (1 unpriced)\n")
    assert "claude-sonnet-4-6: $0.30" in models and "home-made: unpriced" in models
    assert layers.startswith("Conversation one: $0.30") and layers.count("$0.3") > 1
    assert cache.startswith("Conversation two: unpriced") and "$" not in cache
    assert other.startswith("!No conversation")


def test_skeletons_stay_inside_the_project_and_mistakes_get_a_reason(home):
    project, outside = home.repository(), home.write("outside/a.py", "hidden = 1\n")
    home.write("project/a.py", SOURCE)
    home.write("project/.env", "A=1")
    (project / "link.py").symlink_to(outside)
    (project / "folder").symlink_to(outside.parent)
    escapes = [str(outside), "../outside/a.py", "link.py", "folder/a.py", "../outside/gone.py"]
    mistakes = [("skeleton", {"path": path}) for path in ("gone.py", ".env", ".", "a\0.py", 3)]
    mistakes += [
        ("receipt", {"id": "../ledger"}),
        ("spend", {"days": 0}),
        ("layers", {}),
        ("x", {}),
    ]
    paths = [("skeleton", {"path": path}) for path in ("a.py", *escapes)]
    outline, *answers = ask(home, *paths, *mistakes)
    assert "3\tdef total(items):" in outline and "sorted" not in outline and KEY not in outline
    assert set(answers[:5]) == {"!That path leads outside the project, and was not read."}
    assert all(text[0] == "!" and "scrimp failed" not in text for text in answers)


def test_a_long_receipt_comes_in_pages_that_join_up(home):
    text = "".join(f"line {n} é\n" for n in range(3000))
    save_receipt("abcd1234", text.encode(), "make", [])
    (first,) = ask(home, ("receipt", {"id": "abcd1234"}))
    page, _, note = first.rpartition("\n")
    (rest,) = ask(home, ("receipt", {"id": "abcd1234", "offset": re.findall(r"\d+", note)[-1]}))
    assert len(first) <= MAX_ANSWER and page + rest == text


def test_a_line_over_the_limit_is_refused_and_the_next_is_answered(home):
    def ping(size, before=(), after=()):
        request = {"jsonrpc": "2.0", **dict(before), "method": "ping"}
        line = json.dumps(request | {"params": {"id": 0, "pad": "PAD"}} | dict(after))
        server.stdin.write(line.replace("PAD", "x" * (size - len(line) + 3)).encode() + b"\n")
        server.stdin.flush()
        answer = json.loads(server.stdout.readline())
        return answer["id"], "limit of 1 MB" in str(answer.get("error"))

    with home.start("mcp", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert ping(1_000_001, before={"id": 1}) == (1, True)
        assert ping(30_000_035, after={"id": "two"}) == ("two", True)
        assert ping(2_000_000) == (None, True)
        assert ping(1_000_000, before={"id": 4}) == (4, False)
    assert server.returncode == 0


def test_one_interrupt_ends_it_quietly(home):
    with home.start("mcp", **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)) as mcp:
        mcp.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        mcp.stdin.flush()
        mcp.stdout.readline()
        mcp.send_signal(signal.SIGINT)
        assert (mcp.wait(60), mcp.stderr.read()) == (0, b"")


def test_real_claude_code_gets_an_answer(home):
    need_client("claude")
    home.write("project/a.py", SOURCE)
    servers = json.dumps({"mcpServers": {"scrimp": {"command": str(SCRIMP), "args": ["mcp"]}}})
    script = call("ToolSearch", query="select:mcp__scrimp__skeleton")
    script += call("mcp__scrimp__skeleton", path="a.py")
    with AnthropicApi() as api:
        env = {"ANTHROPIC_API_KEY": "sk-ant-made-up", "ANTHROPIC_BASE_URL": api.url}
        flags = "--mcp-config", servers, "--allowedTools", "mcp__scrimp"
        flags += "--permission-mode", "acceptEdits"
        home.execute("claude", "-p", script, *flags, env=env, cwd=home.repository())
    assert any(b"def total(items):" in each.body for each in api.received)
