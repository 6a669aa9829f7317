import json
import time

import pytest

from scrimp.core.accounts import account_id
from scrimp.core.turn import Findings, Payer, Quota
from scrimp.ledger.database import open_ledger, transaction
from scrimp.ledger.writer import record
from scrimp.reports.quota import quotas
from support.claude_logs import line, reply, transcript
from support.home import SCRIMP
from support.terminal import Terminal
from support.turns import at, store, turn

NOW, HOUR = at("2026-10-20T12:10Z"), 3_600_000
WORK, HOME = account_id("work-login"), account_id("home-login")


def use(hours_ago, session, tokens=100_000, account=WORK, now=NOW, **more):
    made = turn(now - int(hours_ago * HOUR), tokens, session=session, **more)
    made.payer = Payer("subscription", account)
    store(made)


def read(hours_ago, percent, resets_in, minutes=300, account=WORK, now=NOW):
    when, resets = now - int(hours_ago * HOUR), now + int(resets_in * HOUR)
    quota = Quota("claude", Payer("subscription", account), minutes, when, percent, resets)
    with open_ledger() as db, transaction(db):
        record(db, Findings(quotas=[quota]), None)


def found(only=None):
    with open_ledger() as db:
        return quotas(db, NOW, only)


def shares(window):
    return {share.use.session: share.percent for share in window.shares}


def test_a_key_has_no_quota():
    store(turn(NOW))
    assert found() == []


def test_a_window_is_shared_by_price_among_its_own_requests():
    use(3.1, "before")
    use(2.9, "small", account="")
    use(1, "large", 60_000, model="claude-opus-4-6", project="/srv/b")
    use(0.5, "large", project="/srv/b")
    store(turn(NOW - HOUR, session="by key"))
    read(0.5, 45, 2)
    read(0.5, 12, 100, 10_080)
    [subscription] = found()
    hours, week = subscription.windows
    assert (hours.state, hours.resets_at) == ("current", NOW + 2 * HOUR)
    assert shares(hours) == {"large": 30, "small": 15}
    assert shares(week) == {"large": 6, "small": 3, "before": 3}
    assert shares(found({"project": ["/srv/b"]})[0].windows[0]) == {"large": 30}


def test_a_reading_that_requests_have_followed_is_a_lower_bound():
    use(2, "seen")
    read(2, 20, 1)
    use(1, "since")
    [window] = found()[0].windows
    assert (window.state, window.requests_since, shares(window)) == ("behind", 1, {"seen": 20})


def test_an_expired_reading_gives_way_to_a_block_that_starts_after_it():
    use(3, "old")
    read(3, 99, -2)
    use(1, "new")
    [window] = found()[0].windows
    assert (window.state, window.used_percent, shares(window)) == ("reset", None, {"new": None})
    assert window.resets_at == at("2026-10-20T16:00Z")


def test_logins_are_kept_apart():
    use(2, "job"), use(1, "hobby", account=HOME), use(3, "either", account="")
    read(2, 80, 1), read(1, 5, 4, account=HOME)
    assert [(each.account, shares(each.windows[0])) for each in found()] == [
        (HOME, {"hobby": 5}),
        (WORK, {"job": 80}),
        ("", {"either": None}),
    ]
    assert [each.account for each in found({"account": [WORK]})] == [WORK]


def test_the_overview_leads_with_the_windows(home):
    now = int(time.time() * 1000)
    use(1, "abcdef01-1", now=now)
    screen = home.scrimp().stdout
    assert "estimated block: $0.30 in 1 request" in screen and "`scrimp run claude`" in screen

    read(1, 42, 2.01, now=now), read(1, 18, 100, 10_080, now=now)
    lines = home.scrimp().stdout.splitlines()
    assert WORK in lines[0] and len(lines) <= 23
    assert "42%  resets" in lines[1] and "in 2h 00m; read 1h 00m ago" in lines[1]
    assert lines[2].strip() == "~42% shop abcdef01" and "18%" in lines[3]
    [subscription] = json.loads(home.scrimp("--json").stdout)["quotas"]
    assert [w["conversations"][0]["quota_pct"] for w in subscription["windows"]] == [42, 18]


def test_an_account_is_listed_and_selected(home):
    use(2, "job", 200_000), use(1, "hobby", account=HOME), use(3, "either", 50_000, account="")
    assert [row["account"] for row in home.report("account")["rows"]] == [WORK, HOME, ""]
    for name, cost in ((HOME[:4], 0.3), ("work-login", 0.6), ("unknown", 0.15)):
        assert home.report("daily", "--account", name)["totals"]["cost_usd"] == cost
    refused = home.scrimp("--account", "sk-mistyped", check=False)
    assert "scrimp report account" in refused.stderr and "sk-" not in refused.stderr


@pytest.mark.parametrize("settings", [".claude.json", ".claude/.claude.json"])
def test_a_log_takes_the_login_beside_it(home, settings):
    home.write(settings, json.dumps({"oauthAccount": {"accountUuid": "work-login"}}))
    login, key = (line("api-request-route", 0, credential=kind) for kind in ("login", "key"))
    transcript(home, [login, reply(1), key, reply(2)])
    home.index()
    paid = home.sql(
        "SELECT billing, account FROM turns JOIN payers ON payers.id = payer ORDER BY at"
    )
    assert paid == [("subscription", WORK), ("api", "")]


def test_conversations_whose_ids_start_alike_are_told_apart(home):
    now = int(time.time() * 1000)
    use(1, "01a2e9b7-8477-7c10", 200_000, now=now), use(1, "01a2e9b7-ae95-7f42", now=now)
    read(0.5, 30, 2, now=now)
    assert "~20% shop 01a2e9b7-8477, ~10% shop 01a2e9b7-ae95\n" in home.scrimp().stdout


def test_a_window_that_the_provider_no_longer_reports_is_left_out():
    for minutes in (299, 300, 10_079):
        read(8000, 50, -7999, minutes)
    use(1, "job")
    read(1, 18, 100, 10_080)
    assert [window.minutes for window in found()[0].windows] == [10_080]
    read(1, 40, -0.5)
    assert [(w.minutes, w.state) for w in found()[0].windows] == [
        (300, "reset"),
        (10_080, "current"),
    ]


@pytest.mark.parametrize("columns", [40, 60, 80])
def test_the_overview_and_replay_fit_a_narrow_screen(home, columns):
    def check(*args):
        shown = home.scrimp(*args, env={"COLUMNS": str(columns), "LINES": "70"}).stdout
        commands = "${EDITOR"  # One is copied, and so is never broken.
        assert max(len(each) for each in shown.splitlines() if commands not in each) <= columns
        return " ".join(shown.split())

    now = round(time.time() * 1000)
    for n in range(14):
        for hours_ago in (1.2, 1):
            use(hours_ago, f"s{n}", 900_000_000, now=now, project=f"/srv/a-rather-long-name-{n}")
    use(1, "other", account=HOME, now=now)
    read(1.1, 45, 100, 10_080, now=now)
    check("replay")
    shown = check()
    assert all(each in shown for each in ("read 1h", "estimated block", "(estimated)", "peak $"))
    assert "export CLAUDE_CODE_PROMPT_CACHE_TTL=1h" in check("--demo")
    assert "not your usage." in check("replay", "--demo")


@pytest.mark.parametrize("command", ["overview", "replay"])
def test_an_empty_history_is_explained_within_a_narrow_terminal(home, command):
    with Terminal(home, SCRIMP, command, columns=40) as terminal:
        lines = terminal.finish().splitlines()
    assert max(len(each) for each in lines if "/" not in each) <= 40
