"""What `resume` and `status` conclude, in real git repositories."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scrimp.handoff import tasks
from scrimp.handoff.present import read_present
from scrimp.handoff.validation import validate
from support.worktree import Worktree


@pytest.fixture
def tree(home):
    return Worktree(home).commit(a="1", b="2")


def validated(tree, command="true"):
    os.chdir(tree.root)
    return validate(tree.root, command, True, lambda _: None)


def verdict(tree):
    present = read_present(tree.root)
    return present.verdict(present.runs[-1])


def test_committing_what_was_tested_moves_head_and_keeps_the_pass(tree):
    tree.write("a", "3")
    tree.write("new file", "4").chmod(0o755)
    (tree.root / "link").symlink_to("a")
    (tree.root / "b").unlink()
    validated(tree)
    tree.hand_off()
    assert tree.changes() == {}
    tree.git("add", "-f", ".scrimp/.gitignore")
    tree.commit()
    assert tree.changes().keys() == {"head", "tree"}
    assert "1 commit ahead" in tree.changes()["head"]
    assert verdict(tree) == "passed"


def test_a_branch_switch_a_rebase_and_a_reset(tree):
    tree.git("switch", "-qc", "work")
    tree.commit(c="1").hand_off()
    tree.git("switch", "-q", "main")
    assert "Switched from work to main" in tree.changes()["head"]
    assert "1 commit back" in tree.changes()["head"]
    tree.commit(d="1").git("rebase", "-q", "main", "work")
    assert "diverged, with 1 commit gone and 2 new" in tree.changes()["head"]
    assert tree.changes().keys() == {"head", "source"}
    tree.git("reflog", "expire", "--expire=now", "--all")
    tree.git("gc", "-q", "--prune=now")
    assert "no longer exists" in tree.changes()["head"]


def test_a_conflict(tree):
    tree.git("switch", "-qc", "work")
    tree.commit(a="mine").hand_off()
    tree.git("switch", "-q", "main")
    tree.commit(a="theirs").git("rebase", "main", "work", check=False)
    assert "a detached HEAD" in tree.changes()["head"]
    assert "conflict went from 0 to 1" in tree.changes()["tree"]


def test_a_stash_and_its_return(tree):
    tree.write("a", "3")
    validated(tree)
    tree.hand_off()
    tree.git("stash")
    assert tree.changes()["tree"].endswith("1 item. Since committed, stashed or discarded: a.")
    assert tree.changes()["validation"] == "Validation now stale: true."
    tree.git("stash", "pop")
    assert tree.changes() == {}


@pytest.mark.parametrize("kind", ["committed", "no commit", "no git"])
def test_dirty_and_deleted_files(home, kind):
    tree = Worktree(home, init=kind != "no git")
    tree.write("a", "1"), tree.write("b", "2")
    if kind == "committed":
        tree.commit()
    validated(tree)
    tree.hand_off()
    assert (tree.changes(), verdict(tree)) == ({}, "passed")
    tree.write("a", "3"), tree.write(".env.example", ""), (tree.root / "b").unlink()
    assert tree.changes()["tree"].startswith("Edited or added: .env.example, a.")
    assert tree.changes()["tree"].endswith(": b.")
    assert verdict(tree) == "stale"


def test_a_submodule_counts_even_when_git_is_told_to_ignore_it(home, tree):
    tree.git("submodule", "add", Worktree(home, "library").commit(c="1").root, "lib")
    tree.commit().git("config", "submodule.lib.ignore", "all")
    for content in ("2", "3"):
        validated(tree)
        tree.hand_off()
        assert tree.changes() == {}
        tree.write("lib/c", content)
        assert (tree.changes()["tree"], verdict(tree)) == ("Edited or added: lib.", "stale")
    assert validated(tree, "echo 4 > lib/c").changed_during == ["lib/c"]


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_file_that_git_was_told_not_to_watch(tree, flag):
    tree.git("update-index", flag, "a")
    validated(tree)
    tree.write("a", "3")
    assert verdict(tree) == "stale"


def test_each_worktree_has_its_own_state(home, tree):
    tree.git("worktree", "add", "-q", "../second")
    second = Worktree(home, "second", init=False)
    tree.scrimp("task", "start", "First")
    tree.hand_off()
    second.scrimp("task", "start", "Second")
    second.hand_off()
    second.commit(a="3")
    assert (tree.changes(), second.changes().keys()) == ({}, {"head", "source"})
    assert tree.json("status")["task"]["title"] == "First"


def test_required_files_their_imports_and_the_task(tree):
    tree.write("app/main.py", "import os\nfrom . import rules\nfrom app.gone import x\n")
    tree.write("app/rules.py", ""), tree.write("app/gone.py", "")
    tree.write("ui.ts", "import {x} from './parts/x.js'"), tree.write("parts/x.ts", "")
    tasks.start(tree.root, "Fix", [], [tree.root / "app/main.py", tree.root / "ui.ts"], "cli")
    tasks.add_action(tree.root, "One", "cli")
    tree.hand_off()
    tree.write("app/rules.py", "x"), tree.write("parts/x.ts", "x")
    (tree.root / "app/gone.py").unlink()
    tasks.finish_action(tree.root, "1", "cli"), tasks.finish(tree.root, "cli")
    found = tree.changes()
    assert found["required"] == (
        "Required context is gone: app/gone.py."
        " Required context has changed: app/rules.py, parts/x.ts."
    )
    assert (found["task"], found["next"]) == ("The task is now done.", "Next actions closed: One.")


@pytest.mark.parametrize("command", ["printf 3 > a", "printf 3 > a; sleep .02; printf 1 > a"])
def test_source_that_changes_during_a_run_never_passes(tree, command):
    done = tree.scrimp("validate", "run", "--force", "--command", command, check=False)
    assert done.returncode == 3
    assert done.stdout.endswith("stale: the source changed while it ran: a\n")
    tree.write("a", "1")
    assert verdict(tree) == "stale"


NAMES = st.sampled_from(["a", "b", "d/e", "d.x", "é \n\t.txt", "-n"])
STEPS = st.one_of(
    st.tuples(st.just("write"), NAMES, st.sampled_from(["1", "2", ""])),
    st.tuples(st.sampled_from(["delete", "chmod"]), NAMES),
    st.sampled_from(["add -A", "commit -qm x", "stash -u", "stash pop", "rm -q --cached a"]).map(
        lambda words: ("git", *words.split())
    ),
    st.just(("validate",)),
)


def contents(root):
    paths = [p for p in root.rglob("*") if p.is_file() and not {".git", ".scrimp"} & set(p.parts)]
    return {path: (path.read_bytes(), path.stat().st_mode & 0o100) for path in paths}


@settings(max_examples=30)
@given(steps=st.lists(STEPS, min_size=3, max_size=9))
def test_a_validation_passes_exactly_while_the_content_is_what_it_ran_on(home, tree, steps):
    copy = Worktree(home, Path(tempfile.mkdtemp(dir=home.path)).name, init=False)
    shutil.copytree(tree.root, copy.root, dirs_exist_ok=True)
    for kind, *given_ in [("validate",), *steps]:
        path = copy.root / "".join(given_[:1])
        if kind == "validate":
            validated(copy)
            tested = contents(copy.root)
        elif kind == "git":
            copy.git(*given_, check=False)
        elif kind == "write":
            copy.write(*given_)
        elif path.exists():
            path.unlink() if kind == "delete" else path.chmod(path.stat().st_mode ^ 0o111)
        assert verdict(copy) == ("passed" if contents(copy.root) == tested else "stale")
