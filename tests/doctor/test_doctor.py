"""`scrimp doctor`."""

import json
import sqlite3
from contextlib import closing

import pytest

from scrimp.ledger.database import ledger_path
from scrimp.system.faults import faults_path, note_fault
from support import claude_logs
from support.clients import CODEX_ENV
from support.loopback import free_port
from support.proxy import serving

CHECKS = {"config", "ledger", "logs", "hooks", "proxy", "upstreams", "faults"}


@pytest.fixture(autouse=True)
def port(home):
    home.env["SCRIMP_PORT"] = str(port := free_port())
    return port


def doctor(home, **env):
    """The exit code, and what is not well, by check."""
    done = home.scrimp("doctor", "--json", env=env, check=False)
    findings, found = json.loads(done.stdout)["findings"], {}
    assert {finding["check"] for finding in findings} >= CHECKS
    for finding in findings:
        if finding["status"] != "ok":
            assert finding["remedy"] and "The check failed" not in finding["message"]
            found[finding["check"]] = found.get(finding["check"], "") + finding["message"]
    return done.returncode, found


def test_a_sound_installation_with_its_proxy(home):
    claude_logs.transcript(home, [claude_logs.reply(1)])
    with serving(home) as proxy:
        assert doctor(home, ANTHROPIC_BASE_URL=proxy.url) == (0, {})
        screen = home.scrimp("doctor").stdout
    assert proxy.url in screen and screen.endswith("0 problems, 0 warnings.\n"), screen


def test_warnings_leave_the_exit_code_alone(home):
    claude_logs.transcript(home, [claude_logs.reply(1, model="home-made")])
    claude_logs.transcript(home, '{"type":"assistant","message":{"usage":\n', append=True)
    home.configure('log_folders.codex = ["~/gone"]\nupstreams.a.url = "http://gateway.invalid"')
    home.index()
    ledger_path().chmod(0o644)
    note_fault("testing the doctor", OSError("No space left on device"))
    home.write(faults_path(), b'\xff\n[1]\n{"at": "x"}\n', append=True)
    home.write(ledger_path().with_name("prices.json"), "{")
    code, found = doctor(home)
    assert code == 0 and "refreshed prices are damaged" in found["prices"]
    assert "home-made (1 request)" in found["prices"] and "other users" in found["ledger"]
    assert "s1.jsonl" in found["logs"] and "~/gone does not exist" in found["logs"]
    assert "testing the doctor (1 time" in found["faults"] and "unencrypted" in found["upstreams"]


def test_it_works_when_everything_is_broken_and_changes_nothing(home):
    home.configure("[guard")
    home.write(".claude/settings.json", "{oops")
    home.write(ledger_path(), b"no database" * 100)
    code, found = doctor(home)
    assert code == 1 and "TOML" in found["config"] and "damaged" in found["ledger"]
    assert "not valid JSON" in found["hooks"]
    assert ledger_path().read_bytes() == b"no database" * 100


def test_settings_that_keep_the_proxy_from_starting(home, port):
    home.configure(f'host = "0.0.0.0"\nupstreams.anthropic = "http://localhost:{port}"')
    code, found = doctor(home)
    assert code == 1 and "needs a token" in found["proxy"] and "own port" in found["upstreams"]


def test_a_newer_ledger(home):
    home.index()
    with closing(sqlite3.connect(ledger_path())) as db:
        db.execute("PRAGMA user_version = 99")
    code, found = doctor(home)
    assert code == 1 and "format 99" in found["ledger"]


def test_a_base_url_that_leads_to_no_scrimp(home, port):
    url = f"http://127.0.0.1:{port}"
    home.write(".codex/config.toml", f'openai_base_url = "{url}/v1"')
    code, found = doctor(home, ANTHROPIC_BASE_URL=f"{url}/t/secret-id/anthropic", **CODEX_ENV)
    assert code == 1 and "secret-id" not in found["upstreams"]
    assert f"codex's settings points at port {port}, where scrimp is not" in found["upstreams"]
    assert "ANTHROPIC_BASE_URL is from a `scrimp run` that ended" in found["upstreams"]
