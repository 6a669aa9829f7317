"""What a handoff draws from an agent's log, and how it reaches the next agent."""

import json
import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scrimp.handoff.digest import Digest
from scrimp.handoff.events import Call, Result, Words
from scrimp.handoff.packet import packet, tokens_of
from scrimp.handoff.present import Present
from scrimp.handoff.records import Conversation, Handoff, Source, Task
from scrimp.system.folders import data_folder
from support.anthropic_api import AnthropicApi, call
from support.claude_logs import START, reply, transcript, user
from support.clients import CODEX_ENV, codex, configure_codex, configure_gemini, gemini
from support.gemini_api import GeminiApi
from support.home import ROOT, need_client
from support.openai_api import OpenAiApi
from support.turns import store, turn
from support.worktree import Worktree

GOAL = "Round the totals to cents."
FAILING = "sh -c 'echo totals differ; exit 2'"


def did(tool, result="", failed=False, **arguments):
    return Call("1", tool, arguments), Result("1", result, failed)


def digest(home, *events):
    found = Digest(home.path, home.path)
    found.read(events)
    return found.conversation(str)


def test_only_what_a_person_said_and_what_took_effect_is_kept(home):
    refused = "The user doesn't want to proceed. To tell you how, the user said:\nKeep b."
    found = digest(
        home,
        *(Words(True, text) for text in ("<environment_context>x", GOAL, "yes", "No, half up.")),
        *did("Edit", file_path=str(home.path / "a")),
        *did("Edit", refused, True, file_path="b"),
        *did("apply_patch", input="*** Update File: c\n*** Move to: d\n+*** Add File: e"),
        *did("TaskCreate", "Task #1 created", subject="One"),
        *did("TaskCreate", "Task #2 created", subject="Two"),
        *did("TaskUpdate", taskId="1", status="completed"),
        *did("TodoWrite", todos=7),
        *did("exec_command", "Process running with session ID 9", cmd="make"),
        *did("write_stdin", "Process exited with code 2\nbroken", session_id=9),
        *did("Bash", "Exit code 1", True, command="grep x a"),
    )
    assert (found.goal, found.prompts) == (GOAL, ["No, half up.", "Keep b."])
    assert (found.edited, found.todos, found.failure.command) == (["d", "c", "a"], ["Two"], "make")


def test_a_failure_that_was_put_right_is_dropped_and_an_early_correction_is_not(home):
    prompts = [GOAL, "Never use floats.", *(f"Step {n}" for n in range(40))]
    runs = *did("Bash", "", True, command="make"), *did("Bash", command="make")
    found = digest(home, *(Words(True, text) for text in prompts), *runs)
    assert (found.failure, found.prompts[0], found.prompts_left_out) == (None, prompts[1], 21)


@pytest.mark.parametrize(
    ("text", "goal"),
    [
        ("<bug_report>Totals differ</bug_report>", "<bug_report>Totals differ</bug_report>"),
        ("<command-message>x</command-message><command-name>/fix</command-name>", "/fix"),
        ("<command-name>/model</command-name><command-args>opus</command-args>", ""),
        ("This session is being continued.\n1. Primary Request and Intent:\nFix.\n2. Key", "Fix."),
    ],
)
def test_the_goal(home, text, goal):
    assert digest(home, Words(True, text)).goal == goal


@pytest.mark.parametrize(
    ("command", "edited"),
    [
        ("cat <<'EOF' > a.py\necho it's > not.py\nEOF\necho x >> 'b c'", ["b c", "a.py"]),
        ("cd src && sed -i '' -e 's/a;b/>/' a.py b.py && make > log", ["src/b.py", "src/a.py"]),
        ("sed -i.bak s/a/b/ a.py; sed -n 1p b.py; echo x > /dev/null; cat c 2>&1", ["a.py"]),
        ("echo x > $OUT; echo y >&2; cat a 2> errors", []),
    ],
)
def test_files_written_by_the_shell(home, command, edited):
    assert digest(home, *did("Bash", command=command)).edited == edited


@settings(max_examples=25)
@given(files=st.integers(1, 600), words=st.text(max_size=300), budget=st.integers(300, 3000))
def test_a_packet_keeps_its_budget_and_accounts_for_every_file(home, files, words, budget):
    edited = [f"src/part_{n}/module.py" for n in range(files)]
    said = Conversation(goal=GOAL, prompts=[words] * 20, todos=[words] * 50, edited=edited)
    present = Present(home.path, Source(), Task(decisions=[words] * 30), [], None, [])
    text = packet("claude", Handoff(conversation=said), present, [], budget)
    assert tokens_of(text) <= budget
    listed = text.partition("\n## Files edited")[2]
    left_out = sum(int(n) for n in re.findall(r"\((\d+) more left out", listed))
    assert sum(name in listed for name in edited) + left_out == files
    assert digest(home, Words(True, text)).goal == GOAL


def logged(home, tree, name="s1", second=0, goal=GOAL):
    lines = user(second, goal), reply(second + 1, usage={"cache_read_input_tokens": 399_900})
    where = {"cwd": str(tree.root), "sessionId": name}
    return transcript(home, [line | where for line in lines], name)


def test_the_latest_conversation_of_this_worktree_is_priced_beside_its_packet(home):
    tree = Worktree(home)
    logged(home, tree, "old", 0, "Older"), logged(home, tree, "s1", 10)
    logged(home, Worktree(home, "project/inner"), "inner", 20, "Another's")
    found = tree.json("resume")
    assert f"## Goal\n- {GOAL}\n" in found["packet"]
    assert found["costs"]["context_tokens"] == 400_000
    assert round(found["costs"]["packet_write_usd"] / found["tokens"] * 1e6, 2) == 3.75
    assert "400K tokens: $0.120 a request, $1.50 with" in tree.scrimp("resume").stdout
    assert tree.json("handoff", "--session", "ol")["conversation"]["goal"] == "Older"


def test_a_conversation_with_no_log_here_is_passed_over(home):
    tree = Worktree(home)
    logged(home, tree)
    deleted = logged(home, tree, "deleted", 10, "Gone")
    tree.scrimp("report")
    deleted.unlink()
    later = {"when": "2030-01-01T00:00Z", "project": str(tree.root)}
    store(turn(session="imported", **later), turn(agent="", session="sdk", **later))
    assert tree.json("handoff")["conversation"]["goal"] == GOAL
    assert "No log on this machine" in tree.scrimp("handoff", "--session", "imp").stdout


def test_hooks_save_before_a_compaction_and_offer_it_once(home):
    tree = Worktree(home)
    common = {"cwd": str(tree.root), "transcript_path": str(logged(home, tree))}

    def hook(name, session, env=None, **fields):
        event = json.dumps({"hook_event_name": name, "session_id": session} | common | fields)
        return home.scrimp("hook", "claude-code", input=event, env=env).stdout

    hook("PreCompact", "s1", {"SCRIMP_AUTO_HANDOFF": "false"})
    assert not (tree.root / ".scrimp").exists()
    assert hook("PreCompact", "s1") == ""
    assert GOAL in tree.stored()
    starts = ("s1", "compact"), ("s2", "compact"), ("s2", "startup"), ("s3", "clear")
    offers = ["scrimp resume" in hook("SessionStart", name, source=how) for name, how in starts]
    assert offers == [True, False, True, False]


def test_real_claude_code_hands_over_to_real_codex(home):
    need_client("claude")
    tree = Worktree(home).commit(a="1")
    script = call("Write", file_path=str(tree.root / "totals.py"), content="CENTS = 100\n")
    script += call("Bash", command=FAILING)
    with AnthropicApi() as api:
        env = {"ANTHROPIC_API_KEY": "sk-ant-made-up", "ANTHROPIC_BASE_URL": api.url}
        flags = "--permission-mode", "acceptEdits", "--plugin-dir", ROOT / "plugin"
        for words in ([f"{GOAL}\n{script}"], ["No, round half up.", "-c"], ["/compact", "-c"]):
            argv = "claude", "-p", *words, *flags, "--allowedTools", "Bash"
            home.execute(*argv, env=env, cwd=tree.root)
    assert '"origin": "hook"' in tree.stored()
    assert not (data_folder() / "faults.jsonl").exists()

    tree.scrimp("handoff")
    text = tree.scrimp("resume", "--emit", "prompt").stdout
    for part in (f"Goal\n- {GOAL}", "said\n- No, round half up.\n\n", "first\n- totals.py\n"):
        assert part in text
    assert f"- {FAILING}\n- Exit code 2 totals differ" in text
    with OpenAiApi() as api:
        configure_codex(home, api.url)
        codex(home, text)
    first = next(each for each in api.received if each.path.endswith("/responses"))
    parts = [part for item in first.json["input"] for part in item.get("content") or ()]
    assert text.strip() in [part.get("text", "").strip() for part in parts]


def test_real_codex_is_read_and_saves_before_it_compacts(home):
    tree = Worktree(home)
    patch = json.dumps("*** Begin Patch\n*** Add File: totals.py\n+CENTS = 100\n*** End Patch")
    script = call("exec", input=f"text(await tools.apply_patch({patch}))")
    script += call("exec", input=f"text(await tools.exec_command({json.dumps({'cmd': FAILING})}))")
    with OpenAiApi() as api:
        configure_codex(home, api.url)
        thread = codex(home, f"{GOAL}\n{script}")
        home.scrimp("hooks", "install", "--agent", "codex", "--global")
        # These are our own hooks, and only Codex's interactive screen could trust them.
        flags = "--dangerously-bypass-hook-trust", "-c", "model_auto_compact_token_limit=5000"
        argv = "codex", "exec", *flags, "resume", thread, "Go on"
        home.execute(*argv, env=CODEX_ENV, cwd=tree.root)
    assert '"origin": "hook"' in tree.stored()
    said = tree.json("handoff")["conversation"]
    assert said["goal"].startswith(GOAL)
    assert (said["edited"], said["failure"]["command"]) == (["totals.py"], FAILING)


@pytest.mark.parametrize("way", ["Claude Code enters", "Claude Code edits", "Codex resumes"])
def test_a_conversation_that_moved_into_a_worktree_is_found_there(home, way):
    tree = Worktree(home).commit(a="1")
    there, unused = tree.root / ".claude/worktrees/fix", home.path / "unused"
    for folder in [unused] if "enters" in way else [unused, there]:
        tree.git("worktree", "add", folder)
    if "Codex" in way:
        with OpenAiApi() as api:
            configure_codex(home, api.url)
            codex(home, "--cd", there, "resume", codex(home, GOAL), "Go on here.")
    else:
        need_client("claude")
        script = call("Write", file_path=str(there / "totals.py"), content="CENTS = 100\n")
        if "enters" in way:
            script = call("ToolSearch", query="select:EnterWorktree")
            script += call("EnterWorktree", name="fix")
        with AnthropicApi() as api:
            env = {"ANTHROPIC_API_KEY": "sk-ant-made-up", "ANTHROPIC_BASE_URL": api.url}
            flags = "--permission-mode", "acceptEdits", "--allowedTools", "EnterWorktree"
            home.execute("claude", "-p", f"{GOAL}\n{script}", *flags, env=env, cwd=tree.root)
    logged(home, tree, "stayed", time.time() - START / 1000 + 60, "Other work")
    said = tree.json("handoff", there)["conversation"]
    assert said["goal"].startswith(GOAL)
    assert said["edited"] == ["totals.py"] * ("edits" in way)
    assert not tree.json("handoff", unused)["conversation"].get("session")


def test_real_gemini_is_read(home):
    tree = Worktree(home)
    configure_gemini(home)
    script = call("write_file", file_path="totals.py", content="CENTS = 100\n")
    script += call("run_shell_command", command=FAILING)
    with GeminiApi() as api:
        gemini(home, api.url, f"{GOAL}\n{script}", "-m", "gemini-2.5-pro")
    said = tree.json("handoff")["conversation"]
    assert said["goal"].startswith(GOAL)
    assert (said["edited"], said["failure"]["command"]) == (["totals.py"], FAILING)


def test_a_failed_chain_names_its_edit_and_its_failure(home):
    chain = "sed -i s/1/2/ a.py && pytest"
    found = digest(
        home,
        *did("Bash", "Exit code 1", True, command="sed -i s/1/2/ missing.py"),
        *did("Bash", "Exit code 1\nF", True, command=chain, workdir=str(home.path / "src")),
    )
    assert (found.edited, found.failure.command) == (["src/a.py"], chain)


def test_resume_follows_later_work_and_keeps_the_first_goal(home):
    tree, now = Worktree(home), time.time() - START / 1000

    def converse(name, second, *prompts):
        lines = []
        for n, prompt in enumerate(prompts, round(second)):
            lines += [user(n, prompt, session=name), reply(n, session=name)]
        transcript(home, [line | {"cwd": str(tree.root)} for line in lines], name)
        return tree.json("resume")["packet"]

    assert "Never use floats." in converse("s1", 10, GOAL, "Never use floats.")
    assert f"## Goal\n- {GOAL}\n" in converse("s2", now + 100, "Where were we?")
    opening = "Read .scrimp/handoffs/resume-CLAUDE.md and carry on"
    text = converse("s3", now + 200, opening, "Now add CSV export instead")
    assert f"## Goal\n- {GOAL}\n" in text
    assert "Never use floats." in text
    assert "Now add CSV export instead" in text
    assert "## Goal\n- Other work\n" in converse("s4", now + 300, "Other work", "More of it")


def test_validation_is_refused_where_git_would_see_no_change(home):
    tree = Worktree(home).commit(**{".gitignore": "scratch/\n"})
    folder = tree.write("scratch/p/f", "ok").parent
    done = home.scrimp("validate", "run", "--force", "--command", "true", cwd=folder, check=False)
    assert (done.returncode != 0, "Git ignores this folder" in done.stderr) == (True, True)


@pytest.mark.parametrize(("goal", "inherits"), [(GOAL, True), ("Bump the logo.", False)])
def test_a_pasted_packet_inherits_only_from_the_handoff_that_it_came_from(home, goal, inherits):
    found = Digest(home.path, home.path, Conversation(goal=goal, prompts=["It must be blue."]))
    found.read([Words(True, f"# Restart packet\n\n## Goal\n- {GOAL}\n")])
    said = found.conversation(str)
    assert (said.goal, "It must be blue." in said.prompts) == (GOAL, inherits)


def test_a_users_own_tag_and_a_commands_own_words_are_not_the_clients(home):
    found = digest(
        home,
        *(Words(True, text) for text in (GOAL, "<user-card> must never fetch data")),
        *did("Bash", "Exit code 1\nF", True, command="pytest"),
        *did("Bash", '{"id": 1, "exit_code": 137}', command="curl localhost/jobs/1"),
    )
    assert (found.prompts, found.failure.command) == (
        ["<user-card> must never fetch data"],
        "pytest",
    )


def test_the_task_is_found_from_a_subfolder_without_git_but_never_in_the_home_folder(home):
    inner = home.write("plain/tests/test_a.py", "").parent
    home.scrimp("task", "start", "At home")
    assert "At home" not in home.scrimp("status", cwd=inner, check=False).stdout
    home.scrimp("task", "start", "Above", cwd=inner.parent)
    assert "Above" in home.scrimp("status", cwd=inner, check=False).stdout


def test_an_unknown_client_is_called_so_and_a_wrong_id_leads_to_the_list(home):
    tree = Worktree(home)
    store(turn(agent="", session="sdk", project=str(tree.root)))
    assert "The latest conversation is an unknown client's," in tree.scrimp("handoff").stdout
    said = tree.scrimp("handoff", "--session", "gone", check=False).stderr
    assert "sdk" in tree.scrimp(*re.search(r"`scrimp (.*)`", said)[1].split()).stdout
