import csv
import io
import json
import os
import subprocess
import time
from urllib.parse import urljoin
from urllib.request import urlopen

import pytest
from msgspec.structs import replace
from rich.cells import cell_len

import scrimp
from scrimp.core.times import DAY_MS, now_ms
from scrimp.core.turn import Entry, Findings, Thread
from scrimp.ledger.database import open_ledger, transaction
from scrimp.ledger.writer import record
from scrimp.pricing.catalogue import Catalogue
from support.browser import dashboard
from support.turns import store, turn

KINDS = ["daily", "weekly", "monthly", "session", "project", "model", "blocks"]
HOUR = 3_600_000


def by(report, key="period", value="total_tokens"):
    return [(row[key], row[value]) for row in report["rows"]]


def flowing(text):
    return " ".join(text.split())


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_adds_up_to_the_same_total(home, kind):
    store(
        turn("2026-09-30T23:59Z", 1),
        turn("2026-10-01T00:00Z", 20, "gpt-5", agent="codex"),
        turn("2026-10-05T10:00Z", 300, "", session="", project="", agent=""),
    )
    report = home.report(kind, "-b", "-i", "-O")
    assert report["totals"]["total_tokens"] == 321
    assert report["totals"]["cost_usd"] == 0.000028
    for row in report["rows"]:
        parts = row.get("breakdown", [row])
        assert sum(part["total_tokens"] for part in parts) == row["total_tokens"]
    sheet = csv.DictReader(io.StringIO(home.scrimp("report", kind, "-b", "--csv").stdout))
    assert sorted(row["cost_usd"] for row in sheet) == ["", "0.000003", "0.000025"]


@pytest.mark.parametrize("kind", KINDS)
def test_no_data_is_still_valid_output(home, kind):
    report = home.report(kind)
    assert report["rows"] == []
    assert (report["totals"]["requests"], report["totals"]["cost_usd"]) == (0, 0)


def test_weeks_and_months(home):
    store(turn("2026-09-30T12:00Z", 1), turn("2026-10-04T12:00Z", 2), turn("2026-10-05T00:00Z", 4))
    assert by(home.report("weekly")) == [("2026-09-28", 3), ("2026-10-05", 4)]
    assert by(home.report("weekly", "-w", "sunday")) == [("2026-09-27", 1), ("2026-10-04", 6)]
    assert by(home.report("weekly", "-s", "20261001", "-u", "2026-10-04")) == [("2026-09-28", 2)]
    assert by(home.report("monthly", "-o", "desc")) == [("2026-10", 6), ("2026-09", 1)]
    assert len(home.report("daily", "-s", "00010101", "-u", "99991231")["rows"]) == 3


def test_days_follow_the_flag_then_the_setting_then_the_machine(home):
    store(turn("2026-01-15T04:30Z", 1), turn("2026-07-15T04:30Z", 2))
    machine = {"TZ": "America/New_York"}
    assert by(home.report("daily", env=machine)) == [("2026-01-14", 1), ("2026-07-15", 2)]
    home.configure('timezone = "America/Los_Angeles"')
    assert by(home.report("daily", env=machine)) == [("2026-01-14", 1), ("2026-07-14", 2)]
    assert by(home.report("daily", "-z", "utc")) == [("2026-01-15", 1), ("2026-07-15", 2)]


def test_last_counts_calendar_periods(home):
    now = int(time.time() * 1000)
    store(turn(now, 1), turn(now - 5 * 24 * HOUR, 2), turn(now - 100 * 24 * HOUR, 4))
    assert home.report("daily", "--last", 2)["totals"]["total_tokens"] == 1
    assert home.report("monthly", "--last", 3)["totals"]["total_tokens"] == 3


def test_a_session_is_cut_at_the_dates(home):
    store(turn("2026-10-01T23:00Z", 1), turn("2026-10-03T01:00Z", 2))
    (row,) = home.report("session", "-s", "20261002")["rows"]
    assert (row["total_tokens"], row["first_activity"]) == (2, "2026-10-03T01:00:00Z")
    assert home.report("session", "-s", "20261002", "-u", "20261002")["rows"] == []


def test_an_unpriced_model_is_never_free(home):
    failed = turn("2026-10-02T12:00Z", 0, "mystery", requests=0)
    store(turn(), turn(model="mystery"), turn("2026-10-02T12:00Z", model="mystery"), failed)
    report = home.report()
    assert by(report, value="cost_usd") == [("2026-10-01", 0.3), ("2026-10-02", None)]
    assert report["totals"]["unpriced_models"] == ["mystery"]
    screen = flowing(home.scrimp("report").stdout)
    assert ">$0.30" in screen and "unpriced" in screen and "$0.00" not in screen
    assert "leaves out 2 requests" in screen and "[[prices]]" in screen
    assert "leaves out 2 requests" in home.scrimp("report", "--csv").stderr

    home.configure('[[prices]]\nmodel = "mystery"\ninput = 1')
    assert by(home.report("session"), "session", "cost_usd") == [("one", 0.5)]


def test_subscription_dollars_are_labelled(home):
    store(turn(billing="subscription"))
    assert home.report()["totals"]["billing"] == ["subscription"]
    assert "API-equiv." in home.scrimp("report").stdout
    assert "API-equivalent" in home.scrimp().stdout
    store(turn())
    assert "Includes subscription use" in home.scrimp("report").stdout


def test_projects_with_one_base_name_stay_apart(home):
    here = home.path / "api"
    here.mkdir()
    store(turn(tokens=1, project="/srv/a/api"), turn(tokens=2, project=str(here), session="two"))
    screen = home.scrimp("report", "project").stdout
    assert "\na/api " in screen and "\nhome/api " in screen
    assert home.report("daily", "-p", "a/api")["totals"]["total_tokens"] == 1
    assert home.report("daily", "--project=-srv-a-api")["totals"]["total_tokens"] == 1
    assert home.report("daily", "-p", ".", cwd=here)["totals"]["total_tokens"] == 2
    assert "Choose from a/api, home/api" in home.scrimp("report", "-p", "api", check=False).stderr
    missing = home.scrimp("report", "-p", "nope")
    assert "No project is named" in missing.stderr and "No usage matches" in missing.stdout


def test_source_limits_what_is_read_and_reported(home):
    home.write(".claude/projects/p/s.jsonl", '{"type":"assistant",broken\n')
    store(*(turn(tokens=2**n, agent=a) for n, a in enumerate(["claude", "codex", "gemini"])))
    done = home.scrimp("report", "-j", "--source", "codex,gemini-cli")
    assert (json.loads(done.stdout)["totals"]["total_tokens"], done.stderr) == (6, "")
    home.configure('sources = ["gemini"]')
    assert home.report()["totals"]["total_tokens"] == 4
    done = home.scrimp("report", "-j", "--source", "claude", "--source", "codex")
    assert json.loads(done.stdout)["totals"]["total_tokens"] == 3
    assert "s.jsonl" in done.stderr


def test_the_sources_setting_hides_only_the_agents_whose_logs_it_leaves_unread(home):
    store(*(turn(tokens=2**n, agent=a) for n, a in enumerate(["claude", "codex", "invoke", ""])))
    home.configure('sources = ["claude"]')
    assert home.report()["totals"]["total_tokens"] == 13
    assert scrimp.load_rollups()["totals"]["total_tokens"] == 13
    with dashboard(home) as address, urlopen(urljoin(address, "/api/daily")) as reply:
        assert json.load(reply)["totals"]["total_tokens"] == 13
    assert home.report("daily", "--source", "claude")["totals"]["total_tokens"] == 1
    pushed = home.scrimp("team", "push", "--dry-run").stdout.splitlines()
    assert [json.loads(line)["agent"] for line in pushed] == ["claude"]


def test_many_bad_files_are_named_briefly(home):
    for number in range(8):
        home.write(f".claude/projects/p/{number}\x1b[2J.jsonl", '{"type":"assistant",broken\n')
    stderr = home.scrimp("report").stderr
    assert len(stderr.splitlines()) == 6 and "3 more files" in stderr and "\\x1b[2J" in stderr


def test_blocks_open_on_the_hour_for_each_agent(home):
    times = ["03T10:20", "03T14:59", "03T15:01", "03T23:40", "04T01:00", "04T04:30"]
    store(*(turn(f"2026-10-{time}Z", 2**n) for n, time in enumerate(times)))
    store(turn("2026-10-03T12:30Z", 64, agent="codex"))
    assert by(home.report("blocks"), "start") == [
        ("2026-10-03T10:00:00Z", 3),
        ("2026-10-03T12:00:00Z", 64),
        ("2026-10-03T15:00:00Z", 4),
        ("2026-10-03T23:00:00Z", 24),
        ("2026-10-04T04:00:00Z", 32),
    ]
    assert by(home.report("blocks", "-s", "20261004"), "start") == [("2026-10-04T04:00:00Z", 32)]
    assert home.scrimp("report", "-a").stdout == "No block is active.\n"


def test_the_active_block_is_projected(home):
    now = int(time.time() * 1000)
    store(turn(now - 9 * HOUR), turn(now - HOUR), turn(now), turn(now, agent="codex"))
    claude, codex = home.report("blocks", "--active")["rows"]
    assert (claude["cost_per_hour_usd"], claude["tokens_per_minute"]) == (0.6, 3333)
    assert 175 <= claude["minutes_left"] <= 240
    expected = 0.6 + 0.6 * claude["minutes_left"] / 60
    assert claude["projected_cost_usd"] == pytest.approx(expected, abs=0.011)
    assert codex["active"] and codex["projected_cost_usd"] is None
    assert "$0.60 an hour" in home.scrimp("report", "-a").stdout


@pytest.mark.parametrize("command", [["overview"], *(["report", kind, "-bi"] for kind in KINDS)])
def test_odd_names_stay_text_and_fit_80_columns(home, command):
    odd = "\x1b]0;x\x07\x9b2J\u202e\r\n"
    store(
        turn(project=f"/srv/{odd}", model=odd, session=odd),
        turn(project="/srv/" + "請求書" * 20, model="模型" * 30, session="two"),
        turn(tokens=99_000_000, session="0" * 36),
    )
    lines = home.scrimp(*command).stdout.split("\n")
    assert all(line.isprintable() for line in lines)
    notes = next(place for place, line in enumerate(lines) if line.startswith("Evidence"))
    assert max(map(cell_len, lines[:notes])) <= 80
    if "report" in command:
        rules = [place for place, line in enumerate(lines) if line.startswith("─")]
        assert len({cell_len(line) for line in lines[rules[0] : rules[1] + 2]}) == 1
    printed = home.scrimp(*command, "--json").stdout
    assert printed.rstrip("\n").isprintable()
    assert odd in json.loads(printed)["totals" if "report" in command else "all_time"]["models"]


def test_csv_cells_are_not_formulas(home):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "a;=1", 'plain, "quoted"']
    store(*(turn(model=name) for name in names))
    sheet = csv.DictReader(io.StringIO(home.scrimp("report", "model", "--csv").stdout))
    kept = ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", "\\t=1", "a;'=1", 'plain, "quoted"']
    assert {row["model"] for row in sheet} == set(kept)


def test_wider_terminals_show_more(home):
    store(turn())
    assert "sonnet-4-6" not in home.scrimp("report", env={"COLUMNS": "70"}).stdout
    wide = home.scrimp("report", env={"COLUMNS": "160"}).stdout
    assert "sonnet-4-6" in wide and "100,000" in wide
    assert "Input" in wide and "Input" not in home.scrimp("report", "--compact").stdout


def test_a_terminal_without_unicode_still_gets_a_table(home):
    store(turn())
    assert "$0.30" in home.scrimp("report", env={"PYTHONIOENCODING": "cp1252"}).stdout


@pytest.mark.parametrize("flags", [[], ["--json"], ["--csv"]])
def test_a_closed_pipe_is_quiet(home, flags):
    store(turn())
    reader, writer = os.pipe()
    os.close(reader)
    process = home.start("report", *flags, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert process.communicate()[1] == b""


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-s 2026-02-30", "YYYY-MM-DD"),
        ("-s 20261002 -u 20261001", "is after"),
        ("--last 1 -s 20261001", "either"),
        ("-z Mars/Base", "Unknown time zone"),
        ("-z ../etc", "Unknown time zone"),
        ("--source cursor", "Unknown source"),
        ("daily -a", "only for the blocks"),
        ("--json --csv", "Choose one"),
    ],
)
def test_mistakes_get_one_line(home, flags, message):
    done = home.scrimp("report", *flags.split(), check=False)
    assert done.returncode and message in done.stderr and done.stderr.count("\n") == 1


def test_the_last_days_end_today(home):
    store(turn(now_ms(), 1), turn(now_ms() + 7 * DAY_MS, 2))
    assert home.report("daily", "--last", 2)["totals"]["total_tokens"] == 1
    assert json.loads(home.scrimp("cache", "--last", 2, "--json").stdout)["totals"]["requests"] == 1


def test_an_absolute_path_names_no_project_that_merely_ends_with_it(home):
    store(turn(project="/home/me/backup/srv/api"))
    assert home.report("daily", "--project", "srv/api")["totals"]["requests"] == 1
    assert home.report("daily", "--project", "/srv/api")["totals"]["requests"] == 0


def test_rows_with_no_price_are_ranked_by_tokens(home):
    for name, tokens in (("a", 1), ("b", 300), ("c", 20)):
        store(turn(tokens=tokens, model="house-model", session=name, project=f"/srv/{name}"))
    for kind in ("project", "session"):
        assert [tokens for _, tokens in by(home.report(kind), kind)] == [300, 20, 1]
    listed = json.loads(home.scrimp("layers", "--since", "2020-01-01", "--json").stdout)
    assert [row["session"] for row in listed["conversations"]] == ["b", "c", "a"]


def test_no_project_is_selected_by_the_name_that_it_is_listed_under(home):
    store(turn(tokens=5, project=""), turn(session="two"))
    assert home.report("daily", "--project", "(no project)")["totals"]["total_tokens"] == 5


@pytest.mark.parametrize("columns", [60, 80])
def test_every_screen_fits_with_wide_characters(home, columns):
    thread, now = Thread("claude", "one", "/srv/日本語のプロジェクト名前がとても長い"), now_ms()
    tools = Entry("tools", 300_000, "社内の文書を検索するためのサーバーの名前")
    turns = [
        replace(turn(now - ago), thread=thread, entries=[Entry("system", 10), tools])
        for ago in (120_000, 0)
    ]
    with open_ledger() as db, transaction(db):
        record(db, Findings(turns, labels=[(thread, "請求書の不具合を直す" * 6)]), Catalogue())
    for command in ("overview", "layers", "cache", "top", "replay", "report -a -i"):
        shown = home.scrimp(*command.split(), env={"COLUMNS": str(columns), "LINES": "60"}).stdout
        lines = [line for line in shown.splitlines() if "mcp remove" not in line]
        assert max(map(cell_len, lines)) <= columns, command


def test_the_active_block_of_a_client_with_no_name(home):
    store(turn(int(time.time() * 1000), agent=""))
    assert "Active block (unknown agent): " in home.scrimp("report", "blocks", "--active").stdout
