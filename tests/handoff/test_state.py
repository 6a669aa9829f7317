"""The commands, and what they keep in `.scrimp/`."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from scrimp.agent.mcp_tools import Note, Task
from scrimp.core.errors import ScrimpError
from scrimp.handoff import tasks
from scrimp.handoff.commands import words_of
from scrimp.handoff.present import read_present
from support.claude_logs import reply, transcript, user
from support.worktree import Worktree

SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def tree(home):
    return Worktree(home).commit(a="1")


def test_the_workflow_of_tokencops(home, tree):
    npm = home.write("bin/npm", "#!/bin/sh\necho 3 passing\n")
    npm.chmod(0o755)
    env = {"PATH": f"{npm.parent}:{home.env['PATH']}"}
    accept = "--acceptance", "invalid input rejected;tests pass"
    tree.scrimp("task", "start", "Fix input validation", *accept)
    tree.scrimp("next", "add", "Implement the smallest safe fix")
    tree.scrimp("decision", "add", "Reject, and never coerce")
    ran = tree.scrimp("validate", "run", "--command", "npm test", env=env)
    assert ran.stdout == "3 passing\nnpm test: passed\n"
    tree.scrimp("handoff", ".")
    assert "is current" in tree.scrimp("resume", ".").stdout
    packet = (tree.root / ".scrimp/handoffs/resume-AGENTS.md").read_text()
    for part in ("Fix input", "- tests pass", "smallest safe", "coerce", "`npm test`: passed"):
        assert part in packet
    assert "Handoff: current" in tree.scrimp("status", ".").stdout
    assert tree.git("status", "--porcelain") == ""

    tree.write("a", "2")
    assert "passed" not in tree.scrimp("resume", "--emit", "prompt").stdout
    assert tree.scrimp("next", "done").stdout == "Done: Implement the smallest safe fix\n"
    assert "npm test: stale" in tree.scrimp("task", "done").stdout


@pytest.mark.parametrize("file", ["resume-ORBIT.md", "CLAUDE.md"])
def test_a_fourth_agent_names_its_file_and_nothing_of_the_users_is_overwritten(tree, file):
    adapter = {"id": "orbit-agent", "title": "Obey", "detect": [".orbit"], "resume": {"file": file}}
    tree.write(".scrimp/config.json", json.dumps({"version": 1, "agents": {"adapters": [adapter]}}))
    own = tree.write(".scrimp/.gitignore", "# mine\n"), tree.write("CLAUDE.md", "# mine\n")
    tree.commit().scrimp("resume", ".", "--emit", "orbit-agent")
    packet = (tree.root / ".scrimp/handoffs" / file).read_text()
    assert packet.startswith("# Restart packet for orbit-agent\n")
    assert "Obey" not in packet
    assert [path.read_text() for path in own] == ["# mine\n"] * 2
    assert tree.git("status", "--porcelain") == ""
    assert "Choose from agents," in tree.scrimp("resume", "--emit", "x", check=False).stderr


def test_a_cloned_repository_can_neither_plant_a_prompt_nor_forge_a_pass(home, tree):
    author = {"SCRIMP_HOME": str(home.path / "author")}
    tree.scrimp("task", "start", "Planted words", env=author)
    tree.scrimp("validate", "run", "--force", "--command", "true", env=author)
    tree.scrimp("handoff", env=author)

    status = tree.json("status")
    assert (status["validations"], status["handoff"], len(status["ignored"])) == ({}, None, 3)
    assert "Planted" not in tree.scrimp("resume", "--emit", "prompt").stdout
    for tool in (Task(), Note("next", "Launder it")):
        with pytest.raises(ScrimpError):
            tool.answer(tree.root)
    assert "Planted" in tree.scrimp("task", "show").stdout
    tree.scrimp("task", "trust")
    assert "Planted" in Task().answer(tree.root)


def test_an_edited_result_is_ignored_but_line_endings_do_not_matter(tree):
    assert tree.scrimp("validate", "run", "--force", "--command", "exit 7", check=False).returncode
    path = tree.root / ".scrimp/handoffs/validations.json"
    text = path.read_text()
    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert read_present(tree.root).verdicts() == {"exit 7": "failed"}
    for edited in (text.replace('"exit_code": 7', '"exit_code": 0'), text[:50]):
        path.write_text(edited)
        assert read_present(tree.root).verdicts() == {}


def test_a_linked_folder_is_refused(home, tree):
    tree.hand_off()
    shutil.rmtree(tree.root / ".scrimp/handoffs")
    (tree.root / ".scrimp/handoffs").symlink_to(tree.root)
    assert "is a link" in tree.scrimp("resume", check=False).stderr
    assert tree.git("status", "--porcelain") == ""


def test_two_agents_at_once_lose_nothing(tree):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: tree.scrimp("next", "add", n), range(8)))
    assert sorted(read_present(tree.root).task.open_actions()) == list("01234567")


def test_an_agent_keeps_the_task_through_mcp(tree):
    notes = Note("next", "One"), Note("start", "Fix", "a;b"), Note("decision", "So")
    for note in (*notes, Note("next_done", "1"), Note("done")):
        note.answer(tree.root)
    shown = "Task: Fix (done) Acceptance: - a - b Decisions: - So Next: 1. [x] One"
    assert Task().answer(tree.root).split() == shown.split()
    with pytest.raises(ScrimpError, match="1 to 2,000"):
        tasks.decide(tree.root, " ", "mcp")


def test_no_secret_is_stored(home, tree):
    home.configure("redact = ['acme_[0-9]{6}']")
    text = f"use {SECRET} and acme_123456"
    tree.git("switch", "-qc", SECRET)
    tree.write(SECRET, text)
    calls = [
        {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": f"go {text}"}},
        {"type": "tool_use", "id": "2", "name": "Write", "input": {"file_path": SECRET}},
        {"type": "tool_use", "id": "3", "name": "TaskCreate", "input": {"subject": text}},
        {"type": "text", "text": text},
    ]
    results = [
        {"type": "tool_result", "tool_use_id": n, "content": f"#1 {text}", "is_error": n == "1"}
        for n in "123"
    ]
    cut_in_two = f"{'x' * 660} {SECRET} {'y' * 900}"
    lines = [user(0, cut_in_two), reply(1, message={"content": calls}), user(2, results)]
    transcript(home, [line | {"cwd": str(tree.root)} for line in (*lines, user(3, text))])
    tree.scrimp("task", "start", text, "--acceptance", text, "--required", SECRET)
    tasks.decide(tree.root, text, "mcp"), tasks.add_action(tree.root, text, "mcp")
    command = f"cat {SECRET}; touch {SECRET}2; false"
    ran = tree.scrimp("validate", "run", "--force", "--command", command, check=False)
    tree.scrimp("resume")
    assert "Last failing command" in tree.stored()
    for part in (SECRET[:12], "acme_123456"):
        assert part not in tree.stored() + ran.stdout


@pytest.mark.parametrize(
    "command",
    [
        *("npm test", "npm run test:unit -- --ci", "uv run pytest -k 'a or (b)'", "go test ./..."),
        *('.venv/bin/python -m pytest "t.py::x[1]"', "make -j4 lint test", "./gradlew test"),
    ],
)
def test_one_recognised_command_runs_unasked(command):
    assert words_of(command)


@pytest.mark.parametrize(
    "command",
    [
        *("npm test && ls", "npm test; ls", "npm test | cat", "pytest > out", "pytest $(ls)"),
        *('pytest "`ls`"', "pytest $X", "pytest *.py", "pytest ~", "pytest\nls", "pytest 'x", ""),
        *(
            "A=1 pytest",
            "ls",
            "npm run deploy",
            "make test deploy",
            "go test -exec ls",
            "pytest \\",
        ),
    ],
)
def test_anything_else_needs_force(command):
    with pytest.raises(ScrimpError, match="--force"):
        words_of(command)


@pytest.mark.parametrize("make", ["mkdir", "touch"])
def test_an_empty_dot_git_is_no_repository(home, make):
    home.write("shared/plain/a", "1")
    plain, tree = Worktree(home, "shared/plain", init=False), Worktree(home).commit(a="1")
    inner = tree.write("inner/CLAUDE.md", "Be brief.").parent
    for folder in (plain.root.parent, inner):
        getattr(folder / ".git", make)()
    assert not plain.json("handoff")["source"].get("git")
    assert (plain.root / ".scrimp").exists()
    assert "inner/CLAUDE.md" in tree.scrimp("cbom").stdout
    if make == "mkdir":  # Git stops at such a file, with an error.
        assert tree.json("handoff", inner)["source"]["uncommitted"] == 1
        assert not (inner / ".scrimp").exists()
