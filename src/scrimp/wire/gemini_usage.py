"""Google's `usageMetadata`, which bridges also put inside replies of other shapes."""

import re

from msgspec import Struct

from scrimp.core.turn import Count, Usage

_PREFIX = re.compile(r"^(service_tier|traffic_type|on_demand)_")
_USUAL = ("", "standard", "unspecified", "on_demand", "provisioned_throughput")


class _Modality(Struct, gc=False):
    modality: str | None = None


class UsageMetadata(Struct, rename="camel", gc=False):
    prompt_token_count: Count | None = None
    cached_content_token_count: Count | None = None  # inside the prompt count
    tool_use_prompt_token_count: Count | None = None  # outside it
    candidates_token_count: Count | None = None
    thoughts_token_count: Count | None = None  # outside the candidates count
    prompt_tokens_details: list[_Modality] | None = None
    candidates_tokens_details: list[_Modality] | None = None
    service_tier: str | None = None
    traffic_type: str | None = None  # the tier, on Vertex AI

    def counts(self) -> Usage:
        cached, thoughts = self.cached_content_token_count or 0, self.thoughts_token_count or 0
        fresh = max(0, (self.prompt_token_count or 0) - cached)
        return Usage(
            input=fresh + (self.tool_use_prompt_token_count or 0),
            cache_read=cached,
            output=(self.candidates_token_count or 0) + thoughts,
            reasoning=thoughts,
        )

    def tier(self) -> str:
        """Images made and audio can cost many times what text would, so each is a tier."""
        tier = _PREFIX.sub("", (self.service_tier or self.traffic_type or "").lower())
        made = [part.modality for part in self.candidates_tokens_details or ()]
        sent = [part.modality for part in self.prompt_tokens_details or ()]
        media = ["image"] * ("IMAGE" in made) + ["audio"] * ("AUDIO" in sent + made)
        return "+".join([tier] * (tier not in _USUAL) + media)
