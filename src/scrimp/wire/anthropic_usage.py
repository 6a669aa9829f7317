"""What an Anthropic message cost, whether it came over the wire or from Claude Code's log."""

import re

from msgspec import Struct
from msgspec.structs import replace

from scrimp.core.turn import Count, Purpose, Turn, Usage
from scrimp.wire.anthropic_content import Block, Content, Trigger

_BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")
_USUAL = frozenset((None, "", "standard", "global", "not_available"))
_OWN_REQUEST: dict[str, Purpose] = {"advisor_message": "advisor", "compaction": "compaction"}

#: Some relays give every reply the same short id. Only one of this form names a single reply.
issued_by_provider = re.compile(r"msg_[\w-]{16}", re.A).match


class _Lifetimes(Struct, gc=False):
    ephemeral_5m_input_tokens: Count | None = None
    ephemeral_1h_input_tokens: Count | None = None


class _OutputDetails(Struct, gc=False):
    thinking_tokens: Count | None = None


class _ServerTools(Struct, gc=False):
    web_search_requests: Count | None = None


class ApiUsage(Struct, omit_defaults=True, gc=False):
    input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation: _Lifetimes | None = None
    output_tokens: Count | None = None
    output_tokens_details: _OutputDetails | None = None
    server_tool_use: _ServerTools | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: list[ApiUsage] | None = None
    type: str = ""  # these two are set on iterations only
    model: str | None = None

    def counts(self) -> Usage:
        lifetimes, details, tools = (
            self.cache_creation,
            self.output_tokens_details,
            self.server_tool_use,
        )
        long = (lifetimes and lifetimes.ephemeral_1h_input_tokens) or 0
        if (write := self.cache_creation_input_tokens) is None:
            write = long + ((lifetimes and lifetimes.ephemeral_5m_input_tokens) or 0)
        return Usage(
            self.input_tokens or 0,
            write,
            self.cache_read_input_tokens or 0,
            self.output_tokens or 0,
            long if long < write else write,
            (details and details.thinking_tokens) or 0,
            (tools and tools.web_search_requests) or 0,
        )

    def tier(self) -> str:
        given = (self.speed, self.service_tier, self.inference_geo)
        if _USUAL.issuperset(given):
            return ""
        return "+".join(tier for tier in given if tier and tier not in _USUAL)


class Message(Struct, gc=False):
    model: str | None = None
    id: str | None = None
    content: Content = None
    stop_reason: str | None = None
    stop_details: Trigger | None = None
    usage: ApiUsage | None = None


def is_free_refusal(message: Message) -> bool:
    """A refusal reports its usage whether or not it is billed."""
    return (
        message.stop_reason == "refusal"
        and not (message.usage and message.usage.output_tokens)
        and not (message.stop_details and message.stop_details.category in _BILLED_REFUSALS)
    )


def refusal_categories(content: Content) -> list[str]:
    """Why each model handed over to its fallback."""
    blocks = content if isinstance(content, list) else []
    triggers = [b.trigger for b in blocks if isinstance(b, Block) and b.type == "fallback"]
    return [(isinstance(t, Trigger) and t.category) or "" for t in triggers]


def billed_turns(turn: Turn, usage: ApiUsage, refusals: list[str]) -> list[Turn]:
    """Give `turn` its usage, and add the requests that the top-level counts leave out.

    Those are advisors, compactions, and attempts that were declined before a fallback answered.
    """
    turn.usage, turn.tier = usage.counts(), usage.tier()
    if not (iterations := usage.iterations):
        return [turn]
    asked = turn.model
    answered = next((step.model for step in iterations if step.type == "fallback_message"), None)
    turns, categories = [replace(turn, model=answered or asked)], iter(refusals)
    for position, step in enumerate(iterations):
        if step.type not in _OWN_REQUEST:
            if not answered or step.model in (None, answered):
                continue
            if next(categories, "") not in _BILLED_REFUSALS and not step.output_tokens:
                continue
        model = step.model or asked
        turns.append(
            replace(
                turn,
                key=f"{turn.key}#{position}",
                model=model,
                usage=step.counts(),
                # Fast mode applies to the model that was asked, and not to its advisor.
                tier=turn.tier if model == asked else turn.tier.removeprefix("fast").lstrip("+"),
                entries=[],
                requests=1,  # A reply that only compacts bills nothing at the top level.
                purpose=_OWN_REQUEST.get(step.type, "background"),
                exchange=None,
            )
        )
    return turns
