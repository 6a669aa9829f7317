"""A block reaches each real agent, which shows it and does not try again."""

import re

import pytest

from scrimp.guard.notices import notices
from support.anthropic_api import AnthropicApi, call
from support.clients import CODEX_ENV, GEMINI_ENV, configure_codex, configure_gemini
from support.gemini_api import GeminiApi
from support.home import need_client
from support.openai_api import OpenAiApi

KEY = "ghp_" + "aB3dE5fG7h" * 3 + "123456"
ENV = CODEX_ENV | GEMINI_ENV | {"ANTHROPIC_API_KEY": "sk-ant-made-up", "SCRIMP_PORT": "0"}


@pytest.fixture(params=["claude", "codex socket", "codex http", "gemini"])
def agent(request, home):
    """Its provider, a function that runs a prompt, and one that scripts a shell command."""
    name, _, route = request.param.partition(" ")
    need_client(name)
    with {"claude": AnthropicApi, "codex": OpenAiApi, "gemini": GeminiApi}[name]() as api:
        env = ENV | {"ANTHROPIC_BASE_URL": api.url, "GOOGLE_GEMINI_BASE_URL": api.url}
        if name == "codex":
            configure_codex(home, api.url, route == "socket")
        elif name == "gemini":
            configure_gemini(home)
        first, again = {
            "claude": (["--allowedTools=Bash", "--permission-mode=acceptEdits", "-p"], ["-c"]),
            "codex": (["exec"], ["resume", "--last"]),
            "gemini": (["--yolo", "-m", "gemini-3.8-flash"], ["-r", "latest"]),
        }[name]

        def run(prompt, resume=False):
            argv = *first, *again * resume, *["-p"] * (name == "gemini"), prompt
            done = home.scrimp("run", name, *argv, env=env, cwd=home.repository(), check=False)
            return done.returncode, done.stdout + done.stderr

        def shell(command):
            if name == "codex":
                return call("exec", input=f'text(await tools.exec_command({{cmd: "{command}"}}))')
            return call("Bash" if name == "claude" else "run_shell_command", command=command)

        yield api, run, shell


def override(output):
    assert not re.search("retrying|reconnecting", output, re.I)
    return re.search(r"Blocked by the guard\..* scrimp guard allow (\w+)", output)[1]


def test_a_secret_in_a_result_is_held_back_until_it_is_allowed(home, agent):
    api, run, shell = agent
    home.configure('[guard]\nblock = ["secret"]')
    home.write("project/notes.txt", f"{KEY}\n")
    for prompt, resume in ((shell("cat notes.txt"), False), ("Go on.", True)):
        code, output = run(prompt, resume)
        assert not any(KEY.encode() in each.body for each in api.received)
        assert code and api.served["requests"] == 1
    home.scrimp("guard", "allow", override(output))
    assert run("Go on.", True)[0] == 0
    assert any(KEY.encode() in each.body for each in api.received)


def test_a_loop_is_stopped_at_its_limit_and_nothing_else_is_flagged(home, agent):
    api, run, shell = agent
    home.configure('[guard]\nloop_calls = 3\nblock = ["loop"]')
    code, output = run(shell("ls") * 4)
    assert code and override(output) and api.served["requests"] == 3
    assert [notice.rule for notice in notices()] == ["loop"]


def test_a_spent_budget_lets_nothing_through(home, agent):
    api, run, _ = agent
    home.configure('[guard]\nday_usd = 0\nblock = ["day"]')
    code, output = run("Hello.")
    assert code and override(output) and not api.served
