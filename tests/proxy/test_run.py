"""`scrimp run`: the shared proxy's life, and the agent's terminal."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest
from aiohttp import web

import scrimp
from scrimp.proxy import directory
from scrimp.system.processes import Process
from support.anthropic_api import AnthropicApi
from support.corporate import CorporateProxy
from support.home import ROOT, SCRIMP, billed, need_client
from support.loopback import Loopback, free_port
from support.proxy import eventually, serving

FAKE_AGENT = (sys.executable, ROOT / "tests/support/fake_agent.py")


class Terminal:
    def __init__(self, home, *flags, cwd=None, **env):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        argv = ("run", *flags, "--", *FAKE_AGENT)
        self.process = home.start(
            *argv, env={"SCRIMP_PORT": "0"} | env, cwd=cwd, text=True, **pipes
        )

    def ready(self):
        self.agent = json.loads(self.process.stdout.readline() or self.process.stderr.read())
        return self

    def ask(self):
        print("hi", file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def leave(self):
        """What it said on stderr."""
        return self.process.communicate("", timeout=60)[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ValueError):
            self.leave()


@pytest.fixture
def api():
    with AnthropicApi() as api:
        yield api
    eventually(lambda: not directory.running())


def test_terminals_that_start_at_once_share_one_proxy_and_the_last_stops_it(home, api):
    folders = [home.repository(name) for name in "abc"]
    with ExitStack() as stack:
        terminals = [
            stack.enter_context(Terminal(home, cwd=f, ANTHROPIC_BASE_URL=f"{api.url}/{f.name}"))
            for f in folders
        ]
        assert [terminal.ready().ask() for terminal in terminals] == [200] * 3
        (listing,) = directory.running()
        assert {terminal.agent["port"] for terminal in terminals} == {listing.port}

        assert [terminal.leave() for terminal in terminals[:2]] == ["", ""]
        assert terminals[2].ask() == 200
        terminals[2].leave()
        assert not listing.process.is_alive()

    assert [received.path[1] for received in api.received] == [*"abcc"]
    assert home.counts() == api.served
    rows = home.report("project")["rows"]
    assert {row["project"]: row["requests"] for row in rows} == dict(
        zip(map(str, folders), (1, 1, 2), strict=True)
    )


def test_the_proxy_comes_back_under_running_agents(home, api):
    with (
        Terminal(home, ANTHROPIC_BASE_URL=api.url) as one,
        Terminal(home, ANTHROPIC_BASE_URL=api.url) as two,
    ):
        one.ready(), two.ready()
        (dead,) = directory.running()
        os.kill(dead.process.pid, signal.SIGKILL)
        eventually(lambda: one.ask() == 200)
        assert two.ask() == 200
        (revived,) = directory.running()
        assert (revived.port, revived.process != dead.process) == (dead.port, True)
    assert home.counts() == api.served


def test_a_crashed_terminal_is_pruned_but_not_while_its_agent_lives(home, api):
    with Terminal(home, ANTHROPIC_BASE_URL=api.url) as crashed:
        crashed.ready().ask()
        with Terminal(home) as passing:
            passing.ready()
            crashed.process.kill()
            crashed.process.wait()
        assert crashed.ask() == 200
        crashed.process.stdin.close()
        eventually(lambda: not directory.running())
    assert home.counts() == api.served


@pytest.mark.parametrize(
    ("health", "said"),
    [
        ({"status": "ok"}, "another program"),
        ({"name": "scrimp", "version": "0.0.1"}, "scrimp 0.0.1"),
    ],
)
def test_whatever_holds_the_port_is_named_and_gets_no_request(home, api, health, said):
    async def answer(request, received):
        return web.json_response(health)

    with (
        Loopback(answer) as other,
        Terminal(home, "--port", other.port, ANTHROPIC_BASE_URL=api.url) as terminal,
    ):
        assert terminal.ready().ask() == 200
        assert f"held by {said}," in terminal.leave()
    assert [received.path for received in other.received] == ["/health"]


def test_a_base_url_that_is_scrimps_own_is_not_an_upstream(home, api):
    port = free_port()
    home.configure(f'upstreams.anthropic = "{api.url}"')
    with Terminal(home, "--port", port, ANTHROPIC_BASE_URL=f"http://localhost:{port}") as terminal:
        assert terminal.ready().ask() == 200
    home.configure("")
    with serving(home, anthropic=api.url) as always_on:
        with Terminal(home, ANTHROPIC_BASE_URL=always_on.url) as terminal:
            assert terminal.ready().ask() == 200
        assert always_on.process.poll() is None
    assert home.counts() == api.served
    assert home.sql("SELECT count(*) FROM observations") == [(2,)]


def test_a_run_inside_a_run_keeps_the_outer_upstream(home, api):
    env = {"SCRIMP_PORT": "0", "ANTHROPIC_BASE_URL": api.url}
    done = home.scrimp("run", SCRIMP, "run", *FAKE_AGENT, env=env, input="hi\n")
    assert done.stdout.endswith("\n200\n")
    assert home.sql("SELECT count(*) FROM observations") == [(1,)]


@pytest.mark.parametrize("path", ["", "/k/a-token-of-some-length/work"])
def test_a_runs_flags_apply_when_the_base_url_is_a_running_scrimps(home, api, path):
    env = {"SCRIMP_TOKEN": "a-token-of-some-length"} if path else {}
    upstreams = {"anthropic": f"{api.url}/plain", "work": f"{api.url}/work"}
    with (
        serving(home, env=env, **upstreams) as always_on,
        Terminal(home, "--label=mine", ANTHROPIC_BASE_URL=always_on.url + path) as terminal,
    ):
        assert terminal.ready().ask() == 200
    (received,) = api.received
    assert received.path == f"/{'work' if path else 'plain'}/v1/messages"
    assert scrimp.build_snapshot()["label"] == "mine"


def test_the_innermost_runs_label_applies(home, api):
    env = {"SCRIMP_PORT": "0", "ANTHROPIC_BASE_URL": api.url}
    runs = [word for label in "abc" for word in (SCRIMP, "run", "--label", label)]
    home.execute(*runs, *FAKE_AGENT, env=env, input="hi\n")
    assert scrimp.build_snapshot()["label"] == "c"


def test_the_agents_base_url_beats_the_settings_and_a_flag_beats_both(home, api):
    home.configure(f'[upstreams]\nanthropic = "{api.url}/file"\nwork = "{api.url}/named"')
    own = {"ANTHROPIC_BASE_URL": f"{api.url}/own"}
    for flags, env in [((), {}), ((), own), (("--upstream", "anthropic=work"), own)]:
        with Terminal(home, *flags, **env) as terminal:
            terminal.ready().ask()
    assert [received.path.split("/")[1] for received in api.received] == ["file", "own", "named"]


def test_an_upstream_that_the_agent_would_not_use_is_a_mistake(home, api):
    done = home.scrimp("run", f"--upstream=claude={api.url}", *FAKE_AGENT, check=False)
    assert (done.returncode, done.stdout) == (1, "") and "--upstream anthropic or" in done.stderr
    port = free_port()
    named = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}/work"}
    with Terminal(home, "--port", port, f"--upstream=work={api.url}", **named) as terminal:
        assert terminal.ready().ask() == 200


def test_a_corporate_proxy_is_not_asked_for_our_address(home, api):
    env = {"HTTP_PROXY": api.url, "NO_PROXY": "intranet.test", "ANTHROPIC_BASE_URL": api.url}
    with Terminal(home, **env) as terminal:
        assert terminal.ready().agent["env"]["no_proxy"] == "intranet.test,127.0.0.1"


def test_claude_still_reaches_its_provider_through_http_proxy_alone(home):
    need_client("claude")
    with CorporateProxy({}) as corporate:
        env = {
            "SCRIMP_PORT": "0",
            "HTTP_PROXY": corporate.url,
            "ANTHROPIC_BASE_URL": "https://gateway.test",
            "ANTHROPIC_API_KEY": "sk-ant-made-up",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }
        home.scrimp("run", "claude", "-p", "hi", env=env, cwd=home.repository(), check=False)
    assert set(corporate.asked) == {"gateway.test:443"}


def test_an_agent_that_needs_socks_runs_direct(home, api):
    socks = {"ALL_PROXY": f"socks5h://127.0.0.1:{free_port()}"}
    with Terminal(home, **socks) as terminal:
        assert terminal.ready().agent["port"] is None
        assert "SOCKS" in terminal.leave()
    with Terminal(home, ANTHROPIC_BASE_URL=api.url, **socks) as terminal:
        assert terminal.ready().ask() == 200
    assert home.counts() == api.served


def test_the_exit_code_streams_and_default_agent_are_kept(home):
    home.configure("""agent = "sh -c 'cat; echo err >&2; exit 7'"\nport = 0""")
    done = home.scrimp("run", input="typed", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (7, "typed", "err\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_reaches_the_agent_and_its_death_is_ours(home, api, number):
    with Terminal(home) as terminal:
        agent = Process.of(terminal.ready().agent["pid"])
        terminal.process.send_signal(number)
        assert terminal.process.wait(30) == -number
    assert not agent.is_alive()


def test_the_agent_has_the_terminal_and_gets_ctrl_c_once(home):
    script = (
        "import os, signal, time\n"
        "seen = []\n"
        "signal.signal(signal.SIGINT, lambda *_: seen.append(1))\n"
        "print('ready', os.isatty(0), os.tcgetpgrp(0) == os.getpgrp(), flush=True)\n"
        "while not seen: time.sleep(0.01)\n"
        "time.sleep(0.3)\n"
        "raise SystemExit(40 + len(seen))\n"
    )
    ours, theirs = os.openpty()
    argv = ("run", "--port", "0", sys.executable, "-c", script)
    process = home.start(*argv, preexec_fn=lambda: os.login_tty(theirs), pass_fds=[theirs])
    os.close(theirs)
    with open(ours, "rb+", buffering=0) as keyboard:
        assert keyboard.readline() == b"ready True True\r\n"
        keyboard.write(b"\x03")
        assert process.wait(30) == 41


def test_a_missing_agent_gets_one_line(home):
    done = home.scrimp("run", "no-such-agent", check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "Cannot find 'no-such-agent'" in done.stderr


@pytest.mark.parametrize(
    ("env", "files", "reason"),
    [
        ({"CLAUDE_CODE_USE_BEDROCK": "1"}, {}, "Amazon Bedrock"),
        ({}, {".claude/settings.json": '\ufeff{"env": {"CLAUDE_CODE_USE_VERTEX": 1}}'}, "Vertex"),
        ({}, {".claude/settings.json": '{"env": {},}'}, "not valid JSON"),
        ({}, {".claude/remote-settings.json": '{"model": "opus"}'}, "organisation's settings"),
        (
            {},
            {"p/.claude/settings.local.json": '{"env": {"HTTPS_PROXY": "x"}}'},
            "sets HTTPS_PROXY",
        ),
    ],
)
def test_claude_runs_direct_when_its_settings_lead_elsewhere(home, env, files, reason):
    for name, content in files.items():
        home.write(name, content)
    claude = home.write("bin/claude", '#!/bin/sh\necho "$@" "${ANTHROPIC_BASE_URL:-direct}"\n')
    claude.chmod(0o700)
    done = home.scrimp("run", claude, "-p", "hi", env=env, cwd=home.repository("p"))
    assert (done.stdout, reason in done.stderr) == ("-p hi direct\n", True)


def test_an_upstream_command_that_fails_is_reported_and_requests_get_502(home):
    home.configure(
        f'[upstreams.anthropic]\nurl = "http://127.0.0.1:{free_port()}"\ncommand = "false"'
    )
    with Terminal(home) as terminal:
        assert terminal.ready().ask() == 502
        assert "ended with code 1" in terminal.leave()


def test_one_command_starts_a_bridge_the_proxy_and_claude_code(home):
    need_client("claude")
    port, totals, stopped = free_port(), home.path / "served.json", home.path / "stopped"
    command = [sys.executable, "-m", "support.bridge", str(port), str(totals)]
    home.configure(
        f'port = 0\n[upstreams.anthropic]\nurl = "http://127.0.0.1:{port}"\n'
        f'command = {json.dumps(command)}\nstop_command = "touch {stopped}"'
    )
    env = {"PYTHONPATH": str(ROOT / "tests"), "ANTHROPIC_AUTH_TOKEN": "made-up"}
    args = ("-p", "hi", "--permission-mode", "acceptEdits")
    home.scrimp("run", "claude", *args, env=env, cwd=home.repository())

    assert stopped.exists()
    assert socket.socket().connect_ex(("127.0.0.1", port))
    (row,) = home.report("model")["rows"]
    assert (row["model"], billed(row)) == (
        "gemini-3.8-flash-tiered",
        json.loads(totals.read_text()),
    )
    assert row["cost_usd"] == pytest.approx((13_500 * 1.5 + 25_000 * 0.15 + 222 * 7.5) / 1e6)


@pytest.mark.skipif(sys.platform == "win32", reason="a folder in use cannot be deleted")
def test_a_deleted_working_folder_gets_one_line(home):
    script = f'mkdir gone; cd gone; rmdir ../gone; "{sys.executable}" -m scrimp run -- true'
    done = subprocess.run(["/bin/sh", "-c", script], cwd=home.path, capture_output=True, text=True)
    assert done.stderr == "scrimp: The current folder has been deleted. Change to another.\n"


def test_a_program_that_cannot_be_pointed_at_the_users_upstream_is_not_run(home):
    home.write(".env", "OPENAI_BASE_URL=https://gateway.test/v1")
    program = ("--", sys.executable, "-c", "print('ran')")
    assert home.scrimp("run", *program, cwd=home.path).stdout == "ran\n"
    flag = "--upstream=anthropic=http://127.0.0.1:9"
    done = home.scrimp("run", flag, *program, cwd=home.path, check=False)
    assert (done.returncode, done.stdout) == (1, "") and "your anthropic upstream" in done.stderr


@pytest.mark.parametrize(
    ("agent", "upstream", "file", "text"),
    [
        ("gemini", "gemini", "project/.env", "HTTPS_PROXY=http://proxy.test"),
        ("gemini", "gemini", ".gemini/settings.json", "{"),
        ("aider", "anthropic", "project/.env", "OPENAI_API_BASE=https://gateway.test"),
        ("codex", "openai", ".codex/config.toml", "model ="),
        ("opencode", "anthropic", ".config/opencode/opencode.json", "{"),
    ],
)
def test_no_agent_is_run_past_the_users_upstream(home, agent, upstream, file, text):
    home.write(file, text)
    (program := home.write(f"bin/{agent}", "#!/bin/sh\necho ran\n")).chmod(0o700)
    options = {"cwd": home.repository(), "env": {"GEMINI_API_KEY": "k"}, "check": False}
    done = home.scrimp("run", f"--upstream={upstream}=http://127.0.0.1:9", program, **options)
    assert (done.returncode, done.stdout) == (1, "") and f"your {upstream} upstream" in done.stderr


def test_settings_are_merged_at_any_depth_and_the_later_file_wins(home):
    deep = '{"a":' * 3000 + "1" + "}" * 3000
    for folder, auth in ((".", "oauth-personal"), ("project", "gemini-api-key")):
        text = json.dumps({"a": "DEEP", "security": {"auth": {"selectedType": auth}}})
        home.write(f"{folder}/.gemini/settings.json", text.replace('"DEEP"', deep))
    (gemini := home.write("bin/gemini", "#!/bin/sh\necho $GOOGLE_GEMINI_BASE_URL\n")).chmod(0o700)
    done = home.scrimp("run", gemini, env={"SCRIMP_PORT": "0"}, cwd=home.repository())
    assert done.stdout.startswith("http://127.0.0.1:")


def test_ssl_meters_claude_without_losing_its_organisations_settings(home):
    home.write(".claude/remote-settings.json", '{"model": "opus"}')
    claude = home.write("bin/claude", '#!/bin/sh\necho "$ANTHROPIC_BASE_URL $HTTPS_PROXY"\n')
    claude.chmod(0o700)
    done = home.scrimp("run", "--ssl", claude, env={"SCRIMP_PORT": "0"}, cwd=home.repository())
    assert done.stdout.startswith(" http://")
