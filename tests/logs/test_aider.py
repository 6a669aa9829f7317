import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.logged import START, columns, counts
from support.repositories import commit, git
from support.splitting import read_in_runs
from support.turns import store, turn

NAME = ".aider.chat.history.md"
CHAT = """
# aider chat started at 2026-10-01 10:00:00

> Main model: claude-sonnet-4-5 with architect edit format, infinite output
> Editor model: gpt-4o with editor-diff edit format

#### go

Tokens: 1 sent, 1 received.

> Tokens: 14k sent, 1.2k cache write, 9.1k cache hit, 207 received.
Cost: $0.0097 message, $0.0097 session.

#### Tokens: 1 sent, 1 received.

> Tokens: 2.5k sent, 300 received. Cost: $0.0077 message, $0.02 session.

#### /model gpt-5
> Model: gpt-5 with diff edit format

#### more

> Tokens: 11,234 sent, 1.5k received.
"""
TYPED = "\n# 2026-09-30 09:00:00.000001\n+more\n" + "".join(
    f"\n# 2026-10-01 10:{minute}:00.000000\n+{text}\n"
    for minute, text in ((10, "go"), (30, "more"))
)


@pytest.mark.parametrize("end", ["\n", "  \n", "\r\n"])
def test_rounded_counts_are_estimates(home, end):
    home.write(NAME, CHAT.replace("\n", end))
    assert counts(home) == [(2500, 1200, 9100, 207), (2500, 0, 0, 300), (11234, 0, 0, 1500)]
    assert columns(home, "models.name, evidence, at") == [
        (model, "estimated", START) for model in ("claude-sonnet-4-5", "gpt-4o", "gpt-5")
    ]


def test_the_editor_model_is_the_one_that_is_prompted_with_the_architects_reply(home):
    steps = [
        ("#### go\n\nI need a.py.\n", "claude-sonnet-4-5"),
        ("> Add a.py? y\n\n#### Plan\n```\nDo it.\n```\n\n> A note.\n", "claude-sonnet-4-5"),
        ("#### #### Plan\n#### ```\n#### Do it.\n#### ```\n\n#### Title\n```\n", "gpt-4o"),
        ("> The edit failed.\n\n```\n", "gpt-4o"),
        ("#### /ask why\n#### ```\n\nBecause.\n", "claude-sonnet-4-5"),
    ]
    home.write(NAME, CHAT.partition("####")[0])
    for n, (text, _) in enumerate(steps, 1):
        home.write(NAME, f"{text}> Tokens: 9 sent, {n} received.\n", append=True)
        home.index()
    assert columns(home, "models.name") == [(model,) for _, model in steps]


def test_prompts_are_dated_in_local_time(home):
    home.write(NAME, CHAT)
    home.write(".aider.input.history", TYPED)
    home.report(env={"TZ": "XXX-2"})
    assert [(at - START) // 60_000 + 120 for (at,) in columns(home, "at")] == [10, 10, 30]


def test_a_prompt_typed_twice_running_has_one_time_and_does_not_take_a_later_one(home):
    prompts = "".join(
        f"#### {text}\n> Tokens: 9 sent, {n} received.\n"
        for n, text in enumerate(("go", "go", "more", "go"), 1)
    )
    home.write(NAME, CHAT.partition("####")[0] + prompts)
    home.write(".aider.input.history", TYPED + "\n# 2026-10-01 10:50:00.000000\n+go\n")
    assert [(at - START) // 60_000 for (at,) in columns(home, "at")] == [10, 10, 30, 50]


def test_it_looks_only_here_in_known_projects_and_where_it_is_told(home, monkeypatch):
    for day, name in enumerate(("here", "known", "told", "told/inner", "other"), 1):
        home.write(f"{name}/{NAME}", CHAT.replace("10-01", f"10-0{day}"))
    (home.repository("here") / "src").mkdir()
    (home.repository("linked") / NAME).symlink_to(home.path / "other" / NAME)
    monkeypatch.chdir(home.path / "here" / "src")
    store(*(turn(project=str(home.path / name), session=name) for name in ("known", "linked")))
    home.configure('[log_folders]\naider = ["~/told"]')
    found = {project for agent, project in columns(home, "agent, project") if agent == "aider"}
    assert found == {str(home.path / name) for name in ("here", "known", "told")}


@pytest.mark.parametrize(("inner", "estimates"), [("src", 1), ("../../elsewhere", 3)])
def test_what_the_proxy_metered_is_not_estimated_too(home, inner, estimates):
    project = str((home.path / inner).resolve())
    store(turn(START + 610_000, agent="aider", session="~1", project=project, source="proxy"))
    home.write(NAME, CHAT)
    home.write(".aider.input.history", TYPED)
    assert columns(home, "evidence").count(("estimated",)) == estimates


@given(st.lists(st.integers(0, len(CHAT)), max_size=4))
def test_reading_as_it_grows_changes_nothing(cuts):
    turns, _, bad_lines = read_in_runs("aider", NAME, CHAT.encode(), cuts)
    assert ([turn.usage.output for turn in turns], bad_lines) == ([207, 300, 1500], 0)


@pytest.mark.parametrize(("email", "requests"), [("me@example.test", 3), ("Test@example.test", 6)])
def test_chats_that_someone_else_committed_are_not_your_spend(home, email, requests):
    project = home.repository()
    home.write(f"project/{NAME}", CHAT)
    commit(home)
    git(home, "config", "user.email", email)
    home.write(f"project/{NAME}", CHAT + CHAT.replace("10-01", "10-02"))
    assert home.report(cwd=project)["totals"]["requests"] == requests
