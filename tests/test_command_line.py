"""What all commands share: mistakes, defaults, periods, and completion in real shells."""

import json
import re
import shutil
import time

import pytest

from scrimp.cli.main import DEFAULTS
from scrimp.cli.table import Column, table
from support.claude_logs import START, reply, transcript
from support.home import ROOT, SCRIMP
from support.terminal import Terminal
from support.turns import store, turn


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("reprot", "Did you mean 'report'? See 'scrimp --help'."),
        ("monthly", "Did you mean 'report monthly'? See 'scrimp --help'."),
        ("--jsno", "Did you mean '--json'? See"),
        ("layers --last 2 --since 20270101", "Choose either --last, or --since and --until. See"),
    ],
)
def test_a_mistake_gets_one_line_with_what_was_meant(home, typed, said):
    done = home.scrimp(*typed.split(), check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and said in done.stderr


@pytest.mark.parametrize("group", DEFAULTS)
def test_a_group_alone_shows_what_it_keeps(home, group):
    alone = home.scrimp(group, "--json", check=False)
    named = home.scrimp(group, DEFAULTS[group], "--json", check=False)
    assert (alone.stdout, alone.stderr) == (named.stdout, named.stderr) and alone.returncode < 2


def test_any_other_group_alone_shows_its_help(home):
    assert "\nExamples:\n  scrimp team export" in home.scrimp("team", check=False).stderr


@pytest.mark.parametrize("command", ["layers", "cache", "replay", "savings"])
def test_last_days_are_those_since_a_date(home, command):
    now = time.time()
    transcript(home, [reply(n, now - START / 1000 - days * 86400) for n, days in ((1, 5), (2, 1))])
    since = time.strftime("%Y%m%d", time.gmtime(now - 2 * 86400))
    week, last, dated = (
        json.loads(home.scrimp(command, *period, "--json").stdout)
        for period in (["--last", "7"], ["--last", "3"], ["--since", since])
    )
    assert last == dated and (last != week or command == "savings")


def test_help_never_starts_a_program(home):
    assert home.scrimp("help", "wrap", "touch", "made").stdout.startswith("Usage: scrimp wrap")


def test_an_agent_has_both_its_names_in_every_command(home):
    home.write("CLAUDE.md", "Be brief.")
    for *command, flag in (["cbom", "--agent"], ["hooks", "--agent"], ["report", "--source"]):
        short, long = (home.scrimp(*command, flag, name) for name in ("claude", "claude-code"))
        assert short.stdout == long.stdout


def test_a_list_in_a_narrow_cell_loses_whole_items():
    column = Column("Models", ["opus, sonnet, haiku", "opus"], least=8, holds="lists")
    assert table([column], 16)[2:] == ["opus, sonnet +1", "opus"]
    assert table([column], 8)[2] == "opus +2"


def test_prose_in_a_narrow_cell_loses_its_end():
    column = Column(
        "Why", ["502 cannot reach it", "過負荷です過負荷", "fits"], least=8, holds="prose"
    )
    assert table([column], 12)[2:] == ["502 cannot …", "過負荷です…", "fits"]


def test_doctor_fits_a_terminal(home):
    with Terminal(home, SCRIMP, "doctor", columns=100) as tty:
        lines = re.sub(r"\x1b\[\d+m", "", tty.finish()).splitlines()
    assert any("~/.local/share/scrimp/ledger.db" in line for line in lines)
    assert [line for line in lines if len(line) > 100 and " " in line.strip()] == []


def completed(home, line):
    words = line.split(" ")
    tab = {"_SCRIMP_COMPLETE": "bash_complete", "COMP_WORDS": line}
    shown = home.scrimp(env=tab | {"COMP_CWORD": str(len(words) - 1)}).stdout
    return [each.removeprefix("plain,") for each in shown.split()]


def test_values_are_completed_and_an_empty_home_stays_empty(home):
    assert completed(home, "scrimp report --project ") == []
    assert completed(home, "scrimp --source co") == ["codex", "copilot"]
    assert completed(home, "scrimp --de") == ["--demo"]
    assert completed(home, "scrimp help lay") == ["layers"]
    assert completed(home, "scrimp audit --agent cu") == ["cursor"]
    assert completed(home, "scrimp report -z Asia/Tok") == ["Asia/Tokyo"]
    assert completed(home, "scrimp task st") == ["start"]
    assert list(home.path.iterdir()) == []


def test_names_come_from_the_ledger_unless_a_shell_would_run_them(home):
    projects = enumerate(["/srv/shop", "/srv/$(reboot)"])
    for n, project in projects:
        records = [reply(n, n) | {"cwd": project, "sessionId": f"talk{n}"}]
        home.write(f".claude/projects/{n}/talk{n}.jsonl", records)
    home.index()
    assert completed(home, "scrimp report -p ") == ["shop"]
    assert completed(home, "scrimp layers t") == ["talk0", "talk1"]
    assert completed(home, "scrimp prices show cl") == [reply(0, 0)["message"]["model"]]


@pytest.mark.parametrize(
    "argv", [["bash", "--norc"], ["zsh", "--no-rcs"], ["fish", "--no-config"]], ids=lambda a: a[0]
)
def test_the_manuals_line_makes_a_real_shell_complete(home, argv):
    if not shutil.which(shell := argv[0]):
        pytest.skip(f"needs {shell}")
    (line,) = re.findall(
        rf"^\| {shell} .* `(.*)` \|$", (ROOT / "docs/install.md").read_text(), re.M
    )
    with Terminal(home, *argv, columns=200) as tty:
        tty.type("autoload -U compinit; compinit -u\n" * (shell == "zsh"))
        tty.type(line.replace("\\|", "|") + "; echo set''up\n")
        tty.expect("setup")
        tty.type("scrimp repo\tmont\t--dem\t\n")
        tty.expect("Spend by month")
        if shell == "fish":
            tty.type("complete -C 'scrimp overv'\n")
            tty.expect("Quota, spend")


@pytest.mark.parametrize("typed", ["savings .", "handoff", "audit", "sessions . --source claude"])
def test_a_project_that_no_folder_can_be_is_passed_over(home, typed):
    (home.path / "loop").symlink_to("loop")
    for n, project in enumerate(("/srv/a\0b", str(home.path / "loop"))):
        store(turn(session=f"s{n}", project=project))
    home.scrimp(*typed.split(), cwd=home.repository())


def test_a_name_in_an_error_cannot_act_on_the_terminal(home):
    said = home.scrimp("import", "a\x1b]0;b\a\nc", check=False).stderr
    assert said == "scrimp: a\\x1b]0;b\\x07\\nc is not a file or a folder.\n"
