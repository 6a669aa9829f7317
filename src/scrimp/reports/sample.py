"""Invents a developer's conversations. The same date and age always give the same ones.

Token counts follow from the entries, as a provider with a prompt cache would count them, so
the history holds real patterns: a growing context, rebuilds after pauses, and compactions.
"""

from datetime import date
from random import Random
from uuid import UUID

from scrimp.core.turn import Entry, Findings, Payer, Purpose, Thread, Turn, Usage

_BYTES_PER_TOKEN = 3
_CACHE_LIFETIME_MS = {"claude": 300_000, "codex": 1_800_000, "gemini": 300_000}
_COMPACT_AT_TOKENS = 165_000

# The last column of each table is how often the row is chosen.
_PROJECTS = (
    ("/home/demo/storefront", ("cart.tsx", "checkout.tsx", "api.ts", "schema.ts"), 8),
    ("/home/demo/billing-api", ("invoices.py", "models.py", "tax.py", "test_tax.py"), 5),
    ("/home/demo/mobile-app", ("Feed.swift", "Login.swift", "Sync.swift"), 3),
    ("/home/demo/data-pipeline", ("ingest.py", "orders.sql", "fixtures.json"), 2),
    ("/home/demo/docs-site", ("index.md", "config.ts"), 1),
)
_AGENTS = (  # each has its model of the last months, and the one before
    ("claude", ("claude-opus-5-6", "claude-opus-5"), 7),
    ("claude", ("claude-sonnet-5-6", "claude-sonnet-5"), 4),
    ("codex", ("gpt-6.3-astra", "gpt-6.1-sol"), 2),
    ("gemini", ("gemini-4-neon", "gemini-2.5-pro"), 1),
)
_NEW_MODELS_DAYS = 150
_TASKS = (
    *("Fix the failing tests after the change to {}", "Split {} into smaller modules"),
    *("Why is {} slow on large inputs?", "Review the open pull request on {}"),
    *("Add error handling to {}", "Write tests for {}", "Upgrade the dependencies of {}"),
    *("Remove the dead code from {}", "Explain how {} works", "Find the race in {}"),
)
_SKILLS = (("code-review", 9000), ("frontend-design", 14_000), ("release-notes", 4000))
_TOOLS = (  # its name for Claude Code, Codex and Gemini CLI, and a typical result's size
    (("Read", "exec_command", "read_file"), 7000, 10),
    (("Edit", "apply_patch", "replace"), 250, 7),
    (("Bash", "exec_command", "run_shell_command"), 2200, 8),
    (("Grep", "exec_command", "grep_search"), 1200, 4),
    (("WebFetch", "web_search", "web_fetch"), 6000, 1),
    (("mcp__github__get_pull_request",) * 3, 11_000, 1),
    (("mcp__postgres__query",) * 3, 4000, 1),
)
_COMMANDS = ("pytest", "npm test", "git diff", "git log", "npm run", "docker compose")
_SERVERS = {"": 42_000, "github": 19_000, "postgres": 2500, "playwright": 14_000}
_INSTRUCTIONS = {"claude": "CLAUDE.md", "codex": "AGENTS.md", "gemini": "GEMINI.md"}


def day_of_work(day: date, midnight: int, days_ago: int) -> Findings:
    """Use grew through the year, and some weeks were slow, or taken off."""
    rng, found = Random(day.toordinal()), Findings()
    week = Random(day.toordinal() - day.weekday() + 0.5).choice((0, *[0.6, 1, 1, 1.3] * 4))
    pace = (week if days_ago > 30 else week or 1) * max(0.3, 1 - days_ago / 330)
    usual = rng.choice((0, 0, 0, 1) if day.weekday() >= 5 else (2, 2, 3, 3, 4, 5))
    for _ in range(int(usual * pace + rng.random())):
        at = midnight + int(rng.uniform(8.5, 18) * 3_600_000)
        agent, models, _ = rng.choices(_AGENTS, [row[-1] for row in _AGENTS])[0]
        model = models[days_ago > _NEW_MODELS_DAYS]
        found.extend(_conversation(rng, at, rng.randint(2, 9), agent, model))
    return found


def current_work(day: date, now: int) -> Findings:
    """A conversation whose last request is made `now`."""
    agent, models, _ = _AGENTS[0]
    found = _conversation(Random(-day.toordinal() * 1000), 0, 8, agent, models[0])
    shift = now - max(turn.at for turn in found.turns)
    for turn in found.turns:
        turn.at += shift
    return found


def _conversation(rng: Random, at: int, prompts: int, agent: str, model: str) -> Findings:
    project, files, _ = rng.choices(_PROJECTS, [row[-1] for row in _PROJECTS])[0]
    thread = Thread(agent, str(UUID(int=rng.getrandbits(128), version=4)), project)
    main = _Chain(rng, thread, model, files, at)
    for _ in range(prompts):
        main.waiting.append(Entry("user", rng.randint(40, 900)))
        if agent == "claude" and rng.random() < 0.12:
            skill, size = rng.choice(_SKILLS)
            main.waiting.append(Entry("skill", size, skill))
        if agent == "claude" and rng.random() < 0.2:
            main.delegate()
        main.work(rng.randint(1, 12))
        away = rng.random() < 0.3
        main.at += rng.randint(360_000, 2_400_000) if away else rng.randint(15_000, 200_000)
    return Findings(main.turns, labels=[(thread, rng.choice(_TASKS).format(rng.choice(files)))])


class _Chain:
    """One context, and the requests that carry it."""

    def __init__(
        self, rng: Random, thread: Thread, model: str, files: tuple[str, ...], at: int
    ) -> None:
        self.rng, self.thread, self.model, self.files, self.at = rng, thread, model, files, at
        self.turns: list[Turn] = []
        rules = 27_000 if thread.project == _PROJECTS[0][0] else 6500
        self.waiting = [
            Entry("system", 11_000),
            *(Entry("tools", size, server) for server, size in _SERVERS.items()),
            Entry("instructions", rules, "", f"{thread.project}/{_INSTRUCTIONS[thread.agent]}"),
        ]
        self.preamble = _tokens(self.waiting)
        self.context = self.cached = self.cached_at = 0

    def work(self, steps: int) -> None:
        for _ in range(steps):
            names, size, _ = self.rng.choices(_TOOLS, [row[-1] for row in _TOOLS])[0]
            tool, about = names[list(_INSTRUCTIONS).index(self.thread.agent)], ""
            if names[0] == "Bash" or tool == "exec_command":
                about = self.rng.choice(_COMMANDS)
            elif names[0] in ("Read", "Edit"):
                about = f"{self.thread.project}/src/{self.rng.choice(self.files)}"
            arguments = self._size(1500 if names[0] == "Edit" else 120)
            self._request(
                [Entry("thinking", self._size(700)), Entry("call", arguments, tool, about)]
            )
            self.waiting.append(Entry("result", self._size(size), tool, about))
            if self.context > _COMPACT_AT_TOKENS:
                self._compact()
        self._request([Entry("reply", self._size(900))])

    def delegate(self) -> None:
        role, model = self.rng.choice((("Explore", "claude-haiku-5-5"), ("reviewer", self.model)))
        self._request([Entry("call", 800, "Agent", role)])
        agent, session, project = self.thread.agent, self.thread.session, self.thread.project
        thread = Thread(agent, session, project, f"{self.rng.getrandbits(64):016x}", role)
        child = _Chain(self.rng, thread, model, self.files, self.at)
        child.waiting.append(Entry("user", 750))
        child.work(self.rng.randint(4, 14))
        self.turns += child.turns
        self.at = child.at
        self.waiting.append(Entry("result", child.turns[-1].entries[-1].size, "Agent", role))

    def _compact(self) -> None:
        self._request([Entry("reply", 9000)], "compaction")
        self.context = self.cached = self.preamble
        self.waiting = [Entry("reset"), Entry("summary", 9000)]

    def _request(self, reply: list[Entry], purpose: Purpose = "") -> None:
        prompt, output = self.context + _tokens(self.waiting), _tokens(reply)
        warm = self.at - self.cached_at < _CACHE_LIFETIME_MS[self.thread.agent]
        read = self.cached if warm else 0
        fresh = prompt - read if self.thread.agent == "gemini" else 3
        thinking = _tokens([entry for entry in reply if entry.kind == "thinking"])
        usage = Usage(fresh, prompt - read - fresh, read, output, reasoning=thinking)
        key, entries = f"demo-{self.rng.getrandbits(96)}", self.waiting + reply
        turn = Turn(key, self.at, self.thread, self.model, usage, "", entries, Payer("api"))
        turn.purpose = purpose
        self.turns.append(turn)
        self.context, self.cached, self.cached_at = prompt + output, prompt, self.at
        self.waiting = []
        self.at += 2000 + output * 20 + self.rng.randrange(12_000)

    def _size(self, typical: int) -> int:
        return min(75_000, 20 + int(typical * self.rng.lognormvariate(0, 0.9)))


def _tokens(entries: list[Entry]) -> int:
    return sum(entry.size for entry in entries) // _BYTES_PER_TOKEN
