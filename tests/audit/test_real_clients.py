"""The bill lists what real Claude Code, Codex and Gemini CLI send to a loopback provider."""

import re

import pytest

from support.anthropic_api import AnthropicApi, call
from support.clients import CODEX_ENV, GEMINI_ENV, configure_codex, configure_gemini
from support.gemini_api import GeminiApi
from support.home import CLIENTS, need_client
from support.openai_api import OpenAiApi
from support.repositories import items, plant

IMPORTS = """See @d/1.md and `@d/span.md` (@d/bracket.md) and @d/stop.md. Also @d/a.txt @d/b.png
and @d/fragment.md#x and @Makefile and **@d/bold.md** and @d/missing.md and @d/ring.md

```
@d/fence.md
```

<!-- @d/comment.md -->

Then:

    @d/indent.md

@d/twice.md
@d/twice.md
"""
IMPORTED = "span bracket stop fragment bold fence comment indent twice"
PLAIN = """Makefile d/a.txt d/b.png CLAUDE.local.md .claude/CLAUDE.md .claude/rules/a/b.md AGENTS.md
AGENTS.override.md sub/CLAUDE.md sub/GEMINI.md sub/.claude/CLAUDE.md sub/.claude/rules/n.md
sub/deep/CLAUDE.md sub/deep/GEMINI.md sub/deep/AGENTS.md other/CLAUDE.md other/AGENTS.md"""
SKILLS = ".claude/skills/one .claude/skills/a/two .agents/skills/three .agents/skills/b/four"
LINE = 1000  # bytes


@pytest.fixture
def root(home):
    bodies = dict.fromkeys([*PLAIN.split(), *(f"d/{name}.md" for name in IMPORTED.split())], "")
    bodies |= {"CLAUDE.md": IMPORTS, "GEMINI.md": IMPORTS, "d/ring.md": "@ring.md"}
    bodies |= {f"d/{n}.md": f"@./{n + 1}.md" for n in range(1, 8)}
    bodies["sub/AGENTS.md"] = "".join(f"LINE{n}".ljust(LINE - 1, ".") + "\n" for n in range(2, 50))
    bodies[".claude/rules/huge.md"] = "Too much.\n" * 430_000
    files = {path: f"MARK[{path}]\n{body}\n" for path, body in bodies.items()}
    fronts = {
        ".claude/rules/scoped.md": 'paths:\n  - "src/**/*.py"',
        ".claude/rules/not-yaml.md": "paths: **/*.go, *.rs",
        ".claude/rules/all.md": 'paths: "**"',
    }
    files |= {path: f"---\n{front}\n---\nMARK[{path}]\n" for path, front in fronts.items()}
    described = [f"{skill}/SKILL.md" for skill in SKILLS.split()]
    for path in (*described, ".claude/agents/scout.md", ".claude/commands/ship.md"):
        front = f"name: {path.split('/')[-2]}\ndescription: MARK[{path}]"
        files[path] = f"---\n{front}\n---\nMARK[a body]\n"
    return plant(home, files | {"src/a.py": "", "sub/deep/a.txt": "Text."})


def sent(api):
    """The marked files in the last request that has any."""
    body = next(each.body for each in reversed(api.received) if b"MARK[" in each.body).decode()
    return sorted(re.findall(r"MARK\[(.*?)\]", body)), body


def billed(folder, agent, *modes):
    return sorted(i.path for i in items(folder, agent) if i.always_tokens or i.loading in modes)


def claude(home, folder, prompt="hi"):
    need_client("claude")
    with AnthropicApi() as api:
        env = {"ANTHROPIC_API_KEY": "sk-ant-made-up", "ANTHROPIC_BASE_URL": api.url}
        home.execute(CLIENTS / "claude", "-p", prompt, env=env, cwd=folder)
    return sent(api)[0]


@pytest.mark.parametrize("start", [".", "sub"])
def test_claude_code(home, root, start):
    assert claude(home, root / start) == billed(root / start, "claude")


def test_claude_code_loads_scoped_and_nested_files_when_it_reads_there(home, root):
    reads = (call("Read", file_path=str(root / path)) for path in ("src/a.py", "sub/deep/a.txt"))
    later = set(claude(home, root, "".join(reads))) - set(billed(root, "claude"))
    possible = set(billed(root, "claude", "glob", "subtree")) - set(billed(root, "claude"))
    assert later == possible - {".claude/rules/not-yaml.md", "other/CLAUDE.md"}


def test_claude_code_falls_back_on_agents_md(home):
    names = "AGENTS.md", "sub/AGENTS.md", "other/CLAUDE.md"
    root = plant(home, {name: f"MARK[{name}]" for name in names})
    assert claude(home, root / "sub") == billed(root / "sub", "claude") == list(names[:2])
    assert claude(home, root / "other") == billed(root / "other", "claude") == [names[2]]


def test_codex(home, root):
    folder = root / "sub/deep"
    with OpenAiApi() as api:
        configure_codex(home, api.url)
        home.execute(CLIENTS / "codex", "exec", "hi", env=CODEX_ENV, cwd=folder)
    marks, body = sent(api)
    skills = re.findall(r"- (\w+): [^\\]*\(file: r\d/[\w/]*SKILL", body)
    listed = [item for item in items(folder, "codex") if item.always_tokens]
    assert sorted(i.path for i in listed if i.kind == "instructions") == [
        mark for mark in marks if "SKILL" not in mark
    ]
    assert {i.name for i in listed if i.kind == "skill"} == {*skills} - {"imagegen"}
    [cut] = [item for item in listed if item.cut_bytes]
    kept = (root / cut.path).read_text()[: -cut.cut_bytes].replace("\n", "\\n")
    assert kept in body and kept + "." not in body
    assert f"LINE{cut.cut_from_line}." in body and f"LINE{cut.cut_from_line + 1}." not in body


@pytest.mark.parametrize(("start", "names"), [(".", ""), ("sub", '["GEMINI.md", "AGENTS.md"]')])
def test_gemini_cli(home, root, start, names):
    configure_gemini(home)
    if names:
        plant(home, {f"{start}/.gemini/settings.json": f'{{"context": {{"fileName": {names}}}}}'})
    with GeminiApi() as api:
        env = GEMINI_ENV | {"GOOGLE_GEMINI_BASE_URL": api.url}
        argv = CLIENTS / "gemini", "-m", "gemini-2.5-pro", "-p", "hi"
        home.execute(*argv, env=env, cwd=root / start)
    assert sent(api)[0] == billed(root / start, "gemini")
