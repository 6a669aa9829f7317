"""Edits to the settings file, under a running proxy."""

import time
from pathlib import Path

import pytest

import scrimp
from scrimp.config.settings import load_settings
from scrimp.proxy.live_settings import LiveSettings
from scrimp.system import receipts
from scrimp.system.faults import read_faults
from scrimp.system.folders import config_file, data_folder
from support.anthropic_api import AnthropicApi
from support.dialects import Talk
from support.proxy import Sender, eventually, message_request, serving
from support.tool_texts import TESTS

PATTERN = "redact = ['acme-[0-9]+']\n"


def priced(dollars):
    kinds = "input", "output", "cache_read", "cache_write", "cache_write_long"
    return '[[prices]]\nmodel = "homemade"\n' + "".join(f"{kind} = {dollars}\n" for kind in kinds)


def rates(home):
    """Of each stored turn, in dollars a million tokens. A report would reprice them itself."""
    query = "SELECT cost / (input + output + cache_read + cache_write) / 1e6 FROM turns ORDER BY id"
    return [rate for (rate,) in home.sql(query)]


def mention(api, proxy, word):
    talk = Talk(api, headers={"x-scrimp-label": word, "x-scrimp-project": f"/srv/{word}"})
    talk.items = [talk.said(f"Deploy {word}")]
    talk.use(proxy, "Read", f"{TESTS}{word}\n", file_path=f"/srv/{word}/a.py")
    talk.use(proxy, "Bash", f"{TESTS}{word}\n", command="pytest")


def stored():
    return b"".join(path.read_bytes() for path in data_folder().rglob("*") if path.is_file())


def test_a_new_pattern_applies_to_all_that_is_stored_and_outlasts_a_broken_file(home):
    with AnthropicApi() as api, serving(home, "--profile", "lean", anthropic=api.url) as proxy:
        mention(api, proxy, "plain-11111")
        for toml in (PATTERN, "redact = [", "redact = ['(']", "no_such_setting = 1"):
            home.configure(toml)
            mention(api, proxy, f"acme-{len(api.received):05}")
    assert b"plain-11111" in stored() and b"acme-0" not in stored()
    copies = [receipts.read_receipt(each.id)[1] for each in receipts.list_receipts()]
    assert any(b"[redacted:custom]" in copy for copy in copies)
    assert [fault.where for fault in read_faults()] == ["following an edit to the settings"]


def test_the_guard_blocks_a_new_pattern(home):
    home.configure(guard := '[guard]\nblock = ["secret"]')
    with AnthropicApi() as api, serving(home, anthropic=api.url) as proxy:
        assert proxy.send(message_request("acme-1")).status == 200
        home.configure(PATTERN + guard)
        assert proxy.send(message_request("acme-2")).status == 400


@pytest.mark.parametrize("begin_saving", [Path.unlink, lambda path: path.write_text("")])
def test_a_file_that_is_being_saved_lifts_nothing_until_it_stays_empty(
    home, begin_saving, monkeypatch
):
    home.configure(PATTERN)
    live, clock = LiveSettings(load_settings()), [100.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    for toml in (PATTERN, PATTERN + "# saved again"):
        clock[0] += 60
        home.configure(toml)
        live.refresh()
        begin_saving(config_file())
        for wait in (0, 0.5):
            clock[0] += wait
            assert live.refresh().redact == ["acme-[0-9]+"]
    clock[0] += 1
    assert live.refresh().redact == []


def test_new_prices_apply_to_earlier_and_later_requests(home):
    with AnthropicApi() as api, serving(home, anthropic=api.url) as proxy:
        proxy.send(message_request(model="homemade"))
        eventually(lambda: rates(home) == [None])
        home.configure(priced(2))
        proxy.send(message_request("more", model="homemade"))
        eventually(lambda: rates(home) == [2, 2])
        home.configure(priced(30))
    with AnthropicApi() as api, serving(home, anthropic=api.url) as proxy:
        proxy.send(message_request("after a restart", model="homemade"))
    assert rates(home) == [30, 30, 30]


def test_a_program_keeps_its_own_values_and_follows_the_rest(home):
    own, sender = scrimp.Settings(redact=["mine-[0-9]+"]), Sender()
    with (
        AnthropicApi() as api,
        scrimp.start_proxy(upstreams={"anthropic": api.url}, settings=own) as proxy,
    ):
        sender.port = int(proxy.url.rpartition(":")[2])
        home.configure(PATTERN + priced(2))
        sender.send(message_request("mine-12345", model="homemade"))
        mention(api, sender, "mine-12345")
    assert b"mine-12345" not in stored() and rates(home)[0] == 2
