import asyncio
import json
import re
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from pathlib import Path

import anthropic
import pytest

import scrimp
from scrimp import library
from scrimp.config.reference import described
from support.anthropic_api import AnthropicApi
from support.home import ROOT, billed
from support.proxy import eventually
from support.turns import store, turn

ASKING = {"model": "claude-sonnet-4-6", "max_tokens": 9}


def ask(url):
    with anthropic.Anthropic(base_url=url, api_key="sk-ant-made-up") as client:
        return client.messages.create(**ASKING, messages=[{"role": "user", "content": "hi"}])


def test_importing_loads_nothing_else(home):
    code = "import sys; old = {*sys.modules}; import scrimp; print({*sys.modules} - old)"
    assert home.execute(sys.executable, "-c", code).stdout == "{'scrimp'}\n"
    assert scrimp.__all__ == library.__all__


def test_the_documented_examples_print_what_they_say(home):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.S)
    code = "".join(blocks)
    with AnthropicApi() as api:
        home.configure(f'[upstreams]\nanthropic = "{api.url}"')
        done = home.execute(sys.executable, "-c", code, env={"ANTHROPIC_API_KEY": "made-up"})
    said = re.findall(r"^print\(.*\)  # (.*)$", code, re.M)
    assert len(said) >= 5
    for printed, comment in zip(done.stdout.splitlines(), said, strict=True):
        assert printed.startswith(comment.removesuffix("..."))


def test_a_proxy_records_everything_and_frees_its_port():
    with AnthropicApi() as api, scrimp.start_proxy(upstreams={"anthropic": api.url}) as proxy:
        ask(proxy.url)
    proxy.stop()
    assert billed(scrimp.load_rollups()["totals"]) == api.served
    assert scrimp.build_snapshot()["status"] == 200
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(proxy.url.rpartition(":")[2])))


def test_a_taken_port_is_an_error_in_the_callers_thread():
    async def from_a_loop():
        with scrimp.start_proxy() as first, pytest.raises(scrimp.ScrimpError, match="in use"):
            scrimp.start_proxy(port=int(first.url.rpartition(":")[2]))

    asyncio.run(from_a_loop())


def test_a_program_that_forgets_to_stop_still_ends_and_loses_nothing(home):
    code = """
import anthropic, scrimp, sys
url = scrimp.start_proxy(upstreams={"anthropic": sys.argv[1]}).url
anthropic.Anthropic(base_url=url, api_key="made-up").messages.create(
    model="claude-sonnet-4-6", max_tokens=9, messages=[{"role": "user", "content": "hi"}])
"""
    with AnthropicApi() as api:
        assert home.execute(sys.executable, "-c", code, api.url).stderr == ""
    assert home.counts() == api.served


def test_prices_follow_the_users_rules_and_dates(home):
    home.configure('[[prices]]\nmodel = "homemade"\nsince = 2026-01-01\ninput = 2')
    usage = scrimp.Usage(input=500_000)
    assert scrimp.price("homemade", usage, at=datetime(2026, 1, 1, tzinfo=UTC)) == 1
    assert scrimp.price("homemade", usage, at=datetime(2025, 12, 31, tzinfo=UTC)) is None
    assert scrimp.price("homemade", usage, tier="standard") == 1
    with pytest.raises(scrimp.ScrimpError, match="negative"):
        scrimp.price("homemade", scrimp.Usage(input=-1))


def test_rollups_are_the_reports(home):
    store(turn("2026-10-01T12:00Z"), turn("2026-10-02T12:00Z", session="two"))
    printed = json.loads(home.scrimp("report", "session", "-j", "-s", "2026-10-02").stdout)
    del printed["demo"]
    assert scrimp.load_rollups("session", since=date(2026, 10, 2)) == printed
    with pytest.raises(scrimp.ScrimpError, match="Choose from daily"):
        scrimp.load_rollups("hourly")


def test_an_empty_ledger_is_waiting():
    assert scrimp.format_status(scrimp.build_snapshot()) == "waiting for first turn..."


def test_an_agent_is_metered_and_its_exit_code_returned(home):
    code = f"""
import anthropic
messages = [{{"role": "user", "content": "hi"}}]
anthropic.Anthropic(api_key="made-up").messages.create(**{ASKING}, messages=messages)
raise SystemExit(7)
"""
    with AnthropicApi() as api:
        home.configure(f'port = 0\nupstreams.anthropic = "{api.url}"')
        assert scrimp.run_agent([sys.executable, "-c", code], label="nightly") == 7
    assert eventually(scrimp.build_snapshot)["label"] == "nightly"
    assert home.counts() == api.served
    with ThreadPoolExecutor() as pool, pytest.raises(scrimp.ScrimpError, match="main thread"):
        pool.submit(scrimp.run_agent, "true").result()


def test_a_saved_dashboard_holds_the_period_asked_for(home):
    store(turn("2026-10-01T12:00Z", session="early"), turn("2026-10-02T12:00Z", session="late"))
    scrimp.save_dashboard("page.html", since=date(2026, 10, 2))
    page = (home.path / "page.html").read_text()
    assert '"session":"late"' in page and '"session":"early"' not in page


USAGE = scrimp.Usage(input=500_000)


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (lambda: scrimp.price(None, USAGE), "`model` must be a string, not NoneType"),
        (lambda: scrimp.price("a", {"input": 1}), "`usage` must be a scrimp.Usage, not dict"),
        (lambda: scrimp.price("a", scrimp.Usage(cache_read=None)), "`cache_read` must be a number"),
        (lambda: scrimp.price("a", USAGE, at=date(2026, 1, 1)), "`at` must be a datetime"),
        (lambda: scrimp.load_rollups(since="2026-01-01"), "`since` must be a date, not str"),
        (lambda: scrimp.load_rollups(until=datetime(2026, 1, 1)), "whole days"),
        (lambda: scrimp.load_rollups(since=date(2026, 2, 1), until=date(2026, 1, 1)), "is after"),
        (lambda: scrimp.load_rollups(settings={}), "must be a scrimp.Settings"),
        (lambda: scrimp.build_snapshot(5), "`session` must be a string"),
        (lambda: scrimp.format_status({}), "Not a version 1 snapshot"),
        (lambda: scrimp.save_dashboard(None), "`path` must be a path"),
        (lambda: scrimp.start_proxy(port=70_000), "65535 - at `port`"),
        (lambda: scrimp.start_proxy(upstreams="http://127.0.0.1:9"), "must be a dict"),
        (lambda: scrimp.start_proxy(upstreams={"anthropic": None}), "at `upstreams"),
        (lambda: scrimp.start_proxy(settings=scrimp.Settings(profile="LEAN")), "choose from lean"),
        (lambda: scrimp.start_proxy(settings=scrimp.Settings(host=object())), "be a setting"),
        (lambda: scrimp.run_agent(["sleep", 1]), "strings and paths, not int"),
    ],
)
def test_a_wrong_argument_is_named(mistake, said):
    with pytest.raises(scrimp.ScrimpError, match=re.escape(said)):
        mistake()


def test_settings_are_written_as_in_the_file_and_paths_are_taken(home):
    rule = {"model": "homemade", "since": date(2026, 1, 1), "input": 2}
    settings = scrimp.Settings(port=0, prices=[rule], status_dirs=[home.path / "status"])
    assert scrimp.price("homemade", USAGE, settings=settings) == 1
    assert scrimp.run_agent([Path(sys.executable), "-c", "exit(3)"], settings=settings) == 3
    scrimp.save_dashboard("~/page.html")
    assert (home.path / "page.html").exists()


def test_every_kind_of_loaded_setting_can_be_passed_back(home):
    examples = [line for setting in described() for line in setting.examples]
    home.configure("\n".join([*examples, 'upstreams.a = { url = "http://a.test", key = "k" }']))
    assert scrimp.price("my-model", USAGE, settings=scrimp.load_settings()) == 0.5
