"""The manual and the help say what the commands really take."""

import re
import runpy
import shlex
import subprocess
import sys
import textwrap
import time
import urllib.request

import click
import pytest

from scrimp.cli.examples import examples_of
from scrimp.cli.main import cli
from scrimp.config.settings import Settings, load_settings
from support.anthropic_api import AnthropicApi
from support.claude_logs import START, reply, transcript
from support.home import ROOT, need_client

REFERENCES = runpy.run_path(str(ROOT / "scripts/references.py"))
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("plugin/**/*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)


def blocks(page, *languages):
    return [text for kind, text in FENCED.findall(page.read_text("utf-8")) if kind in languages]


def invocations(script):
    """The arguments that a shell would give to each `scrimp` in a script."""
    for line in script.replace("\\\n", " ").splitlines():
        if not re.search(r"\bscrimp\b", line):
            continue
        for inner in re.findall(r"\$\((.*?)\)", line):
            yield from invocations(inner)
        lexer = shlex.shlex(line.removeprefix("$ "), posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = []
        for word in [*lexer, ";"]:
            if word.strip("|&;<>"):
                words.append(word)
                continue
            if words[:1] == ["scrimp"]:
                yield words[1:]
            words = []


@pytest.fixture
def refusal(monkeypatch, capsys):
    """What the real parser has against some arguments. No command runs, and no file is read."""
    monkeypatch.setattr(click.Context, "invoke", lambda *_, **__: None)
    for kind in (click.Path, click.File):
        monkeypatch.setattr(kind, "convert", lambda _, value, *__: value)

    def parse(args):
        with pytest.raises(SystemExit) as ended:
            cli.main(args, "scrimp")
        said = capsys.readouterr().err
        return said if ended.value.code else ""

    return parse


def test_the_generated_pages_are_current():
    for path, text in REFERENCES["pages"]().items():
        assert path.read_text("utf-8") == text, "run `python scripts/references.py`"


def test_every_command_has_examples_that_fit_and_parse(refusal, capsys):
    for ctx in REFERENCES["contexts"]():
        path = ctx.command_path
        examples = examples_of(path)
        assert examples, f"Give `{path}` an example in data/examples.toml."
        assert not any(map(refusal, invocations("\n".join(examples)))), path
        with pytest.raises(SystemExit):
            cli.main(["help", *path.split()[1:]], "scrimp", terminal_width=78)
        shown = capsys.readouterr().out
        assert shown.endswith("Examples:\n" + "".join(f"  {line}\n" for line in examples))
        assert max(map(len, shown.splitlines())) <= 80, path


def test_every_command_line_in_the_manual_parses(refusal):
    scripts = [text for page in PAGES for text in blocks(page, "sh")]
    for text in (text for page in PAGES for text in blocks(page, "console")):
        scripts += re.findall(r"^\$ .*", text, re.M)
    lines = [args for script in scripts for args in invocations(script)]
    assert len(lines) > 100 and refusal(["report", "--sinse", "20270101"])
    assert [said for said in map(refusal, lines) if said] == []


def test_every_command_and_option_that_a_sentence_or_a_message_names_exists(refusal):
    """These may have placeholders, or leave out what is required."""
    wrong = []
    for path in [*PAGES, *ROOT.glob("src/**/*.py")]:
        prose = FENCED.sub("", path.read_text("utf-8"))
        for named in re.findall(r"`scrimp ((?!hook\b)[a-z-][\w =./-]*)`", prose):
            said = refusal(re.split(r" [A-Z]", named)[0].split())
            wrong += [(path.name, said)] * ("No such" in said)
    assert wrong == []


def test_every_settings_file_in_the_manual_loads(home):
    files = [text for page in PAGES for text in blocks(page, "toml")]
    assert len(files) > 5
    for text in files:
        home.configure(textwrap.dedent(text))
        assert load_settings() != Settings()


def test_every_link_leads_somewhere_and_the_readme_has_every_page():
    def links(page):
        prose = FENCED.sub("", page.read_text("utf-8"))
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
            yield (page.parent / name).resolve() if name else page, anchor

    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
        return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]

    for page in PAGES:
        for target, anchor in links(page):
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, target)
    assert set(ROOT.glob("docs/*.md")) <= {target for target, _ in links(ROOT / "README.md")}


def test_the_readmes_examples_run(home):
    need_client("claude")
    transcript(home, [reply(n, time.time() - START / 1000 - 60 + n) for n in range(1, 4)])
    scripts = blocks(ROOT / "README.md", "sh")
    examples = [args for script in scripts for args in invocations(script)]
    assert ["run", "claude"] in examples and ["dashboard"] in examples
    env = {"ANTHROPIC_API_KEY": "sk-ant-made-up", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    project = home.repository()
    with AnthropicApi() as api:
        home.configure(f'port = 0\nupstreams.anthropic = "{api.url}"')
        for args in examples:
            if args == ["dashboard"]:
                with home.start(*args, stdout=subprocess.PIPE, text=True) as server:
                    try:
                        with urllib.request.urlopen(server.stdout.readline().strip()) as page:
                            assert b"<title>" in page.read()
                    finally:
                        server.terminate()
            else:
                shown = home.scrimp(*args, env=env, cwd=project, input="hi").stdout
                assert shown and "No usage" not in shown, args
    assert ("proxy",) in home.sql("SELECT source FROM turns")


def test_help_and_completion_of_commands_import_none_of_them(home):
    code = (
        "import sys; from scrimp.cli.main import cli, SUMMARIES\n"
        "try: cli(['--help'], 'scrimp')\n"
        "finally: print([n for n in SUMMARIES if f'scrimp.cli.{n}' in sys.modules])"
    )
    tab = {"_SCRIMP_COMPLETE": "bash_complete", "COMP_WORDS": "scrimp ", "COMP_CWORD": "1"}
    for env in ({}, tab):
        shown = home.execute(sys.executable, "-c", code, env=env).stdout
        assert "uninstall" in shown and shown.endswith("\n[]\n")
