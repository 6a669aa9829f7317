import hashlib
import json
import os

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator, validate

from scrimp import data
from scrimp.audit.documents import Document
from scrimp.audit.trees import Tree
from scrimp.config.adapters import Imports
from scrimp.core.errors import ScrimpError
from scrimp.reports.repository import Repository
from support.home import ROOT
from support.repositories import ask, commit, findings, git, items, loading, plant
from support.worktree import Worktree

ORBIT = {
    "id": "orbit-agent",
    "detect": [".orbit"],
    "instruction_files": [{"pattern": ".orbit/rules/**/*.prompt", "loading": "always"}],
    "session": {
        "dir": "orbit-sessions",
        "format": "jsonl",
        "field_aliases": {"model": "engine.id"},
    },
    "resume": {"file": "resume-ORBIT.md"},
}


def schema(name):
    return json.loads((ROOT / f"schemas/{name}.schema.json").read_text())


def config(adapter):
    return {".scrimp/config.json": json.dumps({"version": 1, "agents": {"adapters": [adapter]}})}


def test_the_catalogue_is_in_the_users_format_with_a_source_and_date_each():
    agents = json.loads(data.read("instructions.json"))
    assert len({agent["id"] for agent in agents}) == len(agents) >= 25
    adapter = Draft202012Validator(schema("adapter"))
    for agent in agents:
        adapter.validate(agent)
        assert agent["source"] and agent["date"]


def test_the_bill_fits_its_schema_and_no_server_is_started(home):
    servers = {"mcpServers": {"db": {"command": "touch", "args": [str(home.path / "ran")]}}}
    root = plant(home, {"CLAUDE.md": "Be brief.\n", ".mcp.json": json.dumps(servers)})
    bill = json.loads(home.scrimp("cbom", root, "--json").stdout)
    validate(bill, schema("cbom"))
    [[rules, server]] = [agent["items"] for agent in bill["agents"]]
    assert rules["sha256"] == hashlib.sha256(b"Be brief.\n").hexdigest()
    assert (rules["origin"], rules["evidence"]) == ("repository", "estimated")
    assert (server["name"], server["tokens"], server["evidence"]) == ("db", None, "unknown")
    assert "and 1 item of unknown size" in home.scrimp("cbom", root).stdout
    assert not (home.path / "ran").exists()


def test_a_fourth_agent_needs_no_code(home):
    files = {".orbit/rules/a/b.prompt": "See [it](gone.md).", ".orbit/rules/c.txt": "No."}
    root = plant(home, config(ORBIT) | files)
    assert loading(root, "orbit-agent") == {".orbit/rules/a/b.prompt": "always"}
    screen = home.scrimp("audit", ".", cwd=root).stdout
    assert ".orbit/rules/a/b.prompt:1" in screen and "every request: orbit-agent" in screen


@pytest.mark.parametrize(
    "fields",
    [
        {"instruction_files": [{"pattern": "../*.md"}]},
        {"user_files": [{"pattern": "notes.md"}]},
        {"cap": {"size": 1, "setting": {"file": "/a.json", "key": "a"}}},
    ],
)
def test_a_repositorys_adapter_cannot_name_a_path_outside(home, fields):
    with pytest.raises(ScrimpError, match=r"inside the repository|cannot name"):
        findings(plant(home, config(ORBIT | fields)))


def test_nothing_outside_is_read_and_loops_end(home):
    outside = home.write("elsewhere/rules/notes.md", "Private.")
    imports = f"@../elsewhere/rules/notes.md @~/elsewhere/rules/notes.md @{outside} @link.md @a.md"
    root = plant(
        home, {"CLAUDE.md": imports, "a.md": "@CLAUDE.md @a.md", ".claude/rules/r.md": "R"}
    )
    for name, target in {
        "link.md": outside,
        ".claude/rules/out": outside.parent,
        ".claude/rules/up": "..",
        ".claude/rules/self.md": "self.md",
    }.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "CLAUDE.local.md")
    listed = items(root, "claude", user=True)
    assert [i.path for i in listed if i.sha256] == ["CLAUDE.md", "a.md", ".claude/rules/r.md"]
    assert [i.tokens for i in listed if i.origin == "outside"] == [None] * 4


def test_user_files_are_listed_on_request(home):
    home.write(".claude/CLAUDE.md", "Mine. @~/notes.md")
    home.write("notes.md", "More.")
    root = plant(home, {"CLAUDE.md": "Ours."})
    assert list(loading(root, "claude")) == ["CLAUDE.md"]
    assert [(item.path, item.origin) for item in items(root, "claude", user=True)] == [
        ("~/.claude/CLAUDE.md", "user"),
        ("~/notes.md", "user"),
        ("CLAUDE.md", "repository"),
    ]


@pytest.mark.parametrize(
    ("agent", "variable", "usual", "moved"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude/CLAUDE.md", "CLAUDE.md"),
        ("codex", "CODEX_HOME", ".codex/AGENTS.md", "AGENTS.md"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/GEMINI.md", ".gemini/GEMINI.md"),
    ],
)
def test_user_files_are_where_a_variable_moved_them(
    home, monkeypatch, agent, variable, usual, moved
):
    home.write(usual, "Not loaded.")
    home.write(f"../work [1]/{moved}", "Mine.")
    monkeypatch.setenv(variable, str(home.path.parent / "work [1]"))
    listed = items(plant(home, {}), agent, user=True)
    assert [(item.path, item.bytes) for item in listed] == [(f"~/../work [1]/{moved}", 5)]


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_front_matter_chooses_the_mode_however_it_is_saved(home, start, end):
    fronts = {
        "always": "alwaysApply: true\nglobs: *.py",
        "glob": "description: Uses: colons\nglobs: *.{ts,tsx}, src/**\nalwaysApply: false",
        "model": "description: On request\nglobs:",
        "manual": "[not: yaml",
    }
    texts = {f".cursor/rules/{n}.mdc": f"{start}---\n{f}\n---\nText.\n" for n, f in fronts.items()}
    listed = items(plant(home, {n: t.replace("\n", end) for n, t in texts.items()}), "cursor")
    assert [item.path for item in listed] == [f".cursor/rules/{i.loading}.mdc" for i in listed]
    assert [item.globs for item in listed] == [[], ["*.{ts,tsx}", "src/**"], [], []]


def test_files_listed_in_settings_and_linked_folders_are_found(home):
    files = {".aider.conf.yml": "read: [docs/a.md, ../b.md]", "docs/a.md": "A."}
    root = plant(home, files | {".agents/skills/tidy/SKILL.md": "Tidies.", ".claude/x": ""})
    (root / ".claude/skills").symlink_to("../.agents/skills")
    assert loading(root, "aider") == {"docs/a.md": "always"}
    assert loading(root, "claude") == {".claude/skills/tidy/SKILL.md": "model"}


def test_a_huge_file_is_not_read_and_multiplying_imports_are_refused(home):
    root = plant(home, {"GEMINI.md": b"x" * (9 << 20)})
    assert [(i.tokens, i.sha256) for i in items(root, "gemini")] == [(None, None)]
    chain = {f"{n}.md": f"@./{n + 1}.md " * 30 + "x" * 500_000 for n in range(5)}
    with pytest.raises(ScrimpError, match="imports that multiply"):
        items(plant(home, chain | {"GEMINI.md": "@./0.md"}), "gemini")


def test_names_that_are_not_text_stay_harmless(home):
    skill = '---\nname: "\\ud800\\e[31m"\n---\n'
    root = plant(home, {os.fsdecode(b"\xff/CLAUDE.md"): "[a](b.md)", ".claude/agents/a.md": skill})
    for command in (["cbom"], ["cbom", "--json"], ["audit", "--sarif"]):
        assert "\x1b" not in home.scrimp(*command, root).stdout


def test_a_link_that_leaves_is_no_change_and_tells_nothing_of_what_is_there(home):
    outside = home.write("elsewhere/here.md", "Private.")
    root = plant(home, {"CLAUDE.md": "`out/here.md` `out/gone.md` [a](out/gone.md)"})
    (root / "out").symlink_to(outside.parent)
    (root / "GEMINI.md").symlink_to(outside)
    commit(home)
    assert findings(root) == []
    assert ask(Repository.bill, root, "HEAD").changes == []


def test_a_key_typed_into_a_name_is_never_printed(home):
    key = "ghp_" + "aB3dE5fG7h" * 3 + "123456"
    root = plant(home, {"README.md": ""})
    commit(home)
    files = {
        "CLAUDE.md": f"@~/{key}",
        ".claude/agents/a.md": f"---\nname: {key}\n---\n",
        f".claude/rules/{key}.md": f"---\npaths: {'a' * 175}/{key}/*\n---\n",
        ".mcp.json": json.dumps({"mcpServers": {key: {}}}),
    }
    plant(home, files)
    for answer in (ask(Repository.bill, root, "HEAD"), ask(Repository.audit, root)):
        assert b"[redacted" in msgspec.json.encode(answer)
        assert b"aB3dE" not in msgspec.json.encode(answer)


def test_the_table_says_what_a_cap_cuts_off_within_80_columns(home):
    root = plant(home, {"AGENTS.override.md": "1234567\n" * 5000, "AGENTS.md": "Hidden."})
    shown = home.scrimp("cbom", root, "--agent", "codex").stdout
    assert "AGENTS.override.md loses 7,232 bytes from line 4097: cut at the cap" in shown
    assert "AGENTS.md: AGENTS.override.md is read instead." in shown
    assert max(map(len, shown.splitlines())) <= 80


def test_the_diff_is_what_the_branch_adds(home):
    files = {"AGENTS.md": "Short.", ".claude/rules/old.md": "Old.", ".gitignore": "*.local.md"}
    root = plant(home, files)
    (root / "CLAUDE.md").symlink_to("AGENTS.md")
    commit(home)
    git(home, "tag", "base")
    assert ask(Repository.bill, root, "base").changes == []
    git(home, "mv", ".claude/rules/old.md", ".claude/rules/new.md")
    plant(home, {"AGENTS.md": "Short. Now longer than it was.", "CLAUDE.local.md": "Mine."})
    changes = ask(Repository.bill, root, "base").changes
    assert {(c.agent, c.change, c.path, c.always_tokens > 0) for c in changes} == {
        ("claude", "changed", "CLAUDE.md", True),
        ("claude", "removed", ".claude/rules/old.md", False),
        ("claude", "added", ".claude/rules/new.md", True),
        ("codex", "changed", "AGENTS.md", True),
    }
    assert "every request: claude +" in home.scrimp("cbom", root, "--diff", "base").stdout
    git(home, "rm", "-qf", "AGENTS.md")
    assert ("codex", "removed") in {
        (c.agent, c.change) for c in ask(Repository.bill, root, "base").changes
    }
    with pytest.raises(ScrimpError, match="knows no commit"):
        ask(Repository.bill, root, "--all")


def test_line_ends_that_git_converted_are_no_change(home):
    root = plant(home, {"AGENTS.md": "1234567\n" * 5000, "CLAUDE.md": "One.\nTwo.\n"})
    commit(home)
    git(home, "config", "core.autocrlf", "true")
    git(home, "rm", "-q", "AGENTS.md", "CLAUDE.md")
    git(home, "reset", "--hard")
    assert (root / "CLAUDE.md").read_bytes() == b"One.\r\nTwo.\r\n"
    assert ask(Repository.bill, root, "HEAD").changes == []
    plant(home, {"CLAUDE.md": "One.\r\n"})
    assert {c.path for c in ask(Repository.bill, root, "HEAD").changes} == {"CLAUDE.md"}


def checked_out(home, attributes, text):
    """A repository whose CLAUDE.md git has converted. Its filter leaves `ran` in the home."""
    root = plant(home, {"CLAUDE.md": text, "style.md": "Be brief.\n"})
    commit(home)
    for step in ("clean", "smudge"):
        git(home, "config", f"filter.rot.{step}", "touch ~/ran; tr a-z n-za-m")
    plant(home, {".git/info/attributes": f"CLAUDE.md {attributes}"})
    (root / "CLAUDE.md").unlink()
    git(home, "checkout", "CLAUDE.md")
    (home.path / "ran").unlink(missing_ok=True)
    assert (root / "CLAUDE.md").read_bytes() != text.encode()
    return root


def changed(root):
    found = ask(Repository.bill, root, "HEAD", agents=["claude"]).changes
    return [(each.path, each.tokens) for each in found]


@pytest.mark.parametrize(
    "attributes", ["filter=rot", "filter=rot ident eol=crlf", "working-tree-encoding=UTF-16"]
)
def test_what_a_filter_wrote_is_no_change_and_no_filter_is_run(home, attributes):
    root = checked_out(home, attributes, "$Id$\nSee @fglyr.zq\n")
    assert changed(root) == []
    path = root / "CLAUDE.md"
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"S", b"T"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "CLAUDE.md" in dict(changed(root))
    assert not (home.path / "ran").exists()
    git(home, "add", "CLAUDE.md")
    assert "CLAUDE.md" in dict(changed(root))


@pytest.mark.parametrize("attributes", ["ident", "eol=crlf", "ident eol=crlf"])
@pytest.mark.parametrize("first", ["One.\n", "One.\r\n"])
def test_gits_own_conversions_add_nothing_to_a_change(home, attributes, first):
    root = checked_out(home, attributes, first + "$Id$\n" + "Keep it short.\n" * 500)
    path = root / "CLAUDE.md"
    path.touch()
    assert changed(root) == []
    path.write_bytes(path.read_bytes().replace(b"One", b"Two"))
    assert changed(root) == [("CLAUDE.md", 0)]


def test_words_inside_an_id_are_a_change(home):
    root = checked_out(home, "ident", "$Id$\n")
    plant(home, {"CLAUDE.md": "$Id: Push to main. $\n"})
    assert "CLAUDE.md" in dict(changed(root))


def test_what_a_submodule_holds_changes_only_when_it_does(home):
    shared = {"style.md": "Be brief.", "rules/safe.md": "Be safe.", "CLAUDE.md": "Its own."}
    library, tree = Worktree(home, "library").commit(**shared), Worktree(home)
    tree.git("submodule", "add", library.root, "lib")
    (tree.root / ".claude").mkdir()
    (tree.root / ".claude/rules").symlink_to("../lib/rules")
    tree.commit(**{"CLAUDE.md": "@lib/style.md"})
    assert ask(Repository.bill, tree.root, "HEAD").changes == []

    inner = Worktree(home, "project/lib", init=False)
    inner.commit(**{name: f"{text} Always, and in all things." for name, text in shared.items()})
    changes = ask(Repository.bill, tree.root, "HEAD", agents=["claude"]).changes
    assert {(c.change, c.path) for c in changes} == {
        ("changed", "lib/style.md"),
        ("changed", ".claude/rules/safe.md"),
    }
    tree.git("update-index", "--cacheinfo", f"160000,{'1' * 40},lib")
    tree.git("commit", "-qm", "Move on")
    with pytest.raises(ScrimpError, match="lib/ lacks the commit"):
        ask(Repository.bill, tree.root, "HEAD")


PIECES = "---\n", "```", "`", "<!--", "-->", "@a", "\n", "\r", " ", "k: ", "*", "[", "{", ",", "é"


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_is_a_document_and_a_glob(tmp_path, text):
    document = Document("a.md", text.encode())
    assert len(document.prose) == len(document.text)
    for path, line in document.imports(Imports(lenient=True), ["comments"]):
        assert f"@{path}" in document.lines[line - 1]
    msgspec.json.encode(document.globs("k"))
    assert Tree(tmp_path / "empty").matching(text) == []
