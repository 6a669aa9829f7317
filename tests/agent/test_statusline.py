"""The real command, given what Claude Code gives it."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import platformdirs
import psutil
import pytest

from scrimp.agent import pricer
from scrimp.ledger.database import ledger_path
from scrimp.system import folders
from scrimp.system.faults import faults_path
from support.claude_logs import START, reply, transcript
from support.home import SCRIMP
from support.proxy import eventually
from support.terminal import Terminal

PLAIN = {"NO_COLOR": "1"}
HEAVY = {"click", "aiohttp", "rich", "genai_prices"}


def recent(n, **fields):
    return reply(n, time.time() - START / 1000, **{"fresh": 100_000, "output": 0, **fields})


def asking(home, session="s1", **more):
    path = home.path / f".claude/projects/-srv-shop/{session}.jsonl"
    return json.dumps({"session_id": session, "transcript_path": str(path), **more})


def line(home, request=None, env=PLAIN):
    return home.scrimp("statusline", input=request or asking(home), env=env).stdout


def data(home, request=None):
    return json.loads(line(home, request, {"SCRIMP_JSON": "1"}))


def imported(home):
    done = home.scrimp("statusline", input=asking(home), env={"PYTHONPROFILEIMPORTTIME": "1"})
    return {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}


@pytest.fixture
def started(home):
    """A conversation with one turn of $0.30, whose model is priced."""
    transcript(home, [recent(1, usage={"cache_read_input_tokens": 0})])
    home.index()


def test_it_waits_for_its_own_first_turn(home, started):
    assert line(home, asking(home, "new")) == "waiting for first turn...\n"
    assert home.scrimp("statusline", "--json", input=asking(home, "new")).stdout == "null\n"
    assert line(home, "{}").startswith("turn 1 [sonnet-4-6] | ctx: 100k/1M (10.0%)")


def test_it_reads_its_own_conversation_and_subagents_and_nothing_else(home, started):
    assert data(home)["cost_session"] == 0.3
    transcript(home, [recent(2, session="s2")], "s2")
    transcript(home, [recent(3, fresh=150_000)], append=True)
    assert (data(home)["delta_in"], data(home)["cost_today"]) == (50_000, 0.75)

    transcript(home, [recent(4, isSidechain=True, agentId="a")], "s1/subagents/deep/agent-a")
    assert (data(home)["ctx"], data(home)["cost_session"]) == (150_000, 1.05)

    assert data(home, asking(home, "s2"))["cost_session"] == 0.3
    assert data(home)["cost_today"] == 1.35


def test_what_each_path_loads(home, started):
    transcript(home, [recent(2)], append=True)
    assert {"msgspec"} == imported(home) & {"msgspec", *HEAVY}
    assert not imported(home) & {"msgspec", "sqlite3", "pathlib", "tomllib", *HEAVY}


def test_the_countdown_ticks_while_nothing_is_new(home, started):
    transcript(home, [recent(2, usage={"cache_creation_input_tokens": 8000})], append=True)
    assert "cache: 4m left, rebuild $0.030" in line(home)
    later = "import time; time.time = lambda now=time.time(): now + 301;"
    later += "from scrimp.__main__ import main; main()"
    done = home.execute(sys.executable, "-c", later, "statusline", input=asking(home), env=PLAIN)
    assert "cache: expired, rebuild $0.030 | idle 5m" in done.stdout


def test_claude_codes_own_figures_are_used(home, started):
    transcript(home, [recent(2, usage={"cache_creation_input_tokens": 8000})], append=True)
    now = round(time.time())
    request = asking(
        home,
        context_window={"context_window_size": 200_000},
        rate_limits={"five_hour": {"used_percentage": 85.2, "resets_at": now + 630}},
        prompt_cache={"ttl": "5m", "expires_at": now + 150, "recache_tokens_if_cold": 8000},
    )
    shown = line(home, request)
    for part in ("108k/200k (54.0%)", "2m left, rebuild $", "API-equiv.", "quota: 5h 85% (10m)"):
        assert part in shown
    assert (data(home, request)["quota_pct"], data(home)["quota_pct"]) == (85.2, None)


def test_a_change_of_settings_shows_at_once(home, started):
    assert "\x1b[32m10.0%" in line(home, env={})
    home.configure("warn_pct = 5")
    assert "\x1b[33m10.0%" in line(home, env={})
    assert "\x1b[31m10.0%" in line(home, env={"SCRIMP_CRIT_PCT": "9"})
    assert "\x1b" not in line(home, env={"SCRIMP_COLOR": "false"})
    home.configure("warn_pct = 500")
    *shown, problem = line(home).splitlines()
    assert shown[0].startswith("turn 1") and problem.startswith("scrimp: ")
    assert "warn_pct" in problem


def test_the_width_is_columns_or_the_controlling_terminals(home, started):
    assert line(home, env={"COLUMNS": "200"}).count("\n") == 1
    assert line(home, env={"COLUMNS": "120"}).count("\n") == 2
    for columns, lines in ((200, 1), (120, 2)):
        with Terminal(
            home, "sh", "-c", "echo {} | scrimp statusline | cat", columns=columns
        ) as tty:
            assert tty.finish().count("\n") == lines


def test_a_new_model_is_unpriced_until_one_background_process_has_priced_it(home):
    home.write("scrimp/__init__.py", "raise SystemExit('the repository was run')")
    transcript(home, [recent(1)])
    assert "turn unpriced, sess unpriced, today unpriced" in line(home)
    eventually(lambda: not pricer.claim_path().exists())
    assert "turn $0.300" in line(home)


def test_pricers_do_not_pile_up_and_a_dead_one_is_replaced(home, started):
    def pricers():
        found = psutil.process_iter(["cmdline", "cwd"])
        mine = [p.info["cmdline"] for p in found if p.info["cwd"] == str(home.path)]
        return [argv for argv in mine if argv and "scrimp.agent.pricer" in argv]

    pricer.claim_path().touch()
    os.utime(pricer.claim_path(), (0, time.time() - pricer.RETRY_S - 1))
    home.configure('[[prices]]\nmodel = "claude-*"\nfactor = 2')
    with closing(sqlite3.connect(ledger_path(), isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        for _ in range(3):
            assert data(home)["cost_turn"] == 0.3
        assert len(pricers()) == 1
    eventually(lambda: not pricer.claim_path().exists())
    assert data(home)["cost_turn"] == 0.6


@pytest.mark.parametrize("locking", ["NORMAL", "EXCLUSIVE"])
def test_a_locked_ledger_shows_the_last_turn_and_loses_nothing(home, started, locking):
    line(home)
    transcript(home, [recent(2)], append=True)
    with closing(sqlite3.connect(ledger_path(), isolation_level=None)) as db:
        db.executescript(f"PRAGMA locking_mode = {locking}; BEGIN EXCLUSIVE")
        assert line(home).startswith("turn 1 ")
    assert line(home).startswith("turn 2 ")
    assert "locked" in faults_path().read_text()


@pytest.mark.parametrize(
    "request_",
    [
        " ",
        "\x00{",
        "[" * 100_000,
        '{"session_id": 5, "transcript_path": "a\\u0000.jsonl", "rate_limits": [1]}',
        '{"context_window": {"context_window_size": NaN}, "prompt_cache": {"ttl": {}}}',
    ],
    ids=range(5),
)
def test_bad_input_shows_the_latest_conversation(home, started, request_):
    assert line(home, request_).startswith("turn 1 ")


def test_nothing_makes_it_fail(home, started):
    line(home)
    for kept in (folders.data_folder() / "statusline").iterdir():
        kept.write_text('{"version"')
    assert line(home).startswith("turn 1 ")

    os.mkfifo(home.path / ".claude/projects/-srv-shop/pipe.jsonl")
    assert line(home, asking(home, "pipe")).startswith("waiting")

    shown = line(home, env={"XDG_DATA_HOME": str(home.write("a-file", "x"))})
    assert shown.startswith("scrimp: Cannot create the ledger") and shown.count("\n") == 1

    gone = subprocess.run(f"{SCRIMP} statusline <&- >&-", shell=True, capture_output=True)
    assert gone.returncode == 0 and b"Traceback" not in gone.stderr


def test_it_is_in_the_help(home):
    assert "statusline" in home.scrimp("--help").stdout
    assert '"statusLine"' in home.scrimp("statusline", "--help").stdout


@pytest.mark.parametrize("xdg", ["", "relative", "/srv/xdg"])
def test_the_folders_are_the_platforms(monkeypatch, xdg):
    monkeypatch.setenv("XDG_DATA_HOME", xdg)
    monkeypatch.setenv("XDG_CONFIG_HOME", xdg)
    assert folders.data_folder() == platformdirs.user_data_path("scrimp", appauthor=False)
    assert folders.config_file().parent == platformdirs.user_config_path("scrimp", appauthor=False)
