"""Every command is either run here with sockets forbidden, or listed with its reason for one."""

import json
import shlex
import sys

import click
import pytest

from scrimp.cli.main import cli
from support.catalogues import ACME
from support.claude_logs import reply, transcript, user

#: What each needs a socket for.
ONLINE = {
    "run": "forwarding",
    "serve": "forwarding",
    "doctor": "the port of scrimp's own proxy, on loopback",
    "team init": "the team's PostgreSQL",
    "team push": "the team's PostgreSQL",
    "invoke": "--allow-network",
    "prices check": "--allow-network",
    "prices update": "--allow-network",
    "prices discover": "--allow-network",
}
#: Arguments that make each do its work. `dashboard` without --html listens on loopback,
#: and `skeleton --download-model` needs --allow-network.
OFFLINE = {
    "overview": "",
    "report": "daily",
    "layers": "",
    "cache": "",
    "sessions": ". --source claude",
    "dashboard": "--html page.html",
    "top": "--once",
    "statusline": "",
    "replay": "",
    "savings": "",
    "compress": "",
    "wrap": "-- git --version",
    "skeleton": "main.py",
    "benchmark": "--file main.py",
    "receipts": "",
    "audit": ".",
    "cbom": ".",
    "task start": "Another",
    "task show": "",
    "task trust": "",
    "task done": "",
    "next add": "Test",
    "next done": "1",
    "decision add": "Plain",
    "validate run": "--command 'git --version' --force",
    "handoff": ".",
    "resume": ".",
    "status": ".",
    "prices show": "",
    "providers list": "",
    "providers validate": f"--definition '{json.dumps(ACME)}'",
    "route": "review production credentials",
    "calibrate": ". --file samples.jsonl",
    "guard": "",
    "guard allow": "abcdef",
    "guard check": "",
    "experiment start": "",
    "experiment report": "",
    "experiment stop": "",
    "tune": "",
    "tune apply": "profile --yes",
    "tune history": "",
    "tune rollback": "",
    "verify": "",
    "plugins list": "",
    "team export": "machine.jsonl",
    "init": "",
    "hooks show": "",
    "hooks install": "--agent claude-code",
    "mcp": "",
    "import": "",
    "uninstall": "",
}
#: These report that there is nothing to act on.
MAY_FAIL = {"guard allow", "guard check", "import", "tune apply", "tune rollback"}

#: Python loads this in every process, workers included. An event loop wakes itself through a
#: socket pair, which has no address.
HOOK = """
import os, sys

def watch(event, args):
    if event.startswith("socket.") and event != "socket.gethostname":
        if event != "socket.__new__" or args[1] != 1:  # AF_UNIX
            with open(os.environ["SOCKET_LOG"], "a") as log:
                log.write(event + "\\n")
            raise RuntimeError("sockets are forbidden")

open(os.environ["SOCKET_LOG"], "a").close()
sys.addaudithook(watch)
"""


def commands(group, prefix=""):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if not isinstance(command, click.Group) or command.invoke_without_command:
            yield prefix + name
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")


@pytest.fixture
def watched(home):
    """The environment that installs the hook, and the file of what it saw."""
    log = home.path / "sockets.log"
    folder = home.write("hook/sitecustomize.py", HOOK).parent
    return {"PYTHONPATH": str(folder), "SOCKET_LOG": str(log)}, log


def test_every_command_is_classified():
    assert sorted(commands(cli)) == sorted([*ONLINE, *OFFLINE]), "add it to OFFLINE or ONLINE"


def test_the_hook_sees_a_socket(home, watched):
    env, log = watched
    home.execute(sys.executable, "-c", "import socket; socket.socket()", env=env, check=False)
    assert log.read_text() == "socket.__new__\n"


@pytest.mark.parametrize("name", [*OFFLINE, "hook claude-code"])
def test_an_offline_command_opens_no_socket(home, watched, name):
    env, log = watched
    here = home.repository()
    transcript(home, [user(0), reply(1), user(2), reply(3, model="unheard-of")])
    home.write("project/CLAUDE.md", "Be brief.\n")
    home.write("project/main.py", "def main():\n    return 1\n")
    identity = dict.fromkeys(("provider", "model", "tokenizer", "scope"), "a")
    home.write("project/samples.jsonl", [{"text": "some text", "outputTokens": 3, **identity}] * 10)
    if name.startswith(("task", "next", "decision", "validate", "handoff", "resume", "status")):
        home.scrimp("task", "start", "Fix it", cwd=here)
        home.scrimp(*(["task", "done"] if name == "task start" else ["next", "add", "A"]), cwd=here)
    if name in ("experiment report", "experiment stop"):
        home.scrimp("experiment", "start")
    event = json.dumps({"hook_event_name": "Stop", "session_id": "s1", "cwd": str(here)})
    words = shlex.split(f"{name} {OFFLINE.get(name, '')}")
    done = home.scrimp(*words, env=env, cwd=here, input=event, check=False)
    assert log.read_text() == ""
    assert done.returncode in (0, name in MAY_FAIL) and "Traceback" not in done.stderr, done.stderr
