import json
import time

from support.turns import store, turn

DAY = 86_400_000


def test_with_no_logs_it_says_where_it_looked(home):
    screen = home.scrimp().stdout
    assert "  ~/.claude/projects\n" in screen and "scrimp --demo" in screen
    assert json.loads(home.scrimp("--json").stdout)["all_time"]["requests"] == 0


def test_recent_spend_is_ranked(home):
    now = int(time.time() * 1000)
    old = turn(now - 40 * DAY, project="/srv/old", session="old")
    store(turn(now), turn(now - 3 * DAY, model="claude-opus-4-6"), old)
    found = json.loads(home.scrimp("--json").stdout)
    costs = [found[name]["cost_usd"] for name in ("today", "last_30_days", "all_time")]
    assert costs == [0.3, 0.8, 1.1]
    assert found["month"] == home.report("monthly", "--last", 1)["totals"]
    assert [day["requests"] for day in found["trend"]] == [0] * 26 + [1, 0, 0, 1]
    assert [row["project"] for row in found["projects"]] == ["/srv/shop"]
    assert [row["model"] for row in found["models"]] == ["claude-opus-4-6", "claude-sonnet-4-6"]


def test_old_history_is_ranked_when_nothing_is_recent(home):
    store(turn("2026-03-20T12:00Z"))
    assert "Top projects, all time" in home.scrimp().stdout


def test_the_demo_is_labelled_and_kept_apart(home):
    store(turn())
    lines = home.scrimp("--demo").stdout.splitlines()
    assert "Sample data" in lines[1] and len(lines) <= 23 and max(map(len, lines)) <= 80
    found = json.loads(home.scrimp("--demo", "--json").stdout)
    assert found["demo"] and found["today"]["requests"]
    assert not found["all_time"]["unpriced_requests"]
    assert home.report()["totals"]["requests"] == 1
