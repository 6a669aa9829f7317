import json
import sys
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.anthropic_api import call
from support.clients import codex, configure_codex
from support.openai_api import OpenAiApi
from support.splitting import read_in_runs

START = 1_790_848_800  # 2026-10-01 10:00 UTC
FIELDS = ("input_tokens", "cached_input_tokens", "output_tokens")
A, B, C, D = (1000, 0, 10), (2000, 900, 200), (4000, 1900, 3000), (8000, 3900, 40000)
LIMITS = {"limit_id": "codex", "primary": {"used_percent": 3, "window_minutes": 300}}


def timed_id(second):
    digits = f"{(START + second) * 1000:012x}"
    return f"{digits[:8]}-{digits[8:]}-7000-8000-000000000000"


def tokens(*requests):
    return dict(zip(FIELDS, map(sum, zip(*requests, strict=True)), strict=True))


def line(kind, payload, second=0):
    at = datetime.fromtimestamp(START + second, UTC).isoformat()
    return {"timestamp": at, "type": kind, "payload": payload}


def event(kind, second=0, **fields):
    return line("event_msg", {"type": kind, **fields}, second)


def item(kind, **fields):
    return line("response_item", {"type": kind, **fields})


def said(role, text):
    return item("message", role=role, content=[{"type": "text", "text": text}])


def count(total, last, second=0, limits=None):
    info = {
        "total_token_usage": total and tokens(*total),
        "last_token_usage": last and tokens(last),
    }
    return event("token_count", second, info=info, rate_limits=limits)


class Rollout:
    """One thread's file. `born` is in seconds, and gives its id."""

    def __init__(self, born=0, version="0.148.0", turn_ids=True, **meta):
        self.id, self.now, self.spent = timed_id(born), born, []
        self.version, self.turn_ids = version, turn_ids
        meta = {"id": self.id, "cwd": "/srv/app", "cli_version": version, **meta}
        self.lines = [line("session_meta", meta, born)]

    def add(self, *lines):
        self.lines += lines
        return self

    def turn(self, *requests, model="gpt-5.4", records=False, last=True):
        self.now += 1
        turn = {"turn_id": timed_id(self.now)} if self.turn_ids else {}
        self.add(event("task_started", **turn), line("turn_context", {"model": model, **turn}))
        self.add(said("user", "Go on."))
        for request in requests:
            self.spent.append(request)
            self.add(said("assistant", "Done."))
            if records:
                names = {"thread_id": self.id, "response_id": f"resp_{self.id}{len(self.lines)}"}
                self.add(line("token_usage_record", {**names, "usage": tokens(request)}, self.now))
            self.add(count(self.spent, request if last else None, self.now))
        return self

    def open_turn(self, model, summaries=None, window=1000, compacts=False, asked=False):
        """As Codex begins one. If the user `asked` for the compaction, no prompt follows."""
        self.now += 1
        self.add(event("thread_settings_applied", thread_settings={"model": model}))
        self.add(event("task_started", turn_id=timed_id(self.now), model_context_window=window))
        if compacts:
            used = {"response_id": f"resp_{len(self.lines)}", "model": model, "usage": tokens(A)}
            self.add(line("token_usage_record", used), line("compacted", {"message": ""}))
        self.add(line("turn_context", {"model": model, "comp_hash": summaries}))
        return self.add(event("task_complete") if asked else said("user", "Go on."))

    def fork(self, born, keep=lambda record: True, **meta):
        child = Rollout(born, self.version, self.turn_ids, forked_from_id=self.id, **meta)
        child.spent = list(self.spent)
        return child.add(*(line(r["type"], r["payload"], born) for r in self.lines if keep(r)))

    def save(self, home, folder="sessions"):
        return home.write(f".codex/{folder}/rollout-{self.id}.jsonl", self.lines)

    def content(self):
        return "".join(json.dumps(record) + "\n" for record in self.lines).encode()

    def read(self, cuts=()):
        return read_in_runs("codex", "rollout.jsonl", self.content(), cuts)

    def entries(self):
        return [[(e.kind, e.name, e.detail) for e in turn.entries] for turn in self.read()[0]]


def spawned(parent, role="explorer"):
    return {"subagent": {"thread_spawn": {"parent_thread_id": parent.id, "agent_role": role}}}


def assert_billed(home, rollouts, *requests):
    for rollout in rollouts:
        rollout.save(home)
        assert not home.index().problems
    prompt, read, output = tokens(*requests).values()
    assert list(home.counts().values()) == [len(requests), prompt - read, 0, read, output]


def threads(home):
    return home.sql(
        "SELECT sessions.name, subagent, role, sum(output) FROM turns"
        " JOIN threads ON threads.id = thread JOIN sessions ON sessions.id = turns.session"
        " GROUP BY thread ORDER BY 1, 2"
    )


@pytest.mark.parametrize("last", [True, False])
def test_repeated_and_stale_snapshots_are_not_requests(home, last):
    log = Rollout().turn(A, B, last=last).turn()
    log.add(count([A, B], B if last else None), event("token_count", info=None))
    log.add(count([A], A if last else None)).turn(C, last=last)
    assert_billed(home, [log], A, B, C)


@pytest.mark.parametrize("last", [True, False])
def test_counting_goes_on_after_the_total_drops(home, last):
    log = Rollout().turn(C, D, last=last)
    log.spent = []
    assert_billed(home, [log.turn(A, B, last=last)], A, B, C, D)


def test_equal_requests_all_count(home):
    logs = [Rollout(0).turn(A, A).turn(A), Rollout(10).turn(A), Rollout(20, turn_ids=False).turn(A)]
    assert_billed(home, logs, *[A] * 5)


def test_an_archived_copy_counts_once(home):
    log = Rollout().turn(A).turn(B, records=True)
    log.save(home, "archived_sessions")
    assert_billed(home, [log.turn(C)], A, B, C)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2), (2,)])
@pytest.mark.parametrize("style", ["ids", "no ids", "records", "totals only"])
def test_a_fork_of_a_fork_counts_each_request_once(home, style, order):
    how = {"records": style == "records", "last": style != "totals only"}
    root = Rollout(0, "0.160.0" if how["records"] else "0.148.0", style != "no ids").turn(A, **how)
    child = root.fork(10).turn(B, **how)
    family = [root, child, child.fork(20).turn(C, **how)]
    assert_billed(home, [family[n] for n in order], A, B, C)
    if len(order) == 3:
        assert threads(home) == [(f.id, "", "", f.spent[-1][2]) for f in family]


def test_a_copy_is_dated_by_its_turn():
    turns, _, _ = Rollout().turn(A).fork(90_000).turn(B).read()
    assert [(t.at // 1000 - START, t.copied) for t in turns] == [(1, True), (90_001, False)]


@pytest.mark.parametrize("kept", ["token_count", "token_count task_started"])
def test_a_thinned_replay_is_still_a_copy(home, kept):
    root = Rollout().turn(A).turn(B)
    child = root.fork(10, lambda record: record["payload"].get("type", "-") in kept).turn(C)
    assert_billed(home, [child, root.turn(D)], A, B, C, D)


def test_a_replay_without_headers_of_older_ancestors_adds_nothing(home):
    root = Rollout().turn(A)
    child = root.fork(10).turn(B)
    last = child.fork(20, lambda record: record["type"] != "session_meta").turn(C)
    assert_billed(home, [root, child, last], A, B, C)


def test_copied_snapshots_do_not_repeat_the_parents_records(home):
    root = Rollout(version="0.160.0").turn(A, B, records=True)
    child = root.fork(10, lambda record: record["type"] != "token_usage_record")
    assert_billed(home, [root, child.turn(C, records=True)], A, B, C)


@pytest.mark.parametrize("records", [True, False])
def test_a_fork_by_reference_does_not_bill_the_total_it_inherits(home, records):
    root = Rollout().turn(A, B, records=records)
    child = Rollout(10, "0.177.4", forked_from_id=root.id, history_base={"thread_id": root.id})
    child.spent = [A, B]
    child.turn().add(count([A, B], B)).turn(C, records=records)
    assert_billed(home, [root, child], A, B, C)


def test_one_file_may_span_both_generations(home):
    log = Rollout().turn(A).turn(B, records=True).turn().add(count([A, B], B)).turn(C)
    assert_billed(home, [log], A, B, C)
    assert [turn.anonymous for turn in log.read()[0]] == [True, False, True]


def test_subagents_belong_to_the_root_conversation(home):
    root = Rollout().turn(A)
    left, right = (root.fork(born, source=spawned(root)).turn(B) for born in (10, 20))
    nested = left.fork(30, source=spawned(left, None)).turn(C)
    review = Rollout(40, source={"subagent": "review"}, session_id=root.id).turn(A)
    assert_billed(home, [nested, review, left, right, root], A, B, B, C, A)
    assert threads(home) == [
        (root.id, "", "", A[2]),
        (root.id, left.id, "explorer", B[2]),
        (root.id, right.id, "explorer", B[2]),
        (root.id, nested.id, "default", C[2]),
        (root.id, review.id, "review", A[2]),
    ]


def test_model_and_tier_apply_from_where_they_change():
    def tier(name):
        return event("thread_settings_applied", thread_settings={"service_tier": name})

    log = Rollout().add(count([D], D)).turn(A).add(tier("fast")).turn(B, model="gpt-5.5")
    turns, _, _ = log.add(tier("auto")).turn(C).read()
    expected = [("", ""), ("gpt-5.4", ""), ("gpt-5.5", "priority"), ("gpt-5.4", "")]
    assert [(turn.model, turn.tier) for turn in turns] == expected


@pytest.mark.parametrize(
    ("new", "served_by"),
    [
        ({"summaries": "2"}, "old"),
        ({"summaries": "1", "window": 500}, "old"),
        ({"summaries": "1"}, "new"),
        ({"window": 2000}, "new"),
        ({"summaries": "2", "asked": True}, "new"),
    ],
)
def test_a_compaction_that_a_change_of_model_forces_is_the_old_models(new, served_by):
    log = Rollout().open_turn("old", "1").open_turn("new", compacts=True, **new)
    [turn], _, _ = log.read(range(0, len(log.content()), 50))
    assert (turn.model, turn.purpose) == (served_by, "compaction")


def test_a_compaction_that_the_user_asked_for_does_not_spare_the_forced_one():
    log = Rollout().open_turn("old", "1").open_turn("new", "2", compacts=True, asked=True)
    turns, _, _ = log.open_turn("new", "2", compacts=True).read()
    assert [turn.model for turn in turns] == ["new", "old"]


def test_quotas_are_the_latest_readings_of_the_plan():
    weekly = {"used_percent": 40.5, "window_minutes": 10080, "resets_at": START + 900}
    soon = {"used_percent": 7, "window_minutes": 300, "resets_in_seconds": 60}
    log = Rollout().add(
        count([A], A, 1, LIMITS),
        count([A], A, 2, {"primary": soon, "secondary": weekly}),
        count([A], A, 3, LIMITS | {"limit_id": "one-model"}),
    )
    [turn], quotas, _ = log.read()
    assert turn.payer.billing == "subscription"
    readings = [(q.used_percent, q.resets_at // 1000 - START) for q in quotas.values()]
    assert readings == [(7, 62), (40.5, 900)]
    assert not log.fork(10).read()[1]


def test_billing_is_known_only_from_a_login_or_a_plan():
    login = Rollout(creator_account_id="account", model_provider="openai").turn(A)
    key = Rollout().add(count([A], A, 1, {"limit_id": "codex", "primary": None}))
    assert [log.read()[0][0].payer.billing for log in (login, key)] == ["subscription", ""]


def test_a_field_that_is_not_read_does_not_cost_a_turn_its_model():
    settings = line("turn_context", {"model": "gpt-5.4", "service_tier": {"id": "flex"}})
    turns, _, bad = Rollout().add(settings, count([A], A)).read()
    assert ([turn.model for turn in turns], bad) == (["gpt-5.4"], 0)


def test_only_unreadable_lines_and_usage_are_bad():
    odd = [
        {"id": "early", "timestamp": "2025-08-01T00:00:00Z", "instructions": None},
        {"record_type": "state"},
        {"type": "message", "role": "user", "content": []},
        line("new_kind", [1]),
        event("new_event", usage="none", item=3, id=7),
        item("message", content="text"),
        item("function_call", arguments={"cmd": 1}),
        event("token_count", rate_limits={"primary": "full"}),
    ]
    bad = [[1], event("token_count", info={"last_token_usage": {"input_tokens": -1}})]
    turns, _, bad_lines = Rollout().add(*odd, *bad).turn(A).read()
    assert (len(turns), bad_lines) == (1, len(bad))


def test_entries_name_what_entered_the_context():
    arguments = json.dumps({"command": ["bash", "-lc", "git diff secret"]})
    log = Rollout(base_instructions={"text": "You are a secret."}).add(
        said("user", "# AGENTS.md instructions for /srv\n\n<INSTRUCTIONS>secret"),
        said("user", "<environment_context>secret"),
        said("user", "<skill>\n<name>deploy</name>secret"),
        said("user", "<div>secret</div>"),
        item("reasoning", encrypted_content="secret"),
        item("function_call", name="shell", call_id="1", arguments=arguments),
        item("function_call_output", call_id="1", output="secret"),
        count([A], A),
        item("tool_search_output", tools=[{"type": "namespace", "name": "mcp__docs"}]),
        said("assistant", "secret"),
        count([A, B], B),
        line("compacted", {"message": "secret"}),
        count([A, B, C], C),
    )
    assert log.entries() == [
        [
            ("system", "", ""),
            ("instructions", "", "/srv/AGENTS.md"),
            ("notice", "environment_context", ""),
            ("skill", "deploy", ""),
            ("user", "", ""),
            ("thinking", "", ""),
            ("call", "shell", "git diff"),
        ],
        [("result", "shell", "git diff"), ("tools", "docs", ""), ("reply", "", "")],
        [("reset", "", ""), ("summary", "", "")],
    ]


def test_an_image_is_not_sized_by_its_base64():
    image = [{"type": "input_image", "image_url": "A" * 500_000}]
    log = Rollout().add(item("message", role="user", content=image))
    [turn], _, _ = log.add(item("function_call_output", output=image), count([A], A)).read()
    assert [entry.size < 10_000 for entry in turn.entries] == [True, True]


STEPS = [
    lambda log: log.turn(A, B),
    lambda log: log.turn(C, records=True, model="gpt-5.5"),
    lambda log: log.turn(D, last=False),
    lambda log: log.fork(log.now + 5, source=spawned(log)),
    lambda log: log.add(count([A], A, log.now, LIMITS)),
    lambda log: log.add(item("custom_tool_call", name="exec", call_id="1", input="run()")),
    lambda log: log.add(event("item_completed", item={"type": "McpToolCall", "server": "s"})),
    lambda log: log.add(item("custom_tool_call_output", call_id="1", output="printed")),
    lambda log: log.add(event("thread_settings_applied", thread_settings={"service_tier": "flex"})),
    lambda log: log.add(line("compacted", {"message": "In short."})),
    lambda log: log.open_turn(f"gpt-{log.now}", str(log.now), compacts=True),
]


@given(st.lists(st.sampled_from(STEPS), max_size=12), st.data())
def test_reading_in_several_runs_equals_reading_at_once(steps, data):
    log = Rollout()
    for step in steps:
        log = step(log)
    content = log.add("not a record").content()
    line_ends = [n + 1 for n, byte in enumerate(content) if byte == 10]
    cuts = data.draw(st.lists(st.sampled_from(line_ends) | st.integers(0, len(content))))
    assert log.read(cuts) == log.read()


MCP_SERVER = """
import json, sys
tool = {"name": "find", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
info = {"name": "docs", "version": "1"}
offers = {"capabilities": {"tools": {}}}
results = {
    "initialize": {"protocolVersion": "2025-06-18", "serverInfo": info, **offers},
    "tools/list": {"tools": [tool]},
    "tools/call": {"content": [{"type": "text", "text": "y" * 900}]},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = results.get(message["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


@pytest.mark.parametrize("built_in", [False, True], ids=["custom provider", "built-in provider"])
def test_the_logs_of_real_codex_equal_what_was_served(home, built_in):
    server = home.write("server.py", MCP_SERVER)
    mcp = f'[mcp_servers.docs]\ncommand = "{sys.executable}"\nargs = ["{server}"]'
    script = (
        call("exec", input="text(await tools.mcp__docs__find({}))")
        + call("exec", input='text(await tools.exec_command({cmd: "git status"}))')
        + call("collaboration.spawn_agent", task_name="scout", message="Look.")
        + call("collaboration.wait_agent", timeout_ms=30_000)
    )
    with OpenAiApi() as api:
        configure_codex(home, api.url, built_in, mcp + "\nrequired = true")
        root = codex(home, script)
        assert home.counts() == api.served
        codex(home, "resume", root, "Go on.")
        fork = codex(home, "-c", "model_auto_compact_token_limit=5000", "fork", root, "And now?")
    assert {received.method for received in api.received} >= {"WS" if built_in else "POST"}
    assert home.counts() == api.served
    assert not home.index().problems
    assert [(name, role) for name, _, role, _ in threads(home)] == [
        (root, ""),
        (root, "default"),
        (fork, ""),
    ]
    assert home.sql("SELECT DISTINCT project FROM sessions") == [(str(home.path / "project"),)]
    assert home.sql("SELECT count(*) > 0 FROM turns WHERE purpose = 'compaction'") == [(1,)]
    entries = [e for (text,) in home.sql("SELECT entries FROM turns") for e in json.loads(text)]
    named = {(kind, name, detail) for kind, _, name, detail in entries}
    assert named >= {("result", "mcp__docs__find", ""), ("result", "exec_command", "git status")}
    assert {kind for kind, _, _ in named} >= {"system", "tools", "user", "reset", "summary"}


@pytest.mark.parametrize("built_in", [False, True], ids=["custom provider", "built-in provider"])
def test_real_codex_changing_models_is_priced_at_those_that_it_asked(home, built_in):
    with OpenAiApi() as api:
        configure_codex(home, api.url, built_in)
        root = codex(home, "Hello.")
        codex(home, "-m", "gpt-5.5", "resume", root, "Go on.")
        codex(home, "fork", root, "And now?")
    asked = [r.json["model"] for r in api.received if r.body and r.json.get("generate", True)]
    assert home.counts() == api.served
    rows = home.sql("SELECT name, purpose FROM turns JOIN models ON models.id = model ORDER BY at")
    assert rows == list(zip(asked, ["", "compaction", "", "compaction", ""], strict=True))
