"""Each folder of `stored/` is a ledger and a `.scrimp/` as a release wrote them. Never edit one."""

import json
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from scrimp.core.errors import ScrimpError
from scrimp.handoff import store
from scrimp.handoff.records import Handoff, TaskState, Validations
from scrimp.ledger.database import ledger_path, open_ledger
from support.dialects import Talk
from support.home import billed
from support.proxy import serving

STORED = sorted(Path(__file__).with_name("stored").iterdir())


def restore(home, folder):
    for path in folder.glob("*.db"):
        home.write(f".local/share/scrimp/{path.name}", path.read_bytes())
    shutil.copytree(folder / "state", home.repository() / ".scrimp")
    return home.repository()


@pytest.fixture(params=STORED, ids=lambda folder: folder.name)
def project(request, home):
    return restore(home, request.param)


def test_the_ledger_opens_whole_without_its_logs(home, project):
    totals = home.report("--source", "claude")["totals"]
    assert billed(totals) == {
        "requests": 3,
        "input_tokens": 300,
        "cache_write_tokens": 0,
        "cache_read_tokens": 0,
        "output_tokens": 30,
    }
    assert totals["cost_usd"] == 0.00135


def test_the_task_validation_and_handoff_open_and_are_still_trusted(project):
    task = store.trusted(project, TaskState).task
    assert (task.title, task.decisions) == ("Fix input validation", ["Reject bad input"])
    assert [(run.command, run.exit_code) for run in store.trusted(project, Validations).runs] == [
        ("true", 0)
    ]
    handoff = store.trusted(project, Handoff)
    assert (handoff.task, handoff.conversation.last_reply) == (task, "Done.")


@pytest.mark.parametrize("folder", STORED[1:], ids=lambda folder: folder.name)
def test_what_the_proxy_stored_still_counts_and_its_cuts_are_sent_again(home, folder):
    restore(home, folder)
    then = json.loads((folder / "proxied.json").read_bytes())
    assert billed(home.report()["totals"]) == billed(then["totals"])
    home.scrimp("verify")
    with Talk.Api() as api, serving(home, anthropic=api.url) as proxy:
        talk = Talk(api)
        talk.items = then["messages"]
        talk.say(proxy)
        assert talk.results() == then["sent"]
    assert "scrimp receipts" in then["sent"][0]


def test_a_hot_path_does_not_outwait_a_writer_to_migrate(home):
    restore(home, STORED[0])
    with closing(sqlite3.connect(ledger_path(), check_same_thread=False)) as older:
        older.executescript("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE")
        (release := threading.Timer(5, older.rollback)).start()
        with pytest.raises(ScrimpError, match="Another process"), open_ledger(wait_s=0.05):
            pass
        release.cancel()
    assert home.report("--source", "claude")["totals"]["requests"] == 3
