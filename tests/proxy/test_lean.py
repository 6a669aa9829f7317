"""The lean profile. The provider rejects any request whose history differs from what it signed."""

import random
import re
import sqlite3
import threading

import pytest

from scrimp.ledger.cuts import cuts_path
from scrimp.system.faults import faults_path
from support.in_process import proxying
from support.strict_api import CLEARED, Client, StrictApi, lifetimes, results
from support.tool_texts import TESTS


def source(name, lines=200, first=1):
    code = (
        f"def {name}_handler_{n % 9}(request): return request.field{n} + {n}" for n in range(lines)
    )
    return "\n".join(f"{number}\t{line}" for number, line in enumerate(code, first))


@pytest.fixture
def api():
    with StrictApi() as api:
        yield api


def started(proxy, **options):
    client = Client(**options)
    client.say(proxy, "Fix the bug.")
    return client


def sent(api):
    return [block["content"] for block in results(api.received[-1].json)]


def work(proxy, client, steps, seed=0):
    """Reads of new files, among edits and shell results of every small size."""
    rng = random.Random(seed)
    for n in range(steps):
        if n % 3 == 0:
            client.use(proxy, "Read", source(f"file{seed}x{n}"), file_path=f"/src/{seed}/{n}.py")
        elif n % 3 == 1:
            client.use(proxy, "Bash", "ok " * rng.randrange(60), command=f"make step{n}")
        else:
            client.use(proxy, "Edit", "The file was updated.", file_path=f"/src/{n}.py")


def test_test_output_is_shortened_and_names_a_saved_copy(home, api):
    with proxying(api, profile="lean") as proxy:
        client = started(proxy)
        response = client.use(proxy, "Bash", TESTS, command="go test -v ./...")
        (short,) = sent(api)
        client.use(proxy, "Bash", TESTS, command="go test -v ./...")
    assert len(short) < len(TESTS) / 4
    assert "sum_test.go:9: got 3, want 4" in short
    assert int(response.headers["x-scrimp-saved"]) > 1000
    assert "repeat" not in short
    assert home.scrimp("receipts", re.search(r"scrimp receipts (\w+)", short)[1]).stdout == TESTS
    assert sent(api) == [short, TESTS]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Read", {"file_path": "/log.txt"}),
        ("Bash", {"command": "sed -n 1,200p log.txt"}),
        ("Bash", {"command": "ls; /bin/cat log.txt"}),
        ("Bash", {"command": "bash -lc 'cat log.txt'"}),
        ("Bash", {"command": "git -C pkg --no-pager show HEAD:log.txt"}),
        ("PowerShell", {"command": "Get-Content log.txt"}),
        ("Bash", {"command": "wc -l log.txt &&\nhead -200 log.txt"}),
        ("Bash", {"command": "for f in *.txt; do cat $f; done"}),
        ("mcp__ci__log", {}),
    ],
)
def test_a_fresh_read_stays_exact_whatever_the_tool(api, tool, arguments):
    """Headroom 3237 and 1237. Secrets stay too, since the agent might write the file back."""
    text = TESTS + "key = ghp_" + "aB3" * 12
    with proxying(api, profile="lean") as proxy:
        started(proxy).use(proxy, tool, text, **arguments)
    assert sent(api) == [text]


@pytest.mark.parametrize("command", ["go test -v | tail -500", "ls && sed -i s/a/b/ f && go test"])
def test_a_printer_that_prints_no_file_leaves_the_output_to_be_cut(api, command):
    with proxying(api, profile="lean") as proxy:
        started(proxy).use(proxy, "Bash", TESTS, command=command)
    assert len(sent(api)[0]) < len(TESTS) / 4


def test_a_first_column_that_changed_is_not_taken_for_line_numbers(api):
    rows = [f"4\tdist/bundle-component-{n}.min.js\n" for n in range(40)]
    changed = [*rows[:20], rows[20].replace("4", "8792"), *rows[21:]]
    with proxying(api, profile="lean") as proxy:
        client = started(proxy)
        for text in (rows, changed):
            client.use(proxy, "Bash", "".join(text), command="du -k dist/*")
    short = sent(api)[1].splitlines(keepends=True)
    assert [row for row in short if "scrimp" not in row] == [
        changed[n] for n in (0, 19, 20, 21, 39)
    ]
    assert short[1].startswith("[scrimp: 18 lines left out")


def test_a_pointer_says_when_it_does_not_mean_the_latest(api):
    def pods(state):
        return "".join(f"service-{n}-5d8f7c9b6d  {state if n == 9 else 'Up'}\n" for n in range(30))

    with proxying(api, profile="lean") as proxy:
        client = started(proxy)
        for state in ("Crashed", "Up", "Crashed"):
            client.use(proxy, "Bash", pods(state), command="kubectl get pods")
    assert "before the latest" not in sent(api)[1]
    assert "same as in the earlier Bash of kubectl get (1 before the latest)" in sent(api)[2]


@pytest.mark.parametrize("command", ["scrimp receipts 37e59cf7", "pwd; scrimp receipts 37e59cf7"])
def test_the_saved_copy_that_a_pointer_names_is_sent_whole(api, command):
    with proxying(api, profile="lean") as proxy:
        client = started(proxy)
        client.use(proxy, "Read", source("shop"), file_path="/src/shop.py")
        client.use(proxy, "Bash", source("shop"), command=command)
    assert sent(api) == [source("shop")] * 2


def test_lines_already_seen_are_pointed_to_and_asking_again_gets_them(api):
    """Headroom 2586 and 3098: a mark says where the lines are and how to get them."""
    first = source("shop")
    changed = "1\timport os\n" + source("shop", first=2).replace("field100 ", "renamed ")
    with proxying(api, profile="lean") as proxy:
        client = started(proxy)
        for text in (first, changed, changed):
            client.use(proxy, "Read", text, file_path="/src/shop.py")
    whole, short, again = sent(api)
    assert (whole, again) == (first, changed)
    assert len(short) < len(changed) / 10
    assert set(short.splitlines()) - set(changed.splitlines()) == {
        "[scrimp: lines 3-100 left out, same as in the earlier Read of this file;"
        " repeat the call for them]",
        "[scrimp: lines 104-200 left out, same as in the earlier Read of this file]",
    }
    assert "102\tdef shop_handler_1(request): return request.renamed + 100" in short


@pytest.mark.parametrize(
    "later", [{"profile": "observe"}, {}, {"profile": "lean", "tool_compression": False}]
)
def test_what_was_sent_is_sent_the_same_after_a_restart_a_fork_and_a_switch(api, later):
    """Headroom 327 and 2251."""
    with proxying(api, profile="lean") as proxy:
        client = started(proxy)
        client.use(proxy, "Bash", TESTS + "\ud83d", command="go test -v ./...")
        work(proxy, client, 24)
    before, cleared = sent(api), [b["content"] for b in results(api.read[-1])].count(CLEARED)
    assert cleared
    with proxying(api, **later) as proxy:
        client.fork().use(proxy, "Bash", TESTS.replace("Sum", "Product"), command="go test ./b")
    assert sent(api) == [*before, TESTS.replace("Sum", "Product")]
    assert [b["content"] for b in results(api.read[-1])].count(CLEARED) == cleared


def test_the_clients_reminders_are_never_pointed_to(api):
    reminder = f"\n<system-reminder>\n{'Take care with this file. ' * 20}\n</system-reminder>\n"
    with proxying(api, profile="lean") as proxy:
        client = started(proxy)
        for path in ("/a.py", "/copy-of-a.py"):
            client.use(proxy, "Read", source("shop") + reminder, file_path=path)
    assert sent(api)[1].endswith(reminder)
    assert "left out" in sent(api)[1]


def test_results_that_were_sent_whole_are_never_cut_later(api):
    with proxying(api) as proxy:
        client = started(proxy)
        client.use(proxy, "Bash", TESTS, command="go test -v ./...")
    with proxying(api, profile="lean") as proxy:
        client.say(proxy)
    assert sent(api) == [TESTS]


def test_a_cut_that_cannot_be_stored_is_not_made_and_earlier_ones_still_are(api):
    with proxying(api, profile="lean") as proxy:
        client = started(proxy)
        client.use(proxy, "Bash", TESTS, command="go test -v ./a")
        (short,) = sent(api)
        lock = sqlite3.connect(cuts_path(), isolation_level=None)
        lock.execute("BEGIN IMMEDIATE")
        client.use(proxy, "Bash", TESTS, command="go test -v ./b")
        lock.close()
        client.say(proxy)
    assert sent(api) == [short, TESTS]
    assert "not made" in faults_path().read_text()


def test_a_store_that_another_proxy_holds_for_a_moment_undoes_no_cut(api):
    with proxying(api, profile="lean") as proxy:
        (client := started(proxy)).use(proxy, "Bash", TESTS, command="go test -v ./a")
    before = sent(api)
    with proxying(api) as proxy:
        lock = sqlite3.connect(cuts_path(), check_same_thread=False)
        lock.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        threading.Timer(0.6, lock.close).start()
        client.say(proxy)
    assert sent(api) == before != [TESTS]


def test_a_cut_made_after_the_store_was_deleted_outlives_the_proxy(api):
    with proxying(api, profile="lean") as proxy:
        started(proxy).use(proxy, "Bash", TESTS, command="go test -v ./a")
        cuts_path().unlink()
        (client := started(proxy)).use(proxy, "Bash", TESTS + "\n", command="go test -v ./b")
    before = sent(api)
    with proxying(api) as proxy:
        client.say(proxy)
    assert sent(api) == before != [TESTS + "\n"]


def test_a_damaged_store_costs_no_markers(home, api):
    cuts_path().parent.mkdir(parents=True, exist_ok=True)
    cuts_path().write_bytes(b"not a database" * 99)
    with proxying(api) as proxy:
        started(proxy, ttl=None).use(proxy, "Bash", TESTS, command="go test -v ./a")
    assert b"cache_control" in api.received[-1].body
    assert "cuts.db" in faults_path().read_text()


def test_the_store_of_cuts_holds_no_readable_text(api):
    with proxying(api, profile="lean") as proxy:
        started(proxy).use(proxy, "Bash", TESTS, command="go test -v ./...")
    values = sqlite3.connect(cuts_path()).execute("SELECT value FROM cuts").fetchall()
    assert values
    assert not any(b"sum_test" in value or value.startswith(b"x\x01") for (value,) in values)


@pytest.mark.parametrize("tiny", [0, 10, 40])
@pytest.mark.parametrize("ttl", ["5m", "1h", None])
def test_old_results_go_in_batches_and_the_boundary_holds_between_them(tiny, ttl):
    dollars = {}
    for profile in ("safe", "lean"):
        with StrictApi(tiny) as api, proxying(api, profile=profile) as proxy:
            work(proxy, started(proxy, ttl=ttl), 60)
        dollars[profile] = api.dollars
    cleared = [[block["content"] for block in results(body)].count(CLEARED) for body in api.read]
    assert cleared == sorted(cleared)
    assert 2 <= len(set(cleared)) <= 10
    assert dollars["lean"] < 0.85 * dollars["safe"]
    assert all(results(body)[-1]["content"] != CLEARED for body in api.read[1:])
    assert "The file was updated." in [block["content"][:21] for block in results(api.read[-1])[:3]]
    if ttl == "1h":
        assert {ttl for received in api.received for ttl in lifetimes(received.json)} == {"1h"}


def test_the_names_in_what_was_cleared_stay_in_view(api):
    with proxying(api, profile="lean") as proxy:
        work(proxy, started(proxy), 30)
    texts = [block["content"] for block in results(api.read[-1])]
    assert texts[0] == CLEARED
    assert any("file0x0_handler_3" in text and "were cleared" in text for text in texts)


def test_clearing_stops_where_its_boundary_will_not_hold():
    with StrictApi(slides=True) as api, proxying(api, profile="lean") as proxy:
        work(proxy, started(proxy), 45)
    asked = [b"clear_tool_uses" in received.body for received in api.received]
    assert 3 < sum(asked) < 15
    assert not any(asked[-10:])


def test_an_upstream_that_refuses_clearing_still_gets_the_cuts():
    with StrictApi(refuses="clear_tool_uses") as api, proxying(api, profile="lean") as proxy:
        client = started(proxy)
        client.use(proxy, "Bash", TESTS, command="go test -v ./...")
        work(proxy, client, 30)
    assert sum(b"clear_tool_uses" in received.body for received in api.received) == 1
    assert len(sent(api)[0]) < len(TESTS) / 4
