"""Each rule looks at one agent's recent conversations, and yields the changes that it finds.

To add one, write a function and list it in `RULES`. It must take its saving from a part of the bill
that no other rule does: a layer's cost, or one of the levers in `layers/levers.py`.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from shlex import quote

from msgspec import Struct, field

from scrimp.core.formats import plural, share, short_count
from scrimp.core.subjects import plain_name
from scrimp.ledger.audits import Audited
from scrimp.ledger.replays import Outcome
from scrimp.reports.layers.analysis import Conversation
from scrimp.reports.layers.records import Layer, Part
from scrimp.reports.names import session_name

#: An instruction file is large from the first size, and is priced as cut down to the second.
LARGE_TOKENS, TRIMMED_TOKENS = 5000, 2500

RUN, LONG_CACHE = "scrimp run", "export CLAUDE_CODE_PROMPT_CACHE_TTL=1h"

_LAUNCHED = ("claude", "aider", "opencode")
_START_CACHING = {"aider": "aider --cache-prompts"}
#: Servers that a plugin, an account or the client itself provides.
_NOT_CONFIGURED = re.compile(r"plugin_|claude_ai_|claude-in-chrome$|ide$|codex_apps").match


class Advice(Struct):
    """Its text may hold names from logs, which a terminal or page must still escape."""

    rule: str
    agent: str
    title: str
    saving: int  # picodollars
    reason: str
    command: str  # for a POSIX shell, or for the agent's own prompt if it starts with a slash


class Recent(Struct):
    """One agent's conversations, the latest last."""

    agent: str
    chosen: list[Conversation]  # those that the advice is about
    everything: list[Conversation]  # with those that a filter left out
    #: What `scrimp replay` found, if that is still worth acting on.
    replayed: Outcome = field(default_factory=Outcome)
    audited: list[Audited] = []  # what `scrimp audit` last found in the chosen projects

    def still_loaded(self, layer: Layer) -> dict[str, list[tuple[Conversation, Part]]]:
        """By name. What was gone by its last project's next conversation is already dealt with."""
        parts: dict[str, list[tuple[Conversation, Part]]] = {}
        latest = {}
        for conversation in self.chosen:
            for part in conversation.analysis.parts:
                if part.layer in (layer, "system"):
                    latest[conversation.project] = conversation
                if part.layer == layer:
                    parts.setdefault(part.name, []).append((conversation, part))
        return {n: seen for n, seen in parts.items() if latest[seen[-1][0].project] is seen[-1][0]}


def unused_servers(recent: Recent) -> Iterator[Advice]:
    parts = (part for conversation in recent.everything for part in conversation.analysis.parts)
    called = {plain_name(part.name) for part in parts if part.layer == "mcp"}
    for server, seen in recent.still_loaded("tool_definitions").items():
        if server != "built-in" and plain_name(server) not in called:
            count = plural(len({conversation.session for conversation, _ in seen}), "conversation")
            yield Advice(
                "unused_mcp_server",
                recent.agent,
                f"Remove MCP server {server}",
                int(sum(part.cost for _, part in seen)),
                f"in {count}, never called",
                _removal(recent.agent, server, {conversation.project for conversation, _ in seen}),
            )


def _removal(agent: str, server: str, projects: set[str]) -> str:
    if agent not in ("claude", "codex", "gemini", "qwen") or _NOT_CONFIGURED(server):
        return "/mcp"
    scope = " --scope user" * (agent in ("gemini", "qwen") and len(projects) > 1)
    command = f"{agent} mcp remove{scope}{' --' * server.startswith('-')} {quote(server)}"
    # A server that only one project loaded is probably configured there.
    if agent != "codex" and len(projects) == 1 and os.path.isabs(project := min(projects)):
        return f"cd {quote(project)} && {command}"
    return command


def large_instructions(recent: Recent) -> Iterator[Advice]:
    for path, seen in recent.still_loaded("instructions").items():
        sizes = [(part.added / part.calls, part) for _, part in seen if part.calls]
        if sizes and sizes[-1][0] >= LARGE_TOKENS and os.path.isabs(path):
            over = [(size, part) for size, part in sizes if size > TRIMMED_TOKENS]
            loads = plural(sum(part.calls for _, part in sizes), "time")
            yield Advice(
                "large_instructions",
                recent.agent,
                f"Trim {os.path.basename(path)} to {short_count(TRIMMED_TOKENS)} tokens",
                int(sum(part.cost * (1 - TRIMMED_TOKENS / size) for size, part in over)),
                f"it has {short_count(round(sizes[-1][0]))}, and was loaded {loads}",
                f"${{EDITOR:-vi}} {quote(path)}",
            )


def audit_findings(recent: Recent) -> Iterator[Advice]:
    """A file that has changed since the audit may have been put right."""
    for audited in recent.audited:
        costs = []
        for each in audited.waste:
            with suppress(OSError):
                unchanged = (
                    os.stat(os.path.join(audited.root, each.path)).st_mtime_ns == each.modified
                )
                costs += [each.cost] if unchanged and each.agent == recent.agent else []
        yield Advice(
            "audit_findings",
            recent.agent,
            f"Tidy the instructions of {os.path.basename(audited.root)}",
            sum(costs),
            f"{plural(len(costs), 'finding')} of repeated text or unused skills",
            f"scrimp audit {quote(audited.root)}",
        )


def safe_profile(recent: Recent) -> Iterator[Advice]:
    """It saves the same dollars as the next two rules, which give way to it."""
    if found := recent.replayed.safe:
        yield Advice(
            "safe_profile",
            recent.agent,
            "Start it through scrimp",
            found,
            f"{share(found, recent.replayed.observe)} less in your last `scrimp replay`",
            f"{RUN} {quote(recent.agent)}" if recent.agent in _LAUNCHED else "scrimp serve",
        )


def cache_expiry(recent: Recent) -> Iterator[Advice]:
    """The variable reaches every conversation, so those with no pause count against it."""
    levers = [conversation.analysis.levers for conversation in recent.chosen]
    writing = [each for each in levers if each.long_cache or each.has_long_cache]
    short = writing and not writing[-1].has_long_cache
    if recent.agent == "claude" and short and not recent.replayed.safe:
        pauses = plural(sum(each.expiries for each in levers), "pause")
        yield Advice(
            "cache_expiry",
            recent.agent,
            "Keep the cache for an hour",
            sum(each.long_cache for each in levers),
            f"it expired in {pauses}; net of dearer writes",
            LONG_CACHE,
        )


def no_caching(recent: Recent) -> Iterator[Advice]:
    levers = [conversation.analysis.levers for conversation in recent.chosen]
    if (requests := sum(each.uncached for each in levers)) and not recent.replayed.safe:
        yield Advice(
            "not_cached",
            recent.agent,
            "Turn on prompt caching",
            sum(each.caching for each in levers),
            f"{plural(requests, 'request')} by {recent.agent or 'a client'} used no cache",
            _START_CACHING.get(recent.agent, "scrimp cache"),
        )


def long_conversations(recent: Recent) -> Iterator[Advice]:
    if long := [c for c in recent.chosen if c.analysis.levers.compaction]:
        worst = max(long, key=lambda conversation: conversation.analysis.levers.compaction)
        levers = worst.analysis.levers
        yield Advice(
            "long_conversation",
            recent.agent,
            "Start afresh sooner" + f" ({len(long):,} conversations)" * (len(long) > 1),
            sum(conversation.analysis.levers.compaction for conversation in long),
            f"{session_name(worst.session)} took {short_count(levers.carried_tokens)} tokens"
            f" through {levers.carried_requests:,} more requests",
            "scrimp handoff",
        )


RULES: tuple[Callable[[Recent], Iterator[Advice]], ...] = (
    unused_servers,
    large_instructions,
    audit_findings,
    safe_profile,
    cache_expiry,
    no_caching,
    long_conversations,
)
