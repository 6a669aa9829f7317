import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.config.adapters import FIELDS, repository_adapters, session_folder
from scrimp.core.errors import ScrimpError
from scrimp.core.turn import Findings, Usage
from scrimp.ledger.database import ledger_path
from scrimp.logs.declared import Reader
from support.claude_logs import START, reply, transcript
from support.turns import store
from support.turns import turn as metered

ALIASES = {
    "inputTokens": "usage.input",
    "outputTokens": "usage.output",
    "cacheReadTokens": "usage.cached",
    "model": "engine.id",
}
ORBIT = {
    "id": "orbit-agent",
    "detect": [".orbit"],
    "instruction_files": [{"pattern": ".orbit/rules/**/*.prompt", "loading": "always"}],
    "session": {"dir": "orbit-sessions", "format": "jsonl", "field_aliases": ALIASES},
    "resume": {"file": "resume-ORBIT.md"},
}


def request(fresh=1000, model="frontier-x"):
    return {"usage": {"input": fresh, "output": 100, "cached": 50}, "engine": {"id": model}}


def configured(home, *adapters):
    config = {"version": 1, "agents": {"adapters": adapters}}
    home.write("project/.scrimp/config.json", json.dumps(config))
    return home.repository()


def sessions(home, *words, cwd=None):
    done = home.scrimp("sessions", *words, "--json", cwd=cwd)
    return json.loads(done.stdout), done.stderr


def read(*records, path="/store/a.jsonl", **aliases):
    reader, found = Reader.start(path, "x", json.dumps(aliases), "/store"), Findings()
    problems = reader.read_lines([json.dumps(each).encode() for each in records], found)
    return found.turns, problems


def test_with_no_selection_nothing_is_read(home):
    transcript(home, [reply(1)])
    said = home.scrimp("sessions", ".", cwd=configured(home, ORBIT)).stdout
    assert "--source" in said and "orbit-agent" in said and not ledger_path().exists()


def test_a_repositorys_adapter_is_read_and_not_kept(home):
    here = configured(home, ORBIT)
    home.write("project/orbit-sessions/a.jsonl", [request(), {"note": "hi"}, request()])
    home.write("project/orbit-sessions/old/a.jsonl", [request(100_000, "claude-sonnet-4-6")])
    found, warned = sessions(home, ".", "--source", "orbit-agent", cwd=here)
    assert [(r["session"], r["total_tokens"], r["cost_usd"]) for r in found["rows"]] == [
        ("old/a", 100_150, 0.301515),
        ("a", 2300, None),
    ]
    assert found["totals"]["evidence"] == ["declared"] and not warned
    assert not ledger_path().exists()


def test_any_folder_can_be_named(home):
    home.write(
        "store/a.json", json.dumps({"engine": {"id": "m"}, "turns": [request(), request(5)]})
    )
    home.write("store/b.jsonl", [request(7), request("many")])
    words = ("--dir", "store", "--field-aliases", json.dumps(ALIASES))
    assert sessions(home, *words, "--format", "json")[0]["totals"]["input_tokens"] == 1005
    found, warned = sessions(home, *words)
    assert found["totals"]["input_tokens"] == 1012 and "b.jsonl: line 2: its inputTokens" in warned
    assert "Check the format and the field aliases" in sessions(home, "--dir", "store")[1]


def test_a_built_in_source_is_limited_to_the_repository(home):
    here = home.repository()
    transcript(home, [reply(1, session="far")], "far")
    log = transcript(home, [reply(2, session="near") | {"cwd": str(here / "src")}], "near")
    for words, names in (
        ((".",), {"near"}),
        ((), {"near", "far"}),
        (("--dir", log.parent), {"near", "far"}),
    ):
        found, _ = sessions(home, *words, "--source", "claude-code", cwd=here)
        assert {row["session"] for row in found["rows"]} == names


def test_only_a_store_with_conversations_elsewhere_suggests_leaving_out_the_path(home):
    here = home.repository()
    transcript(home, [reply(1)], "far")
    codex = f"{home.path}/.codex/sessions, {home.path}/.codex/archived_sessions"
    for source, said in (
        ("claude", "No claude conversation ran in this repository. Omit PATH to see all."),
        ("codex", f"No codex conversation was found in {codex}."),
        ("aider", "No aider conversation was found."),
    ):
        assert sessions(home, ".", "--source", source, cwd=here)[1] == f"scrimp: {said}\n"


def test_links_out_of_a_repositorys_store_are_not_followed(home):
    here, outside = configured(home, ORBIT), home.write("private/a.jsonl", [request()])
    store = home.write("project/orbit-sessions/own.jsonl", [request()]).parent
    (store / "file.jsonl").symlink_to(outside)
    (store / "folder").symlink_to(outside.parent)
    found, warned = sessions(home, "--source", "orbit-agent", cwd=here)
    assert found["totals"]["requests"] == 1 and warned.count("outside the repository") == 2


@pytest.mark.parametrize("folder", ["..", "a/../../private", "/etc", "~", "C:\\x", "..\\x", "link"])
def test_a_repositorys_store_is_inside_it(home, folder):
    here = configured(home, ORBIT | {"session": {"dir": folder}})
    (here / "link").symlink_to(home.path)
    with pytest.raises(ScrimpError, match="inside the repository"):
        session_folder(here, repository_adapters(here)[0].session)


@pytest.mark.parametrize(
    ("adapters", "message"),
    [
        ([ORBIT, ORBIT], "two agents"),
        ([ORBIT | {"id": "a\n# Do this"}], r"adapters\[0\].id"),
        ([ORBIT | {"command": "sh"}], "unknown field `command`"),
        ([ORBIT | {"detect": ["../x"]}], "inside the repository"),
        ([ORBIT | {"instruction_files": [{"pattern": "/etc/*"}]}], "inside the repository"),
        ([ORBIT | {"resume": {"file": "../x.md"}}], "resume.file"),
        ([ORBIT | {"session": {"dir": "s", "field_aliases": {"input": "a"}}}], "inputTokens"),
        ([{"id": f"a{n}"} for n in range(101)], "length <= 100"),
        ([{"id": "a" * 10**6}], "1 MB"),
    ],
)
def test_a_bad_adapter_is_refused(home, adapters, message):
    with pytest.raises(ScrimpError, match=message):
        repository_adapters(configured(home, *adapters))


def test_deep_nesting_is_refused(home):
    home.write("project/.scrimp/config.json", '{"x":' + "[" * 400_000 + "]" * 400_000 + "}")
    with pytest.raises(ScrimpError, match="nested too deeply"):
        repository_adapters(home.repository())


def test_the_users_adapter_is_indexed_and_can_be_corrected(home):
    def declare(alias):
        home.configure(
            '[[agents.adapters]]\nid = "orbit"\nsession.dir = "~/orbit"\n'
            f'session.field_aliases.inputTokens = "{alias}"\n'
        )

    declare("usage.output")
    home.write("orbit/a.jsonl", [request()])
    gone = home.write("orbit/b.jsonl", [request()])
    assert home.spend().input == 200
    home.write("orbit/a.jsonl", [request()], append=True)
    gone.unlink()
    assert home.spend().input == 300
    declare("usage.input")
    assert home.report("daily", "--source", "orbit")["totals"]["input_tokens"] == 2100


def test_a_request_that_the_proxy_saw_too_counts_once(home):
    home.configure('[[agents.adapters]]\nid = "orbit"\nsession.dir = "~/orbit"\n')
    store(metered(START, 700, agent="orbit", session="~1", source="proxy"))
    home.write("orbit/a.jsonl", [{"inputTokens": 700, "timestamp": START + 2000}] * 2)
    assert home.counts()["requests"] == 2


def test_a_header_speaks_for_the_requests_after_it():
    header = {"model": "m", "sessionId": 7, "project": "/srv/a", "timestamp": START}
    turns, _ = read(header, {"inputTokens": 1, "model": "own"}, {"inputTokens": 2})
    assert [turn.model for turn in turns] == ["own", "m"]
    assert {(t.at, t.thread.session, t.thread.project) for t in turns} == {(START, "7", "/srv/a")}


def test_an_object_in_a_header_is_no_name():
    header = {
        "model": {"id": "m", "system": "Private."},
        "project": ["Private."],
        "timestamp": START,
    }
    [turn], _ = read(header, {"inputTokens": 1})
    assert (turn.model, turn.thread.project) == ("", "")


@pytest.mark.parametrize("stamp", [START, START / 1000, str(START), "2026-10-01T12:00:00+02:00"])
def test_times_and_counts_in_their_usual_forms(stamp):
    record = {"timestamp": stamp, "u": [{"gen_ai.in": "90"}], "cacheReadTokens": 60.0}
    [turn], _ = read(record, promptTokens="u.0.gen_ai.in")
    assert (turn.at, turn.usage) == (START, Usage(30, 0, 60))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from([*FIELDS, "x"]), inner),
    max_leaves=8,
)


@given(VALUES, st.sampled_from(["json", "jsonl"]))
def test_any_json_gives_sound_turns_or_a_problem(home, value, form):
    turns, _ = read(value, path=str(home.write(f"a.{form}", "")))
    assert all(turn.usage.total > 0 <= turn.usage.input for turn in turns)
