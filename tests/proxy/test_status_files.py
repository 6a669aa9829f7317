import json
import stat
import time

import pytest

from scrimp.config.settings import Settings
from scrimp.core.turn import Findings
from scrimp.proxy import status_files
from scrimp.proxy.live_settings import LiveSettings
from scrimp.proxy.recorder import Recorder
from scrimp.reports.snapshot import validate_snapshot
from scrimp.system.faults import faults_path
from scrimp.system.folders import data_folder
from support.anthropic_api import AnthropicApi, call
from support.proxy import eventually, message_request, serving
from support.turns import turn


def read(folder, name):
    return [json.loads(line) for line in (folder / name).read_text().splitlines()]


def record(*batches, **settings):
    files = status_files.StatusFiles(Settings(**settings))
    recorder = Recorder(LiveSettings(Settings()), [files])
    for turns in batches:
        recorder.add(Findings(turns))
        recorder.flush()
    recorder.close()
    files.close()


def test_a_running_proxy_keeps_the_files_equal_to_the_ledger(home):
    folder = data_folder() / "status"
    with AnthropicApi() as api, serving(home, anthropic=api.url) as proxy:
        proxy.send(message_request(call("Read", file_path="/a"), model="claude-sonnet-4-6"))
        eventually((folder / "latest.json").exists)
        (first,) = read(folder, "latest.json")
        assert validate_snapshot(first) == first
        assert (first["tool"], first["status"], first["stop_reason"]) == ("Read", 200, "tool_use")
        proxy.send(message_request("another", model="homemade"))

    totals = home.report()["totals"]
    (latest,), (sums,) = read(folder, "latest.json"), read(folder, "totals.json")
    history = read(folder, "history.ndjson")
    assert (latest["model"], latest["cost_turn"]) == ("homemade", None)
    assert [row["c"] for row in history] == [totals["cost_usd"], None]
    assert sum(row["tk"] for row in history) == sums["today"]["tokens"] == totals["total_tokens"]
    assert list(history[0]) == ["d", "ts", "s", "t", "m", "tk", "c", "cr", "th"]
    assert [s["cost"] for s in sums["sessions"].values()] == [None, totals["cost_usd"]]
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}


def test_importing_our_own_history_adds_nothing(home):
    now = int(time.time() * 1000)
    agents = {"claude": "one", "codex": "two", "gemini": "~3", "": "~4"}
    record([turn(now, agent=a, session=s, source="proxy") for a, s in [*agents.items()] * 2])
    before = home.report()["totals"]
    home.scrimp("import", data_folder() / "status")
    assert (home.report()["totals"], before["requests"]) == (before, 8)


def test_every_named_folder_is_written_even_if_one_cannot_be(home):
    home.write("file", "in the way")
    env = {"SCRIMP_STATUS_DIRS": "~/file/status, ~/a,b"}
    with AnthropicApi() as api, serving(home, env=env, anthropic=api.url) as proxy:
        assert proxy.send().status == 200
    for name in ("latest.json", "totals.json", "history.ndjson"):
        assert len(read(home.path / "a", name)) == 1
        assert read(home.path / "a", name) == read(home.path / "b", name)
    assert not (data_folder() / "status").exists()
    assert "file/status" in faults_path().read_text()


def test_no_folders_means_no_files():
    record([turn()], status_dirs=[])
    assert not (data_folder() / "status").exists()


def test_turns_are_numbered_across_batches_and_old_sessions_are_pruned():
    now = int(time.time() * 1000)
    turns = [turn(now + n, session=name) for n, name in enumerate("abaacda")]
    record(turns[:1], turns[1:], max_sessions=2)
    folder = data_folder() / "status"
    assert [row["t"] for row in read(folder, "history.ndjson")] == [1, 1, 2, 3, 1, 1, 4]
    (totals,) = read(folder, "totals.json")
    assert list(totals["sessions"]) == ["a", "d"]
    assert totals["today"]["cost"] == pytest.approx(2.1)


def test_history_is_bounded_and_its_lines_stay_whole(monkeypatch):
    monkeypatch.setattr(status_files, "MAX_HISTORY_BYTES", 1000)
    record(*([turn()] for _ in range(30)))
    folder = data_folder() / "status"
    rows = read(folder, "history.old.ndjson") + read(folder, "history.ndjson")
    assert [row["t"] for row in rows] == list(range(31 - len(rows), 31))
    assert max(path.stat().st_size for path in folder.glob("history*")) <= 1000
