"""Invents a developer's conversations. The same date always gives the same ones.

Token counts follow from the entries, as a provider with a five-minute cache would count them, so
the history holds real patterns: a growing context, rebuilds after pauses, and compactions.
"""

from datetime import date
from random import Random
from uuid import UUID

from scrimp.core.turn import Entry, Payer, Purpose, Thread, Turn, Usage

_BYTES_PER_TOKEN = 3
_CACHE_LIFETIME_MS = 300_000
_COMPACT_AT_TOKENS = 165_000

# The last column of each table is how often the row is chosen.
_PROJECTS = (
    ("/home/demo/storefront", ("cart.tsx", "checkout.tsx", "api.ts", "schema.ts"), 8),
    ("/home/demo/billing-api", ("invoices.py", "models.py", "tax.py", "test_tax.py"), 5),
    ("/home/demo/mobile-app", ("Feed.swift", "Login.swift", "Sync.swift"), 3),
    ("/home/demo/data-pipeline", ("ingest.py", "orders.sql", "fixtures.json"), 2),
    ("/home/demo/docs-site", ("index.md", "config.ts"), 1),
)
_AGENTS = (
    ("claude", "claude-opus-4-8", 6),
    ("claude", "claude-sonnet-4-6", 4),
    ("codex", "gpt-5.4", 2),
    ("gemini", "gemini-2.5-pro", 1),
)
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


def day_of_work(day: date, midnight: int) -> list[Turn]:
    rng = Random(day.toordinal())
    count = rng.choice((0, 0, 1) if day.weekday() >= 5 else (1, 2, 2, 3, 4, 5))
    starts = [midnight + int(rng.uniform(8.5, 18) * 3_600_000) for _ in range(count)]
    return [turn for at in starts for turn in _conversation(rng, at, rng.randint(2, 9))]


def current_work(day: date, now: int) -> list[Turn]:
    """A conversation whose last request is made `now`."""
    turns = _conversation(Random(-day.toordinal() * 1000), 0, 8, _AGENTS[0])
    shift = now - max(turn.at for turn in turns)
    for turn in turns:
        turn.at += shift
    return turns


def _conversation(
    rng: Random, at: int, prompts: int, using: tuple[str, str, int] | None = None
) -> list[Turn]:
    agent, model, _ = using or rng.choices(_AGENTS, [row[-1] for row in _AGENTS])[0]
    project, files, _ = rng.choices(_PROJECTS, [row[-1] for row in _PROJECTS])[0]
    thread = Thread(agent, str(UUID(int=rng.getrandbits(128), version=4)), project)
    main = _Chain(rng, thread, model, files, at)
    for _ in range(prompts):
        main.waiting.append(Entry("user", rng.randint(40, 900)))
        if agent == "claude" and rng.random() < 0.1:
            main.waiting.append(Entry("skill", 9000, "code-review"))
        if agent == "claude" and rng.random() < 0.2:
            main.delegate()
        main.work(rng.randint(1, 12))
        away = rng.random() < 0.25
        main.at += rng.randint(360_000, 2_400_000) if away else rng.randint(15_000, 200_000)
    return main.turns


class _Chain:
    """One context, and the requests that carry it."""

    def __init__(
        self, rng: Random, thread: Thread, model: str, files: tuple[str, ...], at: int
    ) -> None:
        self.rng, self.thread, self.model, self.files, self.at = rng, thread, model, files, at
        self.turns: list[Turn] = []
        self.waiting = [
            Entry("system", 11_000),
            *(Entry("tools", size, server) for server, size in _SERVERS.items()),
            Entry("instructions", 6500, "", f"{thread.project}/{_INSTRUCTIONS[thread.agent]}"),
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
        role, model = self.rng.choice((("Explore", "claude-haiku-4-5"), ("reviewer", self.model)))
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
        read = self.cached if self.at - self.cached_at < _CACHE_LIFETIME_MS else 0
        fresh = 3 if self.thread.agent == "claude" else prompt - read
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
