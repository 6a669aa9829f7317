"""What the analysis of a conversation finds. Money is picodollars."""

from functools import lru_cache
from typing import Literal

from msgspec import Struct, field

from scrimp.core.subjects import mcp_server
from scrimp.core.tools import tool_family
from scrimp.core.turn import EntryKind

Layer = Literal[
    "system",
    "tool_definitions",
    "instructions",
    "skills",
    "mcp",
    "subagents",
    "files",
    "shell",
    "web",
    "other_tools",
    "user",
    "notices",
    "thinking",
    "replies",
    "compaction",
    "background",
    "cache_rebuilds",
    "unattributed",
]
Cause = Literal["idle", "model_switch", "prompt_changed", "compaction", "not_cached", "unknown"]

DEFAULT_TYPE = "general-purpose"

TITLES: dict[str, str] = {
    "system": "System prompt",
    "tool_definitions": "Tool definitions",
    "instructions": "Instruction files",
    "skills": "Skills",
    "mcp": "MCP results",
    "subagents": "Subagents",
    "files": "Files",
    "shell": "Shell",
    "web": "Web",
    "other_tools": "Other tools",
    "user": "Your messages",
    "notices": "Agent's notices",
    "thinking": "Thinking",
    "replies": "Replies",
    "compaction": "Compaction",
    "background": "Background calls",
    "cache_rebuilds": "Cache rebuilds",
    "unattributed": "Unattributed",
}
CAUSES: dict[str, str] = {
    "idle": "idle past the lifetime",
    "model_switch": "model switch",
    "prompt_changed": "tools or system changed",
    "compaction": "compaction",
    "not_cached": "caching not requested",
    "unknown": "unknown",
}

#: A layer, a name within it (a server, file, command family, type or cause), and a detail.
Place = tuple[Layer, str, str]

_OF_KIND: dict[str, Layer] = {
    "system": "system",
    "instructions": "instructions",
    "skill": "skills",
    "notice": "notices",
    "user": "user",
    "summary": "compaction",
    "thinking": "thinking",
    "reply": "replies",
}
_OF_FAMILY: dict[str, Layer] = {
    "files": "files",
    "shell": "shell",
    "web": "web",
    "subagents": "subagents",
    "skills": "skills",
}
_OF_SERVER = {"mcp_instructions": "instructions", "deferred_tools_delta": "names"}
_UNNAMED = {"tools": "built-in", "skill": "list of skills", "summary": "summaries"}


class Part(Struct, array_like=True, eq=False, gc=False):
    layer: Layer
    name: str = ""
    detail: str = ""
    role: str = ""  # the type of the subagent whose own work this was; empty on the main thread
    calls: int = 0
    added: float = 0  # tokens, counted once each
    carried: float = 0  # tokens, counted on every later request that held them
    cost: float = 0
    unpriced: bool = False  # the cost leaves out a request


class Call(Struct, array_like=True, gc=False):
    """One tool result, and what it cost from when it entered the context until it left."""

    at: int
    tool: str
    subject: str
    tokens: float
    cost: float
    role: str = ""


class Rebuild(Struct, array_like=True, gc=False):
    """A request that paid again for tokens that the one before it had in the cache."""

    at: int
    cause: Cause
    model: str
    tokens: int
    cost: float  # beyond reading them from the cache
    pause_ms: int
    lifetime_ms: int
    role: str = ""
    unpriced: bool = False


class Run(Struct, array_like=True, gc=False):
    """One subagent's own work."""

    subagent: str
    role: str
    at: int
    requests: int
    calls: int
    tokens: int
    cost: int
    unpriced: bool = False


class Point(Struct, gc=False):
    """The main thread's context at one request."""

    at: int
    cost: int | None
    tokens: dict[Layer, int]
    rebuild: Cause | None = None


class Levers(Struct, array_like=True, gc=False):
    """What three changes would have saved, net of their own cost. See `levers.py`."""

    long_cache: int = 0  # a one-hour lifetime on the main thread
    expiries: int = 0  # that it would have avoided
    has_long_cache: bool = False  # by the end of the conversation
    caching: int = 0
    uncached: int = 0  # requests
    compaction: int = 0
    carried_tokens: int = 0  # the context when compacting would have paid most
    carried_requests: int = 0  # that went on to carry it


class Analysis(Struct, array_like=True, gc=False):
    """The parts' costs add up to `cost`, which leaves out the `unpriced` requests."""

    parts: list[Part] = []
    calls: list[Call] = []  # the costliest
    rebuilds: list[Rebuild] = []
    runs: list[Run] = []
    requests: int = 0
    unpriced: int = 0
    cost: int = 0
    timeline: list[Point] = []  # only on request
    levers: Levers = field(default_factory=Levers)
    cache_saved: int = 0  # against paying the plain input rate for every prompt


@lru_cache(maxsize=1 << 16)
def place_of(kind: EntryKind, name: str, detail: str) -> Place:
    """A call's arguments belong with its result."""
    if kind == "loaded":
        return "tool_definitions", mcp_server(name) or _UNNAMED["tools"], "loaded by search"
    if kind == "notice" and detail and name in _OF_SERVER:
        return "tool_definitions", detail, _OF_SERVER[name]
    if kind == "tools":
        return "tool_definitions", name or _UNNAMED[kind], "always sent"
    if layer := _OF_KIND.get(kind):
        return layer, name or detail or _UNNAMED.get(kind, ""), ""
    family = tool_family(name)
    if family == "mcp":
        server, _, tool = name.removeprefix("mcp__").partition("__")
        return "mcp", server, tool
    if family == "subagents":
        return "subagents", detail or DEFAULT_TYPE, ""
    if family in ("files", "shell", "skills"):
        return _OF_FAMILY[family], detail or name, name if family == "files" and detail else ""
    return _OF_FAMILY.get(family, "other_tools"), name, ""
