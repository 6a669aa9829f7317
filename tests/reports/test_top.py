import json
import time

import psutil
import pytest
from msgspec.structs import replace

from scrimp.core.turn import Entry, Exchange, Findings, Payer, Quota, Usage
from scrimp.ledger.database import open_ledger, transaction
from scrimp.ledger.writer import record
from support.anthropic_api import AnthropicApi
from support.claude_logs import START, reply, transcript
from support.home import SCRIMP
from support.proxy import eventually, serving
from support.terminal import Terminal
from support.turns import store, turn

LEAVES_THE_SCREEN = "\x1b[?1049l"


def test_a_frame_as_json(home):
    now = int(time.time() * 1000)
    cached = replace(turn(now), usage=Usage(0, 0, 300_000), entries=[Entry("call", 26, "Read")])
    store(turn(now - 86_400_000), turn(now - 1), cached)
    with AnthropicApi() as api, serving(home, anthropic=api.url) as proxy:
        frame = json.loads(home.scrimp("top", "--json").stdout)
        assert frame["proxies"] == [{"url": proxy.url, "pid": proxy.process.pid}]
    assert (frame["today"]["cost_usd"], frame["today"]["cache_hit_pct"]) == (0.39, 75)
    assert frame["burn"]["cost_per_hour_usd"] == 1.56
    assert [r["cost_usd"] for r in frame["requests"]] == [0.09, 0.3, 0.3]
    assert frame["requests"][0]["tools"] == [{"name": "Read", "count": 1, "arg_tk": 7}]


@pytest.mark.parametrize("columns", [80, 200])
def test_one_frame_fits_and_names_stay_text(home, columns):
    assert "No requests yet" in home.scrimp("top").stdout
    failed = Exchange(status=529, error="Overloaded " * 30)
    store(
        turn(int(time.time() * 1000), model="home\x1b[2Jmade", project="/srv/" + "long" * 30),
        turn(tokens=0, requests=0, exchange=failed),
    )
    shown = home.scrimp("top", "--once", env={"COLUMNS": str(columns)}).stdout
    assert max(map(len, shown.splitlines())) <= columns
    assert "unpriced an hour" in shown and "529 Overload" in shown and "\x1b" not in shown


def test_it_follows_the_logs_and_gives_the_terminal_back(home):
    with Terminal(home, SCRIMP, "top") as tty:
        tty.expect("No requests yet")
        transcript(home, [reply(1, time.time() - START / 1000, fresh=100_000, output=0)])
        tty.expect("$0.300")
        tty.type("q")
        assert LEAVES_THE_SCREEN in tty.finish() and tty.echoes()


def test_serve_shows_it_until_ctrl_c(home):
    with Terminal(home, SCRIMP, "serve", "--port", "0") as tty:
        tty.expect("Ctrl-C stops the proxy")
        tty.type("\x03")
        shown = tty.finish()
        assert LEAVES_THE_SCREEN in shown and "Traceback" not in shown


def test_it_ends_with_a_proxy_that_is_killed(home):
    with Terminal(home, "sh", "-c", "scrimp serve --port 0; read _") as tty:
        tty.expect("Ctrl-C stops the proxy")
        (proxy,) = psutil.Process(tty.process.pid).children()
        proxy.kill()
        tty.expect(LEAVES_THE_SCREEN)


def test_no_dashboard(home):
    with Terminal(home, SCRIMP, "serve", "--port", "0", "--no-dashboard") as tty:
        tty.expect("listening on")
        eventually(lambda: json.loads(home.scrimp("top", "--json").stdout)["proxies"])
        assert not psutil.Process(tty.process.pid).children()
        tty.type("\x03")
        assert "scrimp top" not in tty.finish()


def test_a_request_from_a_clock_that_ran_ahead_is_not_burning_now(home):
    ahead = int(time.time() * 1000) + 3 * 86_400_000
    store(turn(ahead))
    assert json.loads(home.scrimp("top", "--json").stdout)["burn"]["cost_per_hour_usd"] == 0
    assert f"\n{time.strftime('%b %d', time.gmtime(ahead / 1000))} " in home.scrimp("top").stdout


def test_the_quotas_of_two_logins_are_told_apart(home):
    now = int(time.time() * 1000)
    readings = [
        Quota(agent, Payer("subscription", account), 300, now, percent, None)
        for agent, account, percent in (
            ("claude", "aaaa", 80),
            ("claude", "bbbb", 5),
            ("codex", "cccc", 9),
        )
    ]
    with open_ledger() as db, transaction(db):
        record(db, Findings(quotas=readings), None)
    shown = home.scrimp("top").stdout
    for line in ("claude aaaa: 5h 80%", "claude bbbb: 5h 5%", "codex: 5h 9%"):
        assert line in shown
