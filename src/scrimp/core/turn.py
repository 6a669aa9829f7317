"""One billed request, as the proxy and every log reader describe it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from scrimp.core.choices import Profile

Evidence = Literal["provider-reported", "agent-reported", "declared", "exact-local", "estimated"]
Source = Literal["proxy", "log", "import", "remainder"]
Billing = Literal["", "api", "subscription", "cloud"]
Purpose = Literal["", "compaction", "advisor", "background"]
#: Something that the proxy adds to a request, which an upstream may refuse.
Feature = Literal["markers", "lifetime", "cache_key", "clearing", "keep_warm"]
Lever = Literal["markers", "lifetime", "keep_warm"]
EntryKind = Literal[
    "system",  # the system prompt
    "tools",  # tool definitions; `name` is their MCP server, or empty when built in
    "deferred",  # the definition of the tool `name`, which is outside the context until loaded
    "loaded",  # no text: a search brought in the deferred tool `name`
    "instructions",  # an instruction file; `detail` is its path
    "skill",  # a skill's expanded text, or the list of skills when `name` is empty
    "notice",  # other text that the client adds; `name` is its kind, `detail` its MCP server
    "user",  # what the person wrote
    "result",  # what the tool `name` returned; `detail` is its subject
    "summary",  # what a compaction left
    "reset",  # no text: the messages before this point left the context
    "thinking",  # from here on, what this request's reply added
    "reply",
    "call",  # the arguments of a call to the tool `name`; `detail` is its subject
]

#: The kinds that a reply adds, which end a turn's entries.
REPLY_KINDS = frozenset(("thinking", "reply", "call"))

#: Starts the name that the proxy makes up for a conversation whose client sends none.
UNNAMED = "~"

#: Starts the subject of a subagent's result that gives the subagent's id, and not its type.
BY_ID = "#"

#: A token count from outside. The limit is a hundred times the largest context window.
Count = Annotated[int, Meta(ge=0, le=100_000_000)]


class Usage(Struct, frozen=True, array_like=True, gc=False):
    """Tokens by the rate they are billed at. The first four never overlap."""

    input: int = 0
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0
    cache_write_long: int = 0  # the part of `cache_write` with the long lifetime
    reasoning: int = 0  # the part of `output` spent thinking
    web_searches: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_write + self.cache_read

    @property
    def total(self) -> int:
        return self.input + self.cache_write + self.cache_read + self.output


class Thread(Struct, frozen=True, array_like=True, gc=False):
    """One chain of requests that share a context: a conversation, or one of its subagents."""

    agent: str
    session: str
    project: str = ""  # the folder that the agent was started in
    subagent: str = ""  # empty on the main thread
    role: str = ""  # the subagent's type; on the main thread, "headless" when no person is there


class Payer(Struct, frozen=True, array_like=True, gc=False):
    """Who pays for a request. Empty fields are unknown."""

    billing: Billing = ""
    account: str = ""  # a hash, never a credential


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """Something that entered the context: its size and name, never its text."""

    kind: EntryKind
    size: int = 0  # bytes of text as JSON
    name: str = ""
    detail: str = ""


class Saving(Struct, omit_defaults=True, gc=False):
    """What a request would have been billed without the proxy's changes. It is a counterfactual."""

    profile: Profile
    lever: Lever  # what changed how it was cached
    baseline: Usage
    removed: int = 0  # tokens that were not in the prompt, through cuts and clearing
    cleared: int = 0  # the part of those that the provider cleared
    uncut: Usage | None = None  # with those tokens, but cached as it now is
    #: The subject of each result that it was the first to cut, and its bytes before and after.
    cuts: list[tuple[str, int, int]] = []

    @property
    def is_refresh(self) -> bool:
        """Whether the request was the proxy's own, to keep a cache warm."""
        return self.lever == "keep_warm" and not self.baseline.total


class Cleared(Struct, frozen=True, gc=False):
    """What the provider reports having cleared from a prompt."""

    calls: int = 0
    tokens: int = 0


class Exchange(Struct, omit_defaults=True, gc=False):
    """What only the proxy can see of a request."""

    api: str = ""
    status: int = 0  # 499 when the client left before the reply began
    duration_ms: int = 0
    first_token_ms: int | None = None
    stop_reason: str = ""
    error: str = ""
    titling: bool = False  # the client asked for a title for its conversation
    quota_percent: float | None = None  # of the fullest window
    quota_resets_at: int | None = None
    saving: Saving | None = None
    trial: str = ""  # the id of an experiment, a space, and the conversation that it counts with


class Turn(Struct, array_like=True, gc=False):
    """One source's account of one request.

    Accounts with the same `key` are the same request, whatever file or source they come from.
    `anonymous` says that the key is not the provider's id for the reply, so that the ledger must
    match the proxy's account to the log's by their counts and times.
    """

    key: str
    at: int  # milliseconds since the epoch
    thread: Thread
    model: str
    usage: Usage
    tier: str = ""  # what changes the rates, joined by "+": "fast", "priority", "flex", "us"
    entries: list[Entry] = []  # what is new since the thread's last request, then the reply
    payer: Payer = Payer()
    anonymous: bool = False
    copied: bool = False  # known to be a copy of a request that another conversation made
    purpose: Purpose = ""
    source: Source = "log"
    evidence: Evidence = "agent-reported"
    requests: int = 1  # 0 when nothing was billed
    exchange: Exchange | None = None


class Total(Struct, array_like=True, gc=False):
    """An agent's running total for a conversation, including calls that it did not log."""

    thread: Thread
    started: int  # when counting began; a fork inherits this, with its parent's total
    at: int
    usage: dict[str, Usage]  # by model
    forked: bool = False
    until: int | None = None  # when the conversation next moved on


class Quota(Struct, frozen=True, array_like=True, gc=False):
    """How full one of a subscription's windows was."""

    agent: str
    payer: Payer
    window_minutes: int
    at: int
    used_percent: float
    resets_at: int | None


class Refusal(Struct, frozen=True, array_like=True, gc=False):
    """An upstream refused a request with this feature, and took it without."""

    upstream: str  # a hash of its URL
    feature: Feature
    at: int


class Findings(Struct, gc=False):
    """What a source learned, written to the ledger as one transaction."""

    turns: list[Turn] = []
    threads: list[Thread] = []  # whose roles were learned outside their own requests
    totals: list[Total] = []
    quotas: list[Quota] = []
    labels: list[tuple[Thread, str]] = []  # already redacted
    refusals: list[Refusal] = []

    def extend(self, other: Findings) -> None:
        self.turns += other.turns
        self.threads += other.threads
        self.totals += other.totals
        self.quotas += other.quotas
        self.labels += other.labels
        self.refusals += other.refusals
