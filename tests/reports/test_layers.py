"""`scrimp layers`, as a user runs it."""

import json
import re

import pytest

from scrimp.ledger.database import open_ledger
from scrimp.ledger.queries import ALL_TIME
from scrimp.reports.demo import demo_path
from scrimp.reports.layers import analysis
from scrimp.reports.layers.selection import select
from support.claude_logs import line, reply, transcript, user
from support.layers import layers, node
from support.turns import store, turn


def conversation(session, start=0, tool="Read", arguments=None, cwd="/srv/shop", **fields):
    """A call, its result of 20,000 tokens, and one more request that carries it."""
    use = {"type": "tool_use", "id": "t1", "name": tool}
    use["input"] = arguments or {"file_path": f"{cwd}/cart.py"}
    result = [{"type": "tool_result", "tool_use_id": "t1", "content": "x" * 55_000}]

    def request(n, write, read, **more):
        usage = {"cache_creation_input_tokens": write, "cache_read_input_tokens": read}
        return reply(start + n, fresh=0, usage=usage, **more)

    records = [
        user(start),
        request(1, 9000, 0, message={"content": [use]}),
        user(start + 1, result),
        request(2, 20_010, 9000),
        user(start + 2),
        request(3, 30, 29_010),
    ]
    return [record | {"sessionId": session, "cwd": cwd, **fields} for record in records]


def sessions(view):
    return {each["session"] for each in view["conversations"]}


def test_it_shows_the_latest_conversation_of_the_project_that_it_is_run_in(home):
    shop = home.path / "shop"
    (shop / "src").mkdir(parents=True)
    transcript(home, conversation("older", 0, cwd=str(shop)), "older")
    transcript(home, conversation("newer", 10, cwd=str(shop)), "newer")
    transcript(home, conversation("in-home", 20, cwd=str(home.path)), "in-home")
    transcript(home, conversation("newest", 30), "newest")
    (elsewhere := home.path / "elsewhere").mkdir()

    assert sessions(layers(home, cwd=shop / "src")) == {"newer"}
    assert sessions(layers(home, cwd=elsewhere)) == {"newest"}
    assert sessions(layers(home, "OLD")) == {"older"}
    assert sessions(layers(home, "--project", str(shop))) == {"older", "newer"}
    assert layers(home, "--since", "2026-10-01")["totals"] == home.report()["totals"]
    assert layers(home, "--since", "2026-10-02")["layers"] == []


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("new", "2 conversations start with 'new': newer, newest."),
        ("none", "No conversation or file is named 'none'."),
        ("gone.jsonl", "'gone.jsonl' does not exist."),
        ("./.claude", "'./.claude' is not a file."),
        ("notes.txt", "holds no request in any format"),
    ],
)
def test_a_wrong_name_gets_one_line(home, target, said):
    transcript(home, conversation("newer"), "newer")
    transcript(home, conversation("newest", 10), "newest")
    home.write("notes.txt", "hello\n")
    done = home.scrimp("layers", target, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert said in done.stderr


def test_a_transcript_anywhere_is_read_with_its_subagents_and_stays_out_of_the_ledger(home):
    def subagent(name, start, **more):
        return conversation("sent", start, isSidechain=True, agentId=name, **more)

    launch = {"tool": "Agent", "arguments": {"subagent_type": "scout"}}
    file = home.write("inbox/from a friend.jsonl", conversation("sent", **launch))
    nests = {"tool": "Agent", "arguments": {"subagent_type": "digger"}}
    home.write("inbox/sent/subagents/agent-a1.jsonl", subagent("a1", 10, **nests))
    home.write("inbox/agent-a2.jsonl", subagent("a2", 20))
    home.write("inbox/other.jsonl", conversation("other", 30))

    view = layers(home, file)
    assert (sessions(view), view["totals"]["requests"]) == ({"sent"}, 9)
    assert {run["subagent"]: run["type"] for run in view["runs"]} == {"a1": "scout", "a2": "digger"}
    assert node(view, "subagents", "scout", "returned")["added_tokens"] == 20_010
    assert node(view, "subagents", "scout", "own work", "subagents", "digger")["calls"] == 1
    scout = next(run for run in view["runs"] if run["type"] == "scout")
    assert node(view, "subagents", "scout", "own work")["calls"] == scout["calls"] > 0
    assert home.report()["totals"]["requests"] == 0


def test_a_fork_carries_its_parents_file_and_pays_only_for_its_own_requests(home):
    copies = conversation("fork", requestSessionId="parent")
    shape = line("api-request-shape", 8, "fork", shape={"system": "s" * 24_000, "tools": []})
    usage = {"cache_creation_input_tokens": 30, "cache_read_input_tokens": 29_040}
    own = [shape, user(8, session="fork"), reply(9, fresh=0, usage=usage, session="fork")]
    transcript(home, conversation("parent"), "parent")
    path = transcript(home, copies + own, "fork")
    for target in ("fork", path):
        view = layers(home, target)
        assert view["totals"]["requests"] == 1
        assert node(view, "files")["carried_tokens"] == pytest.approx(20_010, rel=0.01)
        assert "unattributed" not in str(view["layers"])
    begun = {row["session"]: row["first_activity"] for row in home.report("session")["rows"]}
    assert layers(home, "fork")["conversations"][0]["first_activity"] == begun["fork"]
    assert "takes no" in home.scrimp("layers", path, "--project", "shop", check=False).stderr


def test_a_kept_analysis_that_is_damaged_is_worked_out_again(home):
    for start, name in ((0, "one"), (10, "two")):
        transcript(home, conversation(name, start), name)
    before = layers(home, "--since", "2020-01-01")
    assert home.sql("UPDATE analyses SET analysis = zeroblob(50) RETURNING 1")
    assert layers(home, "--since", "2020-01-01") == before


def test_an_older_subagent_is_read_from_the_temporary_folder_and_kept(home):
    transcript(home, conversation("s1", tool="Task", arguments={"subagent_type": "Explore"}))
    tasks = "temp/claude-501/-srv-shop/s1/tasks"
    own = conversation("s1", 10, isSidechain=True, agentId="a7")
    output = home.write(f"{tasks}/a7.output", own)
    home.write(f"{tasks}/b1.output", "the output of a background command\n")

    done = home.scrimp("layers", "--json", env={"TMPDIR": str(home.path / "temp")})
    output.unlink()
    assert (done.stderr, json.loads(done.stdout)) == ("", layers(home))
    assert [(run["type"], run["requests"]) for run in layers(home)["runs"]] == [("Explore", 3)]


@pytest.mark.parametrize("width", [50, 80, 140])
def test_the_screen_fits_and_its_cents_add_up(home, width):
    args = "layers", "--demo", "--since", "2020-01-01"
    shown = home.scrimp(*args, env={"COLUMNS": str(width)}).stdout
    table = next(block for block in shown.split("\n\n") if block.startswith("Layer"))
    rows = re.findall(r"^\S.* \$([\d,]+)\.(\d\d)", table, re.M)
    *parts, total = [int(whole.replace(",", "") + cents) for whole, cents in rows]
    assert (sum(parts), len(parts) > 10) == (total, True)
    assert max(map(len, shown.partition("\n\n")[2].splitlines())) <= width


def test_one_layer_is_shown_in_full_and_names_stay_text(home):
    for n in range(30):
        arguments = {"file_path": f"/srv/shop/\x1b[2Jfile{n}.py"}
        transcript(home, conversation(f"s{n}", 10 * n, arguments=arguments), f"s{n}")
    assert "27 others" in home.scrimp("layers", "-p", "shop").stdout
    shown = home.scrimp("layers", "-p", "shop", "--layer", "files").stdout
    assert (len(re.findall(r"^  \\x1b\[2Jfile\d+\.py", shown, re.M)), "\x1b" in shown) == (
        30,
        False,
    )


def test_an_unpriced_model_has_tokens_and_no_dollars(home):
    records = conversation("s1")
    for record in records[1::2]:
        record["message"]["model"] = "nameless"
    transcript(home, records)
    view = layers(home)
    assert (view["totals"]["cost_usd"], view["totals"]["unpriced_requests"]) == (None, 3)
    assert node(view, "files")["carried_tokens"] == 20_010
    assert {(each["cost_usd"], each["cents"]) for each in view["layers"]} == {(None, None)}
    for command in ("layers", "cache"):
        shown = home.scrimp(command).stdout
        assert ("$" in shown, "no known price" in shown) == (False, True)


def test_workers_and_kept_analyses_give_what_one_process_does(home, monkeypatch):
    for n in range(50):
        transcript(home, conversation(f"s{n}", 10 * n), f"s{n}")
    home.index()
    monkeypatch.setattr(analysis, "POOL_FROM_REQUESTS", 0)
    with open_ledger() as db:
        pooled, kept = select(db, workers=2), select(db)
        assert db.execute("DELETE FROM analyses").rowcount == 50
        assert repr(pooled) == repr(kept) == repr(select(db))


def test_an_abandoned_analysis_keeps_what_it_had_done(home, monkeypatch):
    for n in range(3):
        transcript(home, conversation(f"s{n}", 10 * n), f"s{n}")
    home.index()
    monkeypatch.setattr(analysis, "_KEPT_AT_ONCE", 2)
    with open_ledger() as db:
        going = analysis.in_turn(db, [("claude", f"s{n}") for n in range(3)], ALL_TIME, False, 1)
        next(going), next(going), going.close()
        assert db.execute("SELECT count(*) FROM analyses").fetchone() == (2,)


def test_the_id_that_is_shown_selects_a_conversation_begun_in_the_same_minute_as_another(home):
    ids = "01a2e9b7-8477-7c10-9d3e-5f0a1b2c3d4e", "01a2e9b7-ae95-7f42-8a61-0e9d8c7b6a5f"
    for start, name in enumerate(ids):
        transcript(home, conversation(name, 10 * start), name)
    shown = home.scrimp("layers").stdout.splitlines()[1].split()[1]
    assert sessions(layers(home, shown)) == {ids[1]}


def test_a_time_has_its_day_and_year_wherever_they_are_in_doubt(home):
    store(
        turn("2025-10-03T08:00Z", session="old"),
        turn("2026-10-01T09:00Z", session="resumed"),
        turn("2026-10-03T10:00Z", session="resumed"),
        turn("2026-10-03T11:00Z", session="new"),
    )
    one_day = home.scrimp("layers", "--since", "2026-10-03").stdout
    assert "Oct 01 09:00" in one_day and "Oct 03 11:00" in one_day
    assert "2025-10-03 08:00" in home.scrimp("layers", "--since", "2025-01-01").stdout
    assert "2026-10-03 10:00" in home.scrimp("cache", "--since", "2025-01-01").stdout


def test_a_kept_analysis_is_not_used_for_requests_that_have_moved(home):
    def rebuilt(zone):
        done = home.scrimp("cache", "--demo", "--last", 9, "--json", "--timezone", zone)
        return {(each["session"], each["at"]) for each in json.loads(done.stdout)["rebuilds"]}

    rebuilt("UTC")
    moved = rebuilt("Asia/Tokyo")
    with open_ledger(demo_path()) as db:
        db.execute("DELETE FROM analyses")
    assert moved == rebuilt("Asia/Tokyo")


def test_an_unpriced_subagent_beside_a_priced_conversation_is_not_free(home):
    transcript(home, conversation("s1", tool="Agent", arguments={"subagent_type": "scout"}))
    own = conversation("s1", 10, isSidechain=True, agentId="a1")
    for record in own[1::2]:
        record["message"]["model"] = "nameless"
    own[-1]["message"]["usage"] |= {
        "cache_creation_input_tokens": 29_040,
        "cache_read_input_tokens": 0,
    }
    transcript(home, own, "s1/subagents/agent-a1")
    view = layers(home)
    axes = node(view, "subagents", "scout")["children"]
    assert {axis["name"]: axis["unpriced"] for axis in axes} == {
        "returned": False,
        "own work": True,
    }
    assert node(view, "subagents", "scout", "own work")["cost_usd"] is None
    assert [run["cost_usd"] for run in view["runs"]] == [None]
    shown = home.scrimp("layers").stdout
    assert re.search(r"^Subagents .* >\$0\.08 ", shown, re.M)
    assert len(re.findall(r"^scout .* unpriced$", shown, re.M)) == 2
    shown = home.scrimp("cache").stdout
    assert "$0.00" not in shown and re.search(r"^unknown .* unpriced$", shown, re.M)


def test_a_client_of_no_known_name_leaves_no_gap_in_the_heading(home):
    store(turn(agent="", session="sdk"))
    for command in ("layers", "cache"):
        assert home.scrimp(command).stdout.splitlines()[1] == "sdk · shop · 2026-10-01 12:00"


def test_a_file_that_several_tools_touched_is_split_between_them(home):
    transcript(home, conversation("read"), "read")
    transcript(home, conversation("edit", 10, tool="Edit"), "edit")
    transcript(home, conversation("once", 20, arguments={"file_path": "/srv/shop/tax.py"}), "once")
    shown = home.scrimp("layers", "-p", "shop", "--layer", "files").stdout
    rows = re.findall(r"^( +\S+) +(\d) ", shown, re.M)
    assert (rows[0], rows[-1]) == (("  cart.py", "2"), ("  tax.py", "1"))
    assert sorted(rows[1:-1]) == [("    Edit", "1"), ("    Read", "1")]


def test_the_table_of_subagents_says_that_it_counts_carried_tokens_too(home):
    transcript(home, conversation("s1", tool="Agent", arguments={"subagent_type": "scout"}))
    transcript(home, conversation("s2", 10), "s2")
    shown = home.scrimp("layers", "s1").stdout
    assert re.search(r"^scout +0 +40\.0K ", shown, re.M)  # 20.0K were returned.
    assert "the added and the carried together" in " ".join(shown.split())
    assert "together" not in home.scrimp("layers", "s2").stdout
