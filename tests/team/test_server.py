"""The team ledger, on a real PostgreSQL."""

import json
import random
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from scrimp.cli.main import cli
from scrimp.core.turn import Entry, Usage
from scrimp.ledger import rollup
from scrimp.ledger.database import open_ledger, transaction
from scrimp.system.faults import faults_path
from scrimp.team import outgoing, pushing
from scrimp.team.server import open_server
from support.browser import chromium, dashboard, settle, visit
from support.claude_logs import reply, transcript, user
from support.postgres import OWNER_PASSWORD, PROGRAMS, postgres
from support.proxy import eventually
from support.turns import at, store, turn

pytestmark = pytest.mark.skipif(not PROGRAMS, reason="needs Debian's postgresql package")
HOUR_MS = 3_600_000
TOKEN = "a-made-up-token-of-some-length"


@pytest.fixture(scope="module")
def server():
    with postgres() as running:
        running.passwords = {"owner": OWNER_PASSWORD}
        yield running


class Team:
    """Runs commands in this process, as one person on one of their machines."""

    def __init__(self, server, home, monkeypatch):
        self.server, self.home, self.set = server, home, monkeypatch.setenv
        server.empty()
        self.add("--member", "ann:web", "--member", "bob:data", "--viewer", "vera")

    def add(self, *args):
        said = self.be("owner").run("team", "init", *args)
        for file in self.home.path.glob("owner/team/*.password"):
            self.server.passwords[file.stem] = file.read_text().strip()
        assert not any(password in said for password in self.server.passwords.values())

    def url(self, person):
        return self.server.url(person, self.server.passwords[person])

    def be(self, person, machine=""):
        self.env = {
            "SCRIMP_HOME": str(self.home.path / f"{person}{machine}"),
            "SCRIMP_TEAM_URL": self.url(person),
        }
        for name, value in self.env.items():
            self.set(name, value)
        return self

    def run(self, *args, code=0):
        done = CliRunner().invoke(cli, args, catch_exceptions=False)
        assert done.exit_code == code, done.output
        return done.output if code else done.stdout

    def json(self, *args):
        return json.loads(self.run(*args, "--json"))

    def push(self, *turns):
        store(*turns)
        return self.run("team", "push")

    def requests(self):
        return self.json("report", "--team")["totals"]["requests"]

    def sql(self, person, query):
        with open_server(self.url(person)) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else cursor.rowcount


@pytest.fixture
def team(server, home, monkeypatch):
    return Team(server, home, monkeypatch)


def season(model="claude-sonnet-4-6", project="/srv/shop"):
    """Over three months, with a turn in every hour of the day."""
    start, said = at("2026-08-29T00:00Z"), [Entry("user", 900), Entry("reply", 90)]
    where = {"project": project, "entries": said}
    return [
        turn(start + n * 7 * HOUR_MS, 1000 + n, model, session=f"s{n // 30}", **where)
        for n in range(240)
    ]


def test_the_teams_reports_are_the_members_own_and_their_sum(team):
    team.be("ann").push(*season(), turn(model="unheard-of", billing="subscription", session="x"))
    team.be("bob").push(*season("claude-haiku-4-5", "/home/bob/shop"))
    for words in (
        "daily -z Asia/Kathmandu -b",
        "monthly -z Pacific/Kiritimati",
        "monthly -z America/Los_Angeles -s 2026-09-03",
        "weekly",
        "model -u 2026-10-01",
    ):
        own = team.be("ann").json("report", *words.split())
        assert team.json("report", *words.split(), "--team") == own
        assert team.be("vera").json("report", *words.split(), "--team", "--group", "web") == own
    own = {person: team.be(person).json("report")["totals"] for person in ("ann", "bob")}
    found = team.be("vera").json("report", "person", "--team")
    assert found["rows"] == [
        {"person": "ann", "group": "web", **own["ann"]},
        {"person": "bob", "group": "data", **own["bob"]},
    ]
    for field in ("requests", "total_tokens", "cost_usd"):
        assert found["totals"][field] == pytest.approx(own["ann"][field] + own["bob"][field])
    assert [row["project"] for row in team.json("report", "project", "--team")["rows"]] == ["shop"]
    assert "data" in team.run("report", "group", "--team")
    assert "No person is named" in team.run("report", "--team", "--person", "eve", code=1)


def test_the_teams_layers_are_the_members_own_and_add_up_in_any_period(team):
    turns = season()
    team.be("ann", "-laptop").push(*turns[:30])
    team.be("ann").push(*turns)
    own, pooled = team.json("layers", "-s", "2026-01-01"), team.json("layers", "--team")
    assert pooled["totals"] == own["totals"] and pooled["conversation_count"] == 8
    costs = [{node["name"]: node["cost_usd"] for node in v["layers"]} for v in (own, pooled)]
    assert costs[1] == pytest.approx(costs[0])
    day = team.json("layers", "--team", "-s", "2026-09-10", "-u", "2026-09-10")
    assert sum(n["cost_usd"] for n in day["layers"]) == pytest.approx(day["totals"]["cost_usd"])
    assert "team ledger · 8 conversations" in team.run("layers", "--team")


def test_a_member_neither_reads_nor_changes_anothers_rows(team):
    team.be("ann").push(turn())
    assert team.be("bob").requests() == 0
    assert team.sql("bob", "SELECT person FROM members") == [("bob",)]
    for table in ("turns", "conversations", "layers", "rollup"):
        assert team.sql("bob", f"SELECT * FROM {table}") == []
        assert team.sql("vera", f"SELECT DISTINCT person FROM {table}") == [("ann",)]
        assert [team.sql(other, f"DELETE FROM {table}") for other in ("bob", "vera")] == [0, 0]
    for query in (
        "INSERT INTO conversations VALUES ('ann', 1, 1, '', '', 0, 0)",
        "UPDATE turns SET cost = 0",
        "UPDATE members SET viewer = true",
        "TRUNCATE rollup",
    ):
        with (
            open_server(team.url("bob")) as bob,
            pytest.raises(psycopg.errors.InsufficientPrivilege),
        ):
            bob.execute(query)
    assert team.be("vera").requests() == 1


def test_corrected_withdrawn_and_twice_pushed_requests(team):
    def withdraw():
        with open_ledger() as db, transaction(db):
            db.execute("DELETE FROM observations")
            rollup.refresh(db)
        team.push()

    first = turn("2026-10-01T23:59:59Z")
    assert "1 request" in team.be("ann").push(first)
    assert "up to date" in team.push()
    team.be("ann", "-laptop").push(replace(first, at=first.at + 2000))
    assert team.requests() == 1
    team.push(replace(first, usage=Usage(150_000)))
    [row] = team.json("report", "--team")["rows"]
    assert (row["period"], row["input_tokens"]) == ("2026-10-02", 150_000)
    withdraw()
    [row] = team.json("report", "--team")["rows"]
    assert (row["period"], row["input_tokens"]) == ("2026-10-01", 100_000)
    team.be("ann")
    withdraw()
    assert team.requests() == 0


@pytest.mark.parametrize("order", [1, -1])
def test_a_request_with_no_shared_key_counts_once_between_a_proxy_and_a_log(team, order):
    """The second pair lies across midnight. A third request has the same counts, and no log."""
    times = [at(f"2026-10-01T{each}Z") for each in ("23:50:00", "23:59:59", "23:30:00")]
    live = [turn(each, agent="gemini", source="proxy") for each in times]
    logged = [turn(each + 4000, agent="gemini", anonymous=True) for each in times[:2]]
    for machine, turns in [("-proxy", live), ("-logs", logged)][::order]:
        team.be("ann", machine).push(*turns)
    assert team.requests() == 3
    others = [turn(times[2], 7, agent="gemini", anonymous=True), turn(times[2], anonymous=True)]
    team.be("ann", "-logs").push(*others, turn(times[2], agent="gemini"))
    team.be("bob").push(turn(times[2], agent="gemini", anonymous=True))
    assert team.be("vera").requests() == 7


def parcels(rows):
    """Of machine, agent, source, time, key and output. The key is also the cost."""
    found = {}
    for machine, agent, source, when, key, output in rows:
        new = outgoing.Parcel(len(found), 0, agent, "shop", machine)
        row = key, when, 100, 0, 0, output, key, 1, 0, "api", "agent-reported", source, "model"
        found.setdefault((machine, agent), new).turns.append(row)
    return list(found.values())


@pytest.mark.parametrize("seed", range(5))
def test_accounts_pair_when_each_is_the_others_nearest(team, seed):
    rng, midnight = random.Random(seed), at("2026-10-02T00:00Z")
    rows = [
        (
            rng.randrange(3),
            rng.choice(["", "gemini", "qwen"]),
            rng.choice(["proxy", "log"]),
            midnight + rng.randrange(-3, 3) * HOUR_MS + rng.choice([-1, 0, 1, 5000, 5001]),
            key,
            rng.randrange(12),
        )
        for key in rng.sample(range(1, 10**9), 300)
    ]

    def may_pair(live, logged):
        return (
            (live[2], logged[2], live[5]) == ("proxy", "log", logged[5])
            and live[0] != logged[0]
            and live[1] in ("", logged[1])
            and -5000 <= logged[3] - live[3] <= HOUR_MS
        )

    def nearest(own):
        twins = [each for each in rows if may_pair(own, each) or may_pair(each, own)]
        return min(twins, key=lambda twin: (abs(twin[3] - own[3]), twin[4]), default=None)

    paired = [r for r in rows if r[2] == "proxy" and (twin := nearest(r)) and nearest(twin) == r]
    with open_server(team.url("ann")) as server:
        for parcel in parcels(rows):
            pushing.send(server, [parcel])
    counted = [row[4] for row in rows if row not in paired]
    summed = team.sql("ann", "SELECT sum(turns), sum(cost) FROM rollup WHERE tier = 0")
    assert paired and summed == [(len(counted), sum(counted))]


@pytest.mark.parametrize(("logs_machine", "requests"), [(1, 10_000), (0, 20_000)])
def test_many_identical_requests_are_paired_quickly(team, logs_machine, requests):
    times = [at("2026-10-01T12:00Z") + 300 * n for n in range(10_000)]
    rows = [(0, "gemini", "proxy", when, when, 1) for when in times]
    rows += [(logs_machine, "gemini", "log", when + 100, when + 1, 1) for when in times]
    began = time.monotonic()
    with open_server(team.url("ann")) as server:
        server.execute("SET statement_timeout = '20s'")
        pushing.send(server, parcels(rows))
    assert time.monotonic() - began < 20
    assert team.be("ann").requests() == requests


def test_a_dry_run_shows_what_travels_which_is_no_label_path_or_text(team, home):
    read = {"type": "tool_use", "id": "t", "name": "Read", "input": {"file_path": "/srv/secret.py"}}
    lines = [user(0, "secret plans"), reply(1, message={"content": [read]}), user(2), reply(3)]
    transcript(home, [line | {"sessionId": "secret"} for line in lines], "secret")
    shown = team.be("ann").run("team", "push", "--dry-run")
    assert team.requests() == 0
    team.push()
    [parcel] = map(json.loads, shown.splitlines())
    stored = team.sql("ann", f"SELECT {', '.join(outgoing.TURN_FIELDS)} FROM turns ORDER BY at")
    assert [tuple(each.values()) for each in parcel["turns"]] == stored and len(stored) == 2
    assert "files" in [layer["layer"] for layer in parcel["layers"]]
    everything = [team.sql("owner", f"TABLE {t}") for t in ("turns", "conversations", "layers")]
    assert not any(word in f"{shown}{everything}" for word in ("secret", "/srv"))
    assert team.run("team", "push", "--dry-run") == ""


def test_twenty_members_push_at_once_each_from_two_machines(team):
    people = [f"p{n}" for n in range(20)]
    team.add(*[f"--member={person}" for person in people])
    turns, machines = season()[:60], []
    for machine, part in {"-a": turns[:45], "-b": turns[15:]}.items():
        team.be("ann", machine)
        store(*part)
        with open_ledger() as db:
            machines += outgoing.batches(db, None, {}, lambda _, due: ([] for _ in due))

    def push(job):
        with open_server(team.url(job[0])) as connection:
            pushing.send(connection, job[1])

    with ThreadPoolExecutor(40) as pool:
        list(pool.map(push, [(person, batch) for person in people for batch in machines]))
    rows = team.be("vera").json("report", "person", "--team")["rows"]
    assert {row["person"]: row["requests"] for row in rows} == dict.fromkeys(people, 60)


@pytest.mark.parametrize("victim", ["push", "server"])
def test_a_push_that_ends_half_way_is_finished_by_the_next(team, home, server, victim):
    """A lock on a row that its second batch must replace holds the push there."""
    team.be("ann").push(turn("2026-10-02T12:00Z", session="late"))
    early = [turn() for _ in range(outgoing.BATCH_TURNS)]
    store(*early, turn("2026-10-02T13:00Z", session="late"))
    holder = psycopg.connect(team.url("owner"))
    holder.execute("SELECT FROM scrimp.conversations FOR UPDATE")
    push = home.start("team", "push", env=team.env, stderr=subprocess.PIPE, text=True)
    try:
        eventually(lambda: team.sql("owner", "SELECT 1 FROM pg_locks WHERE NOT granted"))
        if victim == "server":
            server.crash()
            server.start()
            assert push.stderr.read().startswith("scrimp: Cannot use the team ledger")
    finally:
        push.kill()
        push.communicate()
        holder.close()
    assert team.requests() == len(early) + 1
    assert "2 requests in 1 conversation" in team.push()
    assert team.json("report", "--team") == team.json("report")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@/postgres?host={folder}",
        "postgresql://ann:hunter2@/postgres?host={folder}/absent",
        "postgresql://ann:a@hunter2@/postgres",
        "postgresql://ann:hunter2/a@/postgres",
        "postgresql://ann:hunter2%zz@/postgres?host={folder}",
        "postgresql:/ann:hunter2@/postgres",
    ],
)
def test_the_password_is_in_no_message(team, server, url):
    team.be("ann").set("SCRIMP_TEAM_URL", url.format(folder=server.folder))
    for words in ("team init", "team push", "report --team", "dashboard --team"):
        said = team.run(*words.split(), code=1)
        assert said.count("\n") == 1 and "team" in said and "hunter2" not in said


def test_the_stop_hook_pushes_and_waits_for_no_server(team, home):
    def stop(**more):
        event = json.dumps({"hook_event_name": "Stop", "session_id": "s1", "cwd": "/srv/shop"})
        env = team.env | {"SCRIMP_TEAM_AUTO_PUSH": "true"} | more
        assert home.scrimp("hook", "claude-code", input=event, env=env).stdout == ""

    transcript(home, [user(0), reply(1)])
    team.be("ann")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        stop(SCRIMP_TEAM_URL=f"postgresql://ann:hunter2@127.0.0.1:{silent.getsockname()[1]}/team")
        with silent.accept()[0]:  # The hook has ended, and the push has not.
            assert not faults_path().exists()
    eventually(lambda: faults_path().exists() and faults_path().read_text())
    assert "team ledger" in faults_path().read_text() and "hunter2" not in faults_path().read_text()
    stop()
    eventually(team.requests)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Debian's chromium package")
def test_the_dashboard_shows_people_and_groups_to_whoever_has_the_token(team, home, tmp_path):
    team.be("ann").push(*season())
    team.be("bob").push(turn())
    assert "needs a token" in team.be("vera").run("dashboard", "--team", "--host=0.0.0.0", code=1)
    team.run("dashboard", "--team", "--html=team.html")
    assert '"person":"bob"' in (home.path / "team.html").read_text()
    with dashboard(home, "--team", env=team.env | {"SCRIMP_TOKEN": TOKEN}) as address:
        for url, status in {
            address.replace(f"/k/{TOKEN}", "") + "/api/people": 401,
            address + "/api/conversations": 404,
        }.items():
            with pytest.raises(urllib.error.HTTPError, match=str(status)):
                urllib.request.urlopen(url)
        with chromium(tmp_path) as browser, visit(browser, f"{address}#period=all") as page:
            assert page.locator("#people a").all_inner_texts() == ["ann", "bob"]
            page.locator("#groups").get_by_text("data").click()
            page.get_by_text("data ×").wait_for()  # noqa: RUF001
            settle(page)
            assert page.locator("#people a").all_inner_texts() == ["bob"]


def test_the_latest_push_of_a_request_sets_its_price(team, home):
    turns = season()
    team.be("ann").push(*turns)
    before = team.json("report", "--team")
    home.write("ann-restored/config.toml", 'prices = [{ model = "claude-*", factor = 0.5 }]')
    team.be("ann", "-restored").push(*turns)
    assert team.json("report", "--team") == team.json("report") != before


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Debian's chromium package")
def test_a_missing_rate_is_added_where_the_request_was_pushed(team, home, tmp_path):
    team.be("ann").push(turn(model="homemade"))
    saved = team.be("vera").run("dashboard", "--team", "--html=team.html").strip()
    with chromium(tmp_path) as browser, visit(browser, saved) as page:
        assert "the machine that pushed them" in page.locator("#totals .notice").inner_text()
        assert "$0.00" not in page.locator("main").inner_text()
    for command in ("report", "layers"):
        assert "the machine that pushed them" in " ".join(team.run(command, "--team").split())
    home.write("ann/config.toml", 'prices = [{ model = "homemade", input = 1, output = 1 }]')
    team.be("ann").push()
    assert team.be("vera").json("report", "--team")["totals"]["cost_usd"] == 0.1
