"""Google's `usageMetadata`, which bridges also put inside replies of other shapes."""

from msgspec import Struct

from scrimp.core.turn import Count, Usage


class UsageMetadata(Struct, rename="camel", gc=False):
    prompt_token_count: Count | None = None
    cached_content_token_count: Count | None = None  # inside the prompt count
    tool_use_prompt_token_count: Count | None = None  # outside it
    candidates_token_count: Count | None = None
    thoughts_token_count: Count | None = None  # outside the candidates count
    service_tier: str | None = None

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
        tier = (self.service_tier or "").lower().removeprefix("service_tier_")
        return "" if tier in ("standard", "unspecified") else tier
