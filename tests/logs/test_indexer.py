"""The indexer gives the same ledger however the logs grow, break or are interrupted."""

import gzip
import json
import os
import random
import shutil
import subprocess
import sys
import time
from compression import zstd
from datetime import date

import gen_logs
import psutil
import pytest

from scrimp.config.settings import load_settings
from scrimp.core.subjects import MEDIA_SIZE
from scrimp.core.turn import Entry
from scrimp.ledger.database import open_ledger
from scrimp.logs import indexer, lines, scanner
from scrimp.logs.agents import LogFile, all_agents
from support.home import billed
from support.splitting import read_in_runs

LOG = ".claude/projects/-srv-app/session.jsonl"
LONG = "x" * 3000


def line(kind, second, **fields):
    """In Claude Code's order, where the second copy of a result comes after the timestamp."""
    copy = {"toolUseResult": fields.pop("copy")} if "copy" in fields else {}
    stamp = f"2026-10-01T10:{second // 60:02}:{second % 60:02}.000Z"
    record = {"type": kind, **fields, "timestamp": stamp, **copy, "cwd": "/srv/app"}
    return json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode() + b"\n"


def reply(n, block=None, output=10, **fields):
    message = {
        "id": f"msg_{n:024}",
        "model": "claude-opus-4-6",
        "content": [block or {"type": "text", "text": "café"}],
        "usage": {"input_tokens": 1, "output_tokens": output},
    }
    return line("assistant", n, message=message, requestId=f"req_{n}", **fields)


def call(n, **arguments):
    return reply(n, {"type": "tool_use", "id": f"t{n}", "name": "Bash", "input": arguments})


def result(n, content, copy=None, **fields):
    block = {"tool_use_id": f"t{n}", "type": "tool_result", "content": content, **fields}
    return line("user", n, message={"role": "user", "content": [block]}, copy=copy or content)


def replies(*numbers):
    return b"".join(map(reply, numbers))


def observations(home):
    return home.sql(
        "SELECT key, sessions.name, project, subagent, role, models.name, at, input, cache_write,"
        " cache_read, output, cost, entries, counted FROM observations"
        " JOIN threads ON threads.id = thread JOIN sessions ON sessions.id = threads.session"
        " JOIN models ON models.id = model ORDER BY 1, 2, 4"
    )


def forget(home):
    shutil.rmtree(home.path / ".local/share/scrimp")


CONVERSATION = b"".join(
    [
        line("user", 0, message={"role": "user", "content": "日本語"}),
        reply(1, output=2),
        call(1, command="cd api && git diff --stat"),
        result(1, LONG[:2100], is_error=False),
        b"not JSON\n",
        reply(2),
    ]
)


def read(path, cursor):
    [stretch] = scanner.scan(LogFile("claude", str(path), 0, 0), cursor)
    return {turn.key: turn for turn in stretch.findings.turns}, stretch.cursor


def test_a_log_split_at_any_byte_reads_as_it_does_whole(home):
    starts = []
    for byte in CONVERSATION:
        path = home.write(LOG, bytes([byte]), append=True)
        starts.append(read(path, scanner.Cursor()))
    whole, end = starts[-1]
    assert ([turn.usage.output for turn in whole.values()], end.bad_lines) == ([10, 10], 1)
    assert [*whole.values()][1].entries[0] == Entry("result", 2102, "Bash", "git diff")
    for cut, (start, cursor) in enumerate(starts):
        rest, cursor = read(path, cursor)
        assert (start | rest, cursor) == (whole, end), cut


@pytest.mark.parametrize("step", [137, 1000])
def test_a_log_indexed_as_it_grows_gives_the_same_ledger(home, step):
    for start in range(0, len(CONVERSATION), step):
        home.write(LOG, CONVERSATION[start : start + step], append=True)
        problems = home.index().problems
    grown = observations(home)
    forget(home)
    assert home.index().problems == problems
    assert observations(home) == grown
    assert len(grown) == 2


def test_interleaved_subagents_are_followed_across_runs():
    lines = [reply(n, output=2, isSidechain=True) for n in range(5)]
    lines += [reply(n, isSidechain=True) for n in range(5)]
    turns, _, _ = read_in_runs("claude", LOG, b"".join(lines), [len(b"".join(lines[:5]))])
    assert [(turn.usage.output, len(turn.entries)) for turn in turns] == [(10, 2)] * 5


@pytest.mark.parametrize("flags", [{}, {"is_error": False}, {"is_error": True}])
@pytest.mark.parametrize(
    "content",
    [
        "short",
        LONG,
        LONG + '"}]},"toolUseResult":,"is_error":\\',
        [{"type": "text", "text": LONG}],
        [{"type": "image", "source": {"data": "A" * 3 * MEDIA_SIZE}}],
    ],
    ids=["short", "long", "lookalike", "blocks", "image"],
)
def test_a_result_has_the_size_of_its_content(content, flags):
    log = call(1, command="ls") + result(1, content, **flags) + reply(2)
    entry = read_in_runs("claude", LOG, log)[0][1].entries[0]
    size = len(json.dumps(content, separators=(",", ":")).replace("AAA", "A"))
    assert entry == Entry("result", size, "Bash", "ls")


@pytest.mark.parametrize("share", [0.01, 0.5, 0.66, 1, 1.5, 2, 20])
def test_a_result_has_its_size_however_long_its_copy_is(share):
    for size in range(3000, 3040):
        log = call(1, command="ls") + result(1, "x" * size, copy="y" * int(size * share)) + reply(2)
        assert read_in_runs("claude", LOG, log)[0][1].entries[0].size == size + len('""')


def test_a_torn_last_line_waits_until_it_is_whole(home):
    home.write(LOG, reply(1) + reply(2)[:-20])
    assert (home.index().problems, home.spend().requests) == ({}, 1)
    home.write(LOG, reply(2)[-20:-1], append=True)
    assert home.spend().requests == 2
    home.write(LOG, b"\n" + reply(3), append=True)
    assert (home.index().problems, home.spend().requests) == ({}, 3)


@pytest.mark.parametrize("now", [(), (1,), (4,), (4, 5, 6), (1, 2, 4), (4, 1, 2, 3, 5)], ids=str)
def test_a_rewritten_log_is_read_again_and_nothing_is_lost_or_doubled(home, now):
    path = home.write(LOG, replies(1, 2, 3))
    home.index()
    home.write(LOG, replies(*now))
    later = path.stat().st_mtime + 1
    os.utime(path, (later, later))
    assert home.spend().requests == len({1, 2, 3, *now})


def test_history_outlives_the_logs(home):
    home.write(LOG, replies(1, 2))
    before = home.counts()
    shutil.rmtree(home.path / ".claude")
    assert home.counts() == before
    home.write(LOG, replies(1, 2))
    assert home.counts() == before
    assert before["requests"] == 2


@pytest.mark.parametrize(
    "bad",
    [
        b"not JSON\n",
        b"[1, 2]\n",
        reply(9)[:100] + b"\n",
        result(9, LONG)[:-500] + b"\n",
        reply(9, output=-1),
        reply(9, output="many"),
        reply(9).replace(b"2026-10-01T", b"yesterday "),
        b'{"type":"user","deep":' + b"[" * 200_000 + b"\n",
    ],
    ids=["text", "array", "cut", "cut result", "negative", "word", "time", "deep"],
)
def test_a_bad_line_is_counted_and_named_and_stops_nothing(home, bad):
    path = home.write(LOG, reply(1) + bad + reply(2) + bad + bad + reply(3))
    for _ in ("found", "remembered"):
        problems = home.index().problems
        assert list(problems) == [str(path)]
        assert problems[str(path)].startswith("line 2: ")
        assert problems[str(path)].endswith("(and 2 more bad lines)")
    assert home.spend().requests == 3


def test_a_bad_timestamp_does_not_spoil_a_later_total(home):
    total = {"type": "cost-state", "modelUsage": {"claude-opus-4-6": {"outputTokens": 50}}}
    home.write(LOG, reply(1) + reply(2).replace(b"2026-10-01T", b"yesterday ") + reply(3))
    home.write(LOG, [total], append=True)
    assert home.spend().output == 50


def test_names_past_the_limit_are_replaced_and_stay_apart(home):
    for n, letter in enumerate((b"a", b"b")):
        log = reply(n).replace(b"/srv/app", b"/" + letter * 5000)
        home.write(f".claude/projects/p/{n}.jsonl", log.replace(b"claude-opus", letter * 5000))
    assert home.spend().requests == 2
    for query in ("SELECT project FROM sessions", "SELECT name FROM models"):
        assert [name[:-6] for (name,) in set(home.sql(query))] == ["[too long] "] * 2


@pytest.mark.parametrize("block_bytes", [64, 1000])
def test_an_overlong_line_is_skipped_and_named(home, monkeypatch, block_bytes):
    monkeypatch.setattr(scanner, "MAX_RECORD_BYTES", 2000)
    monkeypatch.setattr(lines, "_BLOCK_BYTES", block_bytes)
    path = home.write(LOG, reply(1) + result(1, LONG) + reply(2))
    assert home.index().problems == {str(path): "line 2: it is over the limit of 128 MB"}
    home.write(LOG, reply(3), append=True)
    assert home.spend().requests == 3


@pytest.mark.parametrize(
    "change",
    [
        lambda log: b"\xef\xbb\xbf" + log,
        lambda log: log.replace(b"\n", b"\r\n"),
        lambda log: log.replace(b"\n", b"\n\n \n"),
        lambda log: log.replace("é".encode(), rb"\ud83d"),
        lambda log: log.replace("é".encode(), b"\xe9"),
        lambda log: log.replace(b"/srv/app", b"/srv/\xff"),
        lambda log: log.rstrip(),
    ],
    ids=["BOM", "CRLF", "blank lines", "lone surrogate", "Latin-1 text", "Latin-1 path", "no end"],
)
def test_odd_encodings_give_the_same_totals(home, change):
    home.write(LOG, change(reply(1) + call(2, command="é") + result(2, "é" + LONG) + reply(3)))
    assert home.index().problems == {}
    assert (home.spend().requests, home.spend().output) == (3, 30)


@pytest.mark.parametrize(("suffix", "library"), [(".gz", gzip), (".zst", zstd)])
@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[::-1]])
def test_a_damaged_archive_is_named_and_read_once_it_is_mended(home, suffix, library, damage):
    packed = library.compress(replies(2, 3))
    home.write(LOG, reply(1))
    path = home.write(f".claude/projects/-srv-app/old.jsonl{suffix}", damage(packed))
    for _ in ("found", "found again"):
        assert list(home.index().problems) == [str(path)]
    assert home.spend().requests == 1
    path.write_bytes(packed)
    assert (home.index().problems, home.spend().requests) == ({}, 3)


def test_the_report_names_a_file_that_cannot_be_read(home):
    loop = home.write(LOG, reply(1)).with_name("loop.jsonl")
    loop.symlink_to(loop)
    done = home.scrimp("report", "daily", "--json")
    assert str(loop) in done.stderr
    assert json.loads(done.stdout)["totals"]["requests"] == 1


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    truth = gen_logs.generate(folder, 25, seed=4, end=date(2026, 10, 30), days=5)
    assert truth["corpus"]["resumed_sessions"] and truth["corpus"]["subagents"]
    return folder, truth


@pytest.fixture
def truth(home, corpus):
    folder, truth = corpus
    (home.path / ".claude").symlink_to(folder / ".claude")
    return truth


def assert_exact(home, truth):
    assert home.counts() == truth["totals"]
    assert home.spend().cost / 10**12 == pytest.approx(truth["cost_usd"], abs=1e-6)


def test_workers_and_small_stretches_give_the_same_ledger(home, truth, monkeypatch):
    assert_exact(home, truth)
    alone = observations(home)
    monkeypatch.setattr(indexer, "POOL_FROM_BYTES", 0)
    monkeypatch.setattr(scanner, "STRETCH_BYTES", 1)
    for workers in (1, 3):
        forget(home)
        shown = []
        with open_ledger() as db:
            indexer.index(db, load_settings(), all_agents(), lambda *p: shown.append(p), workers)  # noqa: B023
        assert observations(home) == alone
        assert shown == sorted(shown)
        assert shown[-1] == (truth["corpus"]["bytes"],) * 2


#: Indexes in many small steps, and prints a line after each.
STEPWISE = """
import sys
from scrimp.config.settings import load_settings
from scrimp.ledger.database import open_ledger
from scrimp.logs import indexer, lines, scanner
from scrimp.logs.agents import all_agents

indexer.POOL_FROM_BYTES, indexer._COMMIT_TURNS = 0, 10
scanner.STRETCH_BYTES = lines._BLOCK_BYTES = 100_000
with open_ledger() as db:
    indexer.index(db, load_settings(), all_agents(), lambda *_: print(flush=True), int(sys.argv[1]))
"""


def start_stepwise(home, workers):
    argv = [sys.executable, "-c", STEPWISE, str(workers)]
    return subprocess.Popen(argv, env=home.env, stdout=subprocess.PIPE)


def test_several_processes_index_at_once(home, truth):
    reports = [home.start("report", "daily", "--json", stdout=subprocess.PIPE) for _ in range(2)]
    others = [start_stepwise(home, workers) for workers in (1, 2)]
    printed = [process.communicate(timeout=120)[0] for process in reports + others]
    assert [process.returncode for process in reports + others] == [0] * 4
    assert [billed(json.loads(text)["totals"]) for text in printed[:2]] == [truth["totals"]] * 2
    assert_exact(home, truth)


@pytest.mark.parametrize("workers", [1, 2])
def test_killing_the_indexer_loses_nothing_and_doubles_nothing(home, truth, workers):
    rng, stored, children = random.Random(workers), [0], []
    for _ in range(6):
        process = start_stepwise(home, workers)
        for _ in range(rng.randrange(3, 12)):
            process.stdout.readline()
        children += psutil.Process(process.pid).children()
        time.sleep(rng.random() * 0.01)
        process.kill()
        process.communicate(timeout=30)  # Workers hold the pipe too, so this waits for their end.
        [(turns, summed)] = home.sql(
            "SELECT (SELECT total(output) FROM turns), (SELECT total(output) FROM rollup)"
        )
        assert stored[-1] <= turns == summed
        stored.append(turns)
    assert any(0 < output < truth["totals"]["output_tokens"] for output in stored)
    assert bool(children) == (workers > 1)
    assert_exact(home, truth)
    interrupted = observations(home)
    forget(home)
    home.index()
    assert observations(home) == interrupted


def test_killing_the_first_report_at_any_moment_leaves_a_usable_ledger(home, truth):
    rng = random.Random(0)
    for _ in range(4):
        with home.start("report", "daily", stdout=subprocess.DEVNULL) as process:
            while not list(home.path.glob(".local/share/scrimp/*.db")) and process.poll() is None:
                time.sleep(0.001)
            time.sleep(rng.random() ** 3 * 0.1)
            process.kill()
        assert_exact(home, truth)
        forget(home)


@pytest.mark.parametrize("secret", ["ghp_" + "Zq7x9R" * 6, "acme-77"])
def test_a_secret_in_a_name_is_not_stored_even_while_its_request_is_awaited(home, secret):
    home.configure("redact = ['acme-[0-9]+']")
    reads = [call(n, file_path=f"/srv/{secret}/{n}.py") for n in (1, 2)]
    loaded = {"type": "instructions", "files": [{"path": f"/{secret}/CLAUDE.md", "content": "x"}]}
    start = b"".join([*reads, line("attachment", 3, attachment=loaded)])
    for text in (start, start + result(1, "x") + reply(4)):
        home.write(LOG, text)
        home.report()
    stored = b"".join(each.read_bytes() for each in home.path.glob(".local/share/scrimp/ledger*"))
    assert secret.encode() not in stored
    named = home.sql("SELECT entries FROM turns ORDER BY at")
    one, two, _, answer, _ = (entry[3] for (row,) in named for entry in json.loads(row))
    assert one == answer != two
    assert one.startswith("/srv/[redacted:")
