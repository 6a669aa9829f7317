"""The journal locates tampering, and survives concurrent writers and kills."""

import hashlib
import json
import subprocess
import sys
import time

import pytest
from msgspec.structs import astuple

from scrimp.guard.decisions import allow, decide
from scrimp.guard.rules import Situation, Verdict
from scrimp.ledger import journal
from scrimp.ledger.database import open_ledger, transaction
from scrimp.system import inbox
from support.in_process import proxying
from support.proxy import eventually
from support.strict_api import Client, StrictApi

WRITER = """
import itertools, sys
from scrimp.ledger import journal
from scrimp.ledger.database import open_ledger, transaction
from scrimp.system import inbox
with open_ledger() as db:
    for n in range(int(sys.argv[2])):
        inbox.leave("event", [sys.argv[1], n])
        journal.collect(db)
        with transaction(db):
            journal.append(db, "pair", n)
            journal.append(db, "pair", n)
"""


def add(db, count):
    with transaction(db):
        for n in range(count):
            journal.append(db, "test", f"value {n}")


@pytest.fixture
def db():
    with open_ledger() as db:
        add(db, 6)
        db.executescript("DROP TRIGGER journal_unchanged; DROP TRIGGER journal_kept")
        db.create_function("sha", 1, lambda text: hashlib.sha256(text.encode()).hexdigest())
        yield db


def breaks(db):
    return [astuple(each) for each in journal.check(db).breaks]


EDIT = "UPDATE journal SET entry = replace(entry, 'value', 'other') WHERE number = {0};"
REHASH = EDIT + "UPDATE journal SET hash = sha(entry) WHERE number = {0};"
SWAP = """UPDATE journal SET number = 0 WHERE number = 2;
    UPDATE journal SET number = 2 WHERE number = 5;
    UPDATE journal SET number = 5 WHERE number = 0"""


@pytest.mark.parametrize(
    ("tampering", "found"),
    [
        ("", []),
        *((edit.format(n), [(n, n, "edited")]) for n in (1, 3, 6) for edit in (EDIT, REHASH)),
        ("UPDATE journal SET hash = 'x' WHERE number = 3", [(3, 3, "edited")]),
        ("UPDATE journal SET kind = 'x' WHERE number = 3", [(3, 3, "edited")]),
        ("UPDATE journal SET entry = x'ff' WHERE number = 3", [(3, 3, "edited")]),
        ("DELETE FROM journal WHERE number = 1", [(1, 1, "removed")]),
        ("DELETE FROM journal WHERE number IN (3, 4)", [(3, 4, "removed")]),
        ("DELETE FROM journal WHERE number > 4", [(5, 6, "removed")]),
        ("DELETE FROM journal", [(1, 6, "removed")]),
        (SWAP, [(2, 2, "reordered"), (5, 5, "reordered")]),
    ],
)
def test_tampering_is_located_and_later_entries_do_not_hide_it(db, tampering, found):
    db.executescript(tampering)
    assert breaks(db) == found
    add(db, 2)
    assert breaks(db) == found


def test_a_noted_head_shows_a_chain_that_was_cut_back_with_its_head(db, home):
    head = journal.check(db).head
    assert head in home.scrimp("verify", "--head", head).stdout
    db.executescript(
        "DELETE FROM journal WHERE number = 6;"
        "REPLACE INTO journal_head SELECT 1, number, hash FROM journal WHERE number = 5"
    )
    assert breaks(db) == []
    assert home.scrimp("verify", "--head", head, check=False).returncode == 3


@pytest.mark.parametrize("head", ["", " ", "\udcff"], ids=range(3))
def test_a_head_that_was_lost_vouches_for_nothing(db, home, head):
    for files in ([], [home.write("models.json", "[]")]):
        assert home.scrimp("verify", "--head", head, *files, check=False).returncode == 3


def test_the_ledger_refuses_to_change_an_entry():
    with open_ledger() as db:
        add(db, 1)
        for statement in ("DELETE FROM journal", "UPDATE journal SET hash = ''"):
            with pytest.raises(db.IntegrityError, match="append-only"):
                db.execute(statement)


def test_concurrent_writers_and_kills_leave_a_valid_chain_with_each_event_once(home):
    def writer(name, count):
        return subprocess.Popen([sys.executable, "-c", WRITER, name, str(count)], env=home.env)

    with open_ledger() as db:
        steady = [writer(name, 40) for name in "ab"]
        for name in "xyz":
            doomed = writer(name, 10**9)
            try:
                eventually(lambda: [name, 2] in [e.data for e in journal.entries(db, "event")])  # noqa: B023
            finally:
                doomed.kill()
                doomed.wait()
        assert [each.wait(60) for each in steady] == [0, 0]
        journal.collect(db)
        events = [tuple(entry.data) for entry in journal.entries(db, "event")]
        assert len(events) == len(set(events))
        assert {(name, n) for name in "ab" for n in range(40)} <= set(events)
        assert len(list(journal.entries(db, "pair"))) % 2 == 0
        assert breaks(db) == []


def test_an_event_is_entered_once_even_if_its_file_outlives_the_commit(db, monkeypatch):
    inbox.leave("event", "\udcff")
    with monkeypatch.context() as killed:
        killed.setattr(inbox, "remove", lambda name: None)
        journal.collect(db)
    journal.collect(db)
    assert [entry.data for entry in journal.entries(db, "event")] == ["\udcff"]
    assert (inbox.waiting(), breaks(db)) == ([], [])


def test_requests_receipts_and_guard_decisions_are_journalled_without_their_text(home):
    home.scrimp("compress", input="a private line\n" * 500)
    decide("hook", Situation("s"), [Verdict("day", True, "Spent.", "0badcafe")])
    allow("0badcafe")
    began = time.time() * 1000 - 1
    with StrictApi() as api, proxying(api) as proxy:
        client = Client()
        for _ in range(3):
            client.say(proxy, "a private line")
    entries = [json.loads(text) for (text,) in home.sql("SELECT entry FROM journal")]
    assert {entry["kind"] for entry in entries} == {"receipt", "guard", "override", "requests"}
    requests = [row for entry in entries if entry["kind"] == "requests" for row in entry["data"]]
    assert [row[5][3] for row in requests] == [usage["output_tokens"] for usage in api.usages]
    assert all(row[1] >= began for row in requests)
    assert "private" not in str(entries)
    assert json.loads(home.scrimp("verify", "--json").stdout)["valid"]
