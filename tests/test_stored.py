"""Each folder of `stored/` is a ledger and a `.scrimp/` as a release wrote them. Never edit one."""

import shutil
from pathlib import Path

import pytest

from scrimp.handoff import store
from scrimp.handoff.records import Handoff, TaskState, Validations
from support.home import billed


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda p: p.name)
def project(request, home):
    home.write(".local/share/scrimp/ledger.db", (request.param / "ledger.db").read_bytes())
    shutil.copytree(request.param / "state", home.repository() / ".scrimp")
    return home.repository()


def test_the_ledger_opens_whole_without_its_logs(home, project):
    totals = home.report()["totals"]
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
