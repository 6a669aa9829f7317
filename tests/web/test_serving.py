import asyncio
import http.client
import json
import os
import socket
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from urllib.parse import urlsplit

import psutil
import pytest

from scrimp.core.accounts import account_id
from scrimp.core.turn import Payer
from scrimp.web import lane
from scrimp.web.answers import ANSWERS
from support import claude_logs
from support.anthropic_api import AnthropicApi
from support.browser import dashboard
from support.proxy import eventually, serving
from support.turns import store, turn

TOKEN = "a-made-up-token-of-some-length"


def get(address, path, method="GET", **headers):
    with closing(http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


def data(address, question):
    status, body = get(address, f"/dashboard/api/{question}")
    assert status == 200, body
    return json.loads(body)


def test_api_daily_reads_the_logs_and_is_the_daily_report(home):
    claude_logs.transcript(home, [claude_logs.reply(1), claude_logs.reply(2, 90_000)])
    with dashboard(home) as address:
        found = json.loads(get(address, "/api/daily")[1])
        one_day = json.loads(get(address, "/api/daily?until=2026-10-01&project=shop")[1])
    assert found == home.report() and len(found["rows"]) == 2
    assert one_day["rows"] == found["rows"][:1]


def test_the_proxy_serves_it_from_workers_and_relays_the_rest_of_api(home):
    with AnthropicApi() as provider, serving(home, anthropic=provider.url) as proxy:
        assert home.scrimp("dashboard").stdout == f"{proxy.url}/dashboard\n"
        get(proxy.url, "/api/hello")
        get(proxy.url, "/api/daily/more", **{"x-api-key": "sk-ant-made-up"})
        assert [seen.path for seen in provider.received] == ["/api/hello", "/api/daily/more"]
        assert not psutil.Process(proxy.process.pid).children()

        proxy.send()
        assert eventually(lambda: data(proxy.url, "totals")["requests"]) == 1
        (worker,) = psutil.Process(proxy.process.pid).children()
        worker.kill()
        assert eventually(lambda: get(proxy.url, "/dashboard/api/totals")[0] == 200)
        workers = psutil.Process(proxy.process.pid).children()
    assert workers and not any(worker.is_running() for worker in workers)


def test_last_days_become_the_first_day_of_the_address(home):
    with serving(home) as proxy:
        days = [datetime.now(UTC) - timedelta(6)]
        address = home.scrimp("dashboard", "--last", "7").stdout
        days.append(datetime.now(UTC) - timedelta(6))
    assert address in [f"{proxy.url}/dashboard#since={day:%F}\n" for day in days]


def test_a_worker_ends_when_idle_or_no_longer_wanted(monkeypatch):
    monkeypatch.setattr(lane, "IDLE_S", 0.05)
    before = set(psutil.Process().children())

    async def use():
        queue = lane.Lane(demo=False, background=False)
        abandoned = asyncio.create_task(queue.ask("about", {}))
        await asyncio.sleep(0.03)
        abandoned.cancel()
        status, body = await queue.ask("totals", {})
        assert (status, json.loads(body)["requests"]) == (200, 0)
        while set(psutil.Process().children()) - before:
            await asyncio.sleep(0.02)
        assert (await queue.ask("totals", {}))[0] == 200
        await queue.close()

    asyncio.run(asyncio.wait_for(use(), 60))


def test_it_admits_only_whom_the_proxy_would(home):
    with dashboard(home) as address:
        assert get(address, "/dashboard")[0] == 200
        assert get(address, "/dashboard", Host="example.com")[0] == 403
        assert get(address, "/api/daily", Origin="http://example.com")[0] == 403
        assert get(address, "/dashboard", "POST")[0] == 405
        assert [get(address, path)[0] for path in ("/", "/dashboard/", "/v1")] == [307, 308, 404]
    with dashboard(home, "-p", "a b", env={"SCRIMP_TOKEN": TOKEN}) as address:
        assert address.endswith(f"/k/{TOKEN}/dashboard#project=a+b")
        assert get(address, "/dashboard")[0] == get(address, "/api/daily")[0] == 401
        assert get(address, f"/k/{TOKEN}/dashboard/api/totals")[0] == 200


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="needs root, on Linux")
@pytest.mark.parametrize("token", ["", TOKEN])
def test_another_user_of_the_machine_needs_the_token(home, token):
    with dashboard(home, env={"SCRIMP_TOKEN": token}) as address:
        try:
            os.seteuid(65534)
        except OSError:
            pytest.skip("needs a second user")
        try:
            theirs = socket.socket()
        finally:
            os.seteuid(0)
        with theirs:
            theirs.connect(("127.0.0.1", urlsplit(address).port))
            theirs.sendall(
                f"GET {urlsplit(address).path} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode()
            )
            assert theirs.recv(100).split()[1] == (b"200" if token else b"403")


def test_one_account_is_shown_and_its_key_stays_out_of_the_address(home):
    key = "sk-ant-made-up"
    work = turn(tokens=7)
    work.payer = Payer("api", account_id(key))
    store(work, turn(session="two"))
    with dashboard(home, "--account", key) as address:
        assert address.endswith(f"#account={account_id(key)}")
        assert data(address, f"totals?account={account_id(key)}")["total_tokens"] == 7
        assert get(address, "/api/daily?account=nobody")[0] == 400


def test_a_bad_question_gets_a_reason_and_an_extreme_one_an_answer(home):
    store(turn(), turn(project="/other/shop", session="two"))
    with dashboard(home) as address:
        for question, status, reason in [
            ("totals?since=yesterday", 400, "`since`"),
            ("totals?days=0", 400, "`days`"),
            ("totals?sincee=2026-01-01", 400, "unknown field"),
            ("totals?project=shop", 400, "2 projects are named"),
            ("../../health", 404, "Choose from"),
        ]:
            found = get(address, f"/dashboard/api/{question}")
            assert found[0] == status and reason in json.loads(found[1])["error"]
        for name in ANSWERS:
            for query in ("since=0001-01-01&until=9999-12-31", "since=9999-12-31", "project=%FF"):
                data(address, f"{name}?{query}")
        home.configure("port = 'none'")
        assert b"config.toml" in get(address, "/api/daily")[1]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu"])
def test_the_trend_adds_up_at_every_step(home, zone):
    now = int(time.time() * 1000)
    turns = [turn(now - n**3 * 3_600_000, project=f"/{n % 9}", session=str(n)) for n in range(30)]
    store(*turns)
    steps = {"days=2": "hourly", "days=30": "daily", "days=365": "weekly", "": "monthly"}
    with dashboard(home, env={"SCRIMP_TIMEZONE": zone}) as address:
        for query, step in steps.items():
            trend, totals = data(address, f"trend?{query}"), data(address, f"totals?{query}")
            assert trend["step"] == step and all(a < b for a, b in pairwise(trend["starts"]))
            for by in ("model", "project"):
                spent = sum(sum(series["costs_usd"]) for series in trend[by])
                assert spent == pytest.approx(totals["cost_usd"]) and len(trend[by]) <= 7


def test_a_mistake_gets_one_line(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for args, reason in [
            (("--port", taken.getsockname()[1]), "already in use"),
            (("--html", "."), "is not a file"),
            (("--html", home.write("file", "") / "out.html"), "Cannot write"),
        ]:
            done = home.scrimp("dashboard", *args, check=False)
            assert (done.returncode, done.stderr.count("\n")) == (1, 1) and reason in done.stderr


def test_a_saved_page_replaces_only_a_page(home):
    log = claude_logs.transcript(home, [claude_logs.user(0), claude_logs.reply(1)])
    before = log.read_bytes()
    for command in ("layers", "dashboard"):
        assert "is not a page" in home.scrimp(command, "--html", log, check=False).stderr
        for page in ("page", home.write("old.html", "old"), home.write("empty", "")):
            home.scrimp(command, "--html", page)
    assert log.read_bytes() == before


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("dashboard", ["shop", "secret"]),
        ("dashboard -p shop", ["shop"]),
        ("dashboard -u 2026-01-31", ["shop"]),
        ("layers one", ["shop"]),
        ("layers one -s 2026-02-01", []),
    ],
)
def test_a_saved_page_names_only_the_projects_that_it_covers(home, words, named):
    store(turn("2026-01-01T12:00Z"), turn("2026-02-02T12:00Z", project="/srv/secret", session="2"))
    home.scrimp(*words.split(), "--html", "out.html")
    saved = (home.path / "out.html").read_text()
    assert [name for name in ("shop", "secret") if f"/srv/{name}" in saved] == named


def test_a_relative_project_is_the_commands_and_not_the_proxys(home):
    shop = home.repository("shop")
    store(turn(tokens=7, project=str(shop)), turn(project=str(home.path), session="two"))
    with serving(home) as proxy:
        for project in (".", "../shop", "shop"):
            address = home.scrimp("dashboard", "-p", project, cwd=shop).stdout.strip()
            assert data(proxy.url, f"totals?{urlsplit(address).fragment}")["total_tokens"] == 7
        assert home.scrimp("dashboard", "-p", "\udcff").stdout.endswith("#project=%3F\n")
