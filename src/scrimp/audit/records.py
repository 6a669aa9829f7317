"""The bill of materials and the findings. schemas/ is generated from these types."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from scrimp.config.adapters import Kind, Loading

Rule = Literal["duplicate", "stale", "dead", "secret", "hidden", "unused"]
Severity = Literal["note", "warning", "error"]

_Tokens = Annotated[int | None, Meta(description="Null if unknown.")]


class Item(Struct, kw_only=True):
    """One thing that an agent loads, or would."""

    kind: Kind | Literal["import"]
    name: str
    path: Annotated[str, Meta(description="From the root, or from `~/`. Empty if unknown.")]
    origin: Literal["repository", "user", "outside", "ledger"]
    sha256: Annotated[str | None, Meta(description="Of the file. Null if it was not read.")] = None
    bytes: int | None = None
    tokens: _Tokens = None
    always_tokens: Annotated[int | None, Meta(description="Those in every request.")] = None
    evidence: Literal["estimated", "unknown"] = "unknown"
    loading: Loading | Literal["never"]
    reason: str
    imported_by: str | None = None
    globs: list[str] = []
    cut_bytes: Annotated[int, Meta(description="What a cap keeps from the agent.")] = 0
    cut_from_line: int | None = None


class AgentBill(Struct, kw_only=True):
    """What one agent loads, and where the rules for that were learnt."""

    id: str
    title: str
    source: str
    date: str
    always_tokens: Annotated[int, Meta(description="In every request, less any unknown.")]
    requests: Annotated[int | None, Meta(description="Here, in the last 30 days.")] = None
    monthly_usd: Annotated[float | None, Meta(description="What `always_tokens` cost.")] = None
    items: list[Item]


class Change(Struct, kw_only=True):
    """How an item differs from what it was at the commit compared with."""

    agent: str
    change: Literal["added", "removed", "changed"]
    kind: Kind | Literal["import"]
    name: str
    path: str
    tokens: _Tokens
    always_tokens: _Tokens


class Bill(Struct, kw_only=True):
    """A context bill of materials, as `scrimp cbom --json` prints it."""

    version: Literal[1] = 1
    working_folder: Annotated[str, Meta(description="Where agents start, from the root.")]
    agents: list[AgentBill]
    changes: Annotated[list[Change] | None, Meta(description="With --diff.")] = None


class Finding(Struct):
    rule: Rule
    severity: Severity
    path: str
    line: int
    message: str
    agents: list[str] = []
    tokens: Annotated[int, Meta(description="That it wastes, or keeps from the agent.")] = 0
    monthly_usd: Annotated[float | None, Meta(description="What a fix saves, if known.")] = None
    suppressed: bool = False


class Audit(Struct, kw_only=True):
    """As `scrimp audit --json` prints it."""

    version: Literal[1] = 1
    always_tokens: Annotated[dict[str, int], Meta(description="In every request, by agent.")]
    findings: Annotated[list[Finding], Meta(description="The costliest first.")]
