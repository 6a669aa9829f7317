"""`scrimp hooks` and `scrimp uninstall`."""

import json
import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scrimp
from scrimp.agent.installed import hook_groups, hook_status, settings_path
from scrimp.agent.installing import install, uninstall
from scrimp.core.errors import ScrimpError
from scrimp.system.folders import data_folder
from support.home import ROOT

CLAUDE, GEMINI = ".claude/settings.json", ".gemini/settings.json"
MINE = {"hooks": [{"type": "command", "command": "say done"}]}
OWN = {"model": "opus", "hooks": {"Stop": [MINE]}, "env": {"NAME": "Zoë // not a comment"}}
LAYOUTS = [
    *("", " \n", "{}", "{ }\n", "{\n}\n", "\ufeff", '{"hooks": {}}', '{"hooks":{"Stop":[ ]}}'),
    '{"hooks": 1, "hooks": {\n}}',
    *(json.dumps(OWN, indent=indent, ensure_ascii=False) for indent in (None, 2, 4, "\t")),
    "\ufeff" + json.dumps(OWN, indent=2).replace("\n", "\r\n") + "\r\n",
]
COMMENTED = [
    '// top\n{\n  "a": 1 // last, } \n}\n',
    '{\r\n  /* "hooks": {} */\r\n  "hooks": { // mine\r\n  }\r\n  // end\r\n}',
    "{ /* none */ }",
    '{"hooks": {"AfterAgent": [/* x */]} /* y */}',
]


def round_trip(home, agent, name, text):
    path = home.write(name, text)
    after = install(agent, "user").after
    assert path.read_bytes().decode() == after != text
    assert [(s.agent, s.problem) for s in hook_status() if s.installed] == [(agent, "")]
    assert install(agent, "user").after == after
    uninstall()
    assert path.read_bytes().decode() == text
    return after


@pytest.mark.parametrize("text", LAYOUTS)
def test_install_then_uninstall_restores_every_byte(home, text):
    round_trip(home, "claude-code", CLAUDE, text)


@pytest.mark.parametrize("text", COMMENTED)
def test_gemini_keeps_its_comments(home, text):
    rest = iter(round_trip(home, "gemini", GEMINI, text))
    assert all(character in rest for character in text)


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"/*{,\\\n'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab"), inner, max_size=3),
    max_leaves=6,
)
HOOKS = st.dictionaries(st.sampled_from(["BeforeTool", "Other"]), st.lists(VALUES, max_size=2))


@settings(max_examples=40)
@given(
    st.fixed_dictionaries({}, optional={"a": VALUES, "hooks": HOOKS, "z": VALUES}),
    st.sampled_from([None, 0, 3]),
    st.sampled_from(["\n", "\r\n", " // c\n", "\n/* c */"]),
)
def test_any_settings_are_restored(home, value, indent, newline):
    round_trip(home, "gemini", GEMINI, json.dumps(value, indent=indent).replace("\n", newline))


@pytest.mark.parametrize(("indent", "newline"), [(2, "\n"), (4, "\r\n"), ("\t", "\n")])
def test_what_is_added_is_laid_out_like_the_rest(home, indent, newline):
    home.write(CLAUDE, json.dumps(OWN, indent=indent).replace("\n", newline))
    after = install("claude-code", "user").after
    assert after == json.dumps(json.loads(after), indent=indent).replace("\n", newline)
    assert json.loads(after)["hooks"]["Stop"][0] == MINE
    assert list(json.loads(after)) == [*OWN, "statusLine"]


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini"])
def test_a_file_and_folder_that_we_made_are_removed(home, agent):
    project = home.repository()
    home.env["PATH"] = home.linked_path()
    shown = json.loads(home.scrimp("hooks", "show", "--agent", agent).stdout)
    (project / "inner").mkdir()
    said = home.scrimp("hooks", "install", "--agent", agent, cwd=project / "inner").stdout
    (path,) = project.glob(".*/*.json")
    assert json.loads(path.read_text()) == shown
    lenient = " || true" * (agent == "gemini")
    assert f'+            "command": "scrimp hook {agent} --from project{lenient}",' in said
    home.scrimp("uninstall")
    assert sorted(os.listdir(project)) == [".git", "inner"]


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini"])
def test_a_command_in_a_virtual_environment_is_named_in_full(home, agent):
    shown = home.scrimp("hooks", "show", "--agent", agent).stdout
    assert re.search(rf'"command": "/\S+ -P -m scrimp hook {agent} --from project', shown)


def test_a_project_that_has_moved_is_adopted_by_installing_again(home):
    home.scrimp("hooks", "install", "--agent", "claude-code", cwd=home.repository())
    moved = home.repository().rename(home.path / "moved")
    home.scrimp("hooks", "install", "--agent", "claude-code", cwd=moved)
    home.scrimp("uninstall", cwd=moved)
    assert "scrimp" not in (moved / ".claude/settings.local.json").read_text()


def test_edits_since_are_kept(home):
    path = settings_path("claude-code", "user")
    edited = json.loads(install("claude-code", "user").after) | {"model": "opus"}
    edited["hooks"]["Stop"][0]["hooks"] += MINE["hooks"]
    edited["hooks"]["PreToolUse"].append(MINE)
    edited["statusLine"]["command"] += " | head -1"
    path.write_text(json.dumps(edited, indent=4))
    uninstall()
    edited["hooks"] = {"PreToolUse": [MINE], "Stop": [MINE]}
    assert path.read_text() == json.dumps(edited, indent=4)


def test_the_users_status_line_is_neither_replaced_nor_hidden(home, monkeypatch):
    line = {"type": "command", "command": "mine"}
    home.write(CLAUDE, json.dumps({"statusLine": line}))
    monkeypatch.chdir(home.repository())
    assert json.loads(install("claude-code", "user").after)["statusLine"] == line
    assert "statusLine" not in json.loads(install("claude-code", "project").after)


def test_a_link_and_the_mode_stay(home):
    real = home.write("dotfiles/claude.json", '{"env": {"KEY": "made-up-value"}}')
    real.chmod(0o640)
    (link := home.path / CLAUDE).parent.mkdir()
    link.symlink_to(real)
    install("claude-code", "user")
    assert "scrimp hook" in real.read_text()
    assert "made-up-value" not in (data_folder() / "installed.json").read_text()
    uninstall()
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)


def test_a_repository_cannot_lead_the_install_elsewhere(home, monkeypatch):
    other = home.write("other/settings.json", "{}")
    monkeypatch.chdir(project := home.repository())
    (project / ".gemini").symlink_to(other.parent)
    with pytest.raises(ScrimpError, match="link out of the project"):
        install("gemini", "project")
    assert other.read_text() == "{}"


@pytest.mark.parametrize(
    "content",
    [
        *(b'{"a": 1,}', b"{", b"[]", b"// no\n{}", b'{"hooks": []}', b'{"hooks": null}'),
        *(b'{"hooks": {"Stop": {}}}', "{}".encode("utf-16"), b"[" * 100_000),
    ],
    ids=lambda content: repr(content[:24]),
)
def test_a_malformed_file_is_left_untouched(home, content):
    path = home.write(CLAUDE, content)
    with pytest.raises(ScrimpError, match=r"settings\.json .* It was left as it is"):
        install("claude-code", "user")
    assert (path.read_bytes(), uninstall()) == (content, [])


def test_a_file_broken_since_is_reported_and_can_be_tried_again(home):
    path = home.write(CLAUDE, "{}")
    after = install("claude-code", "user").after
    path.write_text(after + "oops")
    done = home.scrimp("uninstall", check=False)
    assert (done.returncode, "not valid JSON at line" in done.stderr) == (1, True)
    path.write_text(after)
    uninstall()
    assert path.read_text() == "{}"


def test_installing_again_follows_a_program_that_moved(home, monkeypatch):
    path = home.write(CLAUDE, "{}")
    monkeypatch.setenv("PATH", home.linked_path())
    install("claude-code", "user")
    monkeypatch.setenv("PATH", os.defpath)
    assert "cannot be found" in hook_status()[0].problem
    assert '"scrimp ' not in install("claude-code", "user").after
    assert hook_status()[0].problem == ""
    uninstall()
    assert path.read_text() == "{}"


def test_history_is_deleted_only_when_asked(home):
    home.index()
    mine = home.write(".local/share/scrimp/notes.txt", "mine")
    home.scrimp("uninstall")
    assert "--yes" in home.scrimp("uninstall", "--delete-history", check=False).stderr
    closed = home.execute("sh", "-c", "scrimp uninstall --delete-history <&-", check=False)
    assert "--yes" in closed.stderr
    assert (data_folder() / "ledger.db").exists()
    home.scrimp("uninstall", "--delete-history", "--yes")
    assert (list(data_folder().glob("ledger*")), mine.exists()) == ([], True)


def test_the_plugin_keeps_step_with_the_package():
    plugin = ROOT / "plugin"
    groups = hook_groups("claude-code", 'sh "${CLAUDE_PLUGIN_ROOT}/scripts/hook.sh"')
    hooks = json.loads((plugin / "hooks/hooks.json").read_text())["hooks"]
    assert hooks == {event: [group] for event, group in groups.items()}
    manifest = json.loads((plugin / ".claude-plugin/plugin.json").read_text())
    assert manifest["version"] == scrimp.__version__
    assert (plugin / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
