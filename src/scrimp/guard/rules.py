"""The rules: limits and a situation in, verdicts out. Hooks import this on every tool call."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from scrimp.core.formats import money, printable, short_count, window_name

if TYPE_CHECKING:
    from scrimp.config.guard import Limits, Rule

#: Tools that wait for something, and so are rightly called again and again.
POLLING = frozenset({"BashOutput", "TaskOutput", "wait", "wait_agent", "write_stdin"})

_SPENDERS: dict[Rule, str] = {
    "conversation": "This conversation has cost",
    "day": "Today has cost",
    "month": "This month has cost",
    "project": "This month, this project has cost",
}


class Spent(NamedTuple):
    cost: int = 0  # picodollars
    unpriced: int = 0  # requests that the cost leaves out


class Situation(NamedTuple):
    """What is known of something about to be sent. What was not looked at is left empty."""

    session: str = ""
    project: str = ""
    prompt: bool = False  # a person has just written something
    purpose: str = ""
    spent: Mapping[Rule, Spent] = {}
    quotas: Sequence[tuple[int, float]] = ()  # each window's minutes, and how full it is
    tokens: int = 0
    secrets: Sequence[str] = ()  # the kinds found in new content, and never the secrets
    tool: str = ""
    repeats: int = 0  # how many times running it was called with the same arguments
    named: bool = True  # the client gave the session's name, so it will be the same on resuming


class Verdict(NamedTuple):
    rule: Rule
    block: bool
    message: str
    id: str  # the same for as long as the same limit is passed in the same place

    @property
    def stops(self) -> bool:
        """Whether the agent should stop altogether, since no other call would do better."""
        return self.block and self.rule not in ("secret", "loop")


def budgets(limits: Limits) -> dict[Rule, float]:
    """In dollars, those that are set."""
    return {r: usd for r in _SPENDERS if (usd := getattr(limits, f"{r}_usd")) is not None}


def needs_ledger(limits: Limits) -> bool:
    return bool(budgets(limits) or limits.quota_pct)


def digest(*values: object) -> str:
    return f"{zlib.crc32(ascii(values).encode()):08x}"


def verdicts(limits: Limits, situation: Situation) -> Iterator[Verdict]:
    """Compaction is the way out of several limits, so it is never blocked."""
    places = {"day": "", "month": "", "quota": "", "project": situation.project}
    here = situation.session if situation.named else situation.project
    for rule, message in _breaches(limits, situation):
        block = rule in limits.block and situation.purpose != "compaction"
        detail = {"secret": situation.secrets, "loop": situation.tool}.get(rule)
        id = digest(rule, places.get(rule, here), detail)
        yield Verdict(rule, block, message, id)


def _breaches(limits: Limits, s: Situation) -> Iterator[tuple[Rule, str]]:
    if limits.secret and s.secrets:
        yield "secret", f"New content holds a secret ({', '.join(s.secrets[:5])})."
    for rule, usd in budgets(limits).items():
        spent, most = s.spent.get(rule), round(usd * 10**12)
        if spent and spent.cost >= most:
            cost = money(spent.cost, spent.unpriced > 0)
            yield rule, f"{_SPENDERS[rule]} {cost}, and its budget is {money(most)}."
    minutes, used = max(s.quotas, key=lambda quota: quota[1], default=(0, 0))
    if (pct := limits.quota_pct) and used >= pct:
        yield (
            "quota",
            f"The {window_name(minutes)} quota is {used:.0f}% used; the limit is {pct:g}%.",
        )
    if limits.size_tokens and s.tokens > limits.size_tokens:
        size, allowed = short_count(s.tokens), short_count(limits.size_tokens)
        yield "size", f"The request is about {size} tokens, and the limit is {allowed}."
    if 0 < limits.loop_calls <= s.repeats and s.tool not in POLLING:
        yield "loop", f"The same {printable(s.tool[:60])} call came {s.repeats} times running."
