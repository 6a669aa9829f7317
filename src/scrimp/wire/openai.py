"""What OpenAI's two APIs share: usage, service tiers, limits and errors."""

import re
from collections.abc import Sequence

import msgspec
from msgspec import Raw, Struct

from scrimp.core.turn import Count, Entry, Payer, Quota, Usage
from scrimp.wire.api import Asked, Headers
from scrimp.wire.responses_items import by_server, item_of

CODEX_WINDOWS = ("primary", "secondary")

_TIERS = {"default": "", "auto": "", "standard": "", "fast": "priority"}
_UNIT_MS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000}
_SPAN = re.compile(r"([\d.]+)(ms|s|m|h)")


class _Writes(Struct, gc=False):
    ttl_12h_tokens: Count | None = None


class Details(Struct, gc=False):
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cache_write_tokens_details: _Writes | None = None
    reasoning_tokens: Count | None = None
    audio_tokens: Count | None = None


class ApiUsage(Struct, gc=False):
    """Cache reads and writes are inside the input, and reasoning is inside the output."""

    input_tokens: Count | None = None
    input_tokens_details: Details | None = None
    output_tokens: Count | None = None
    output_tokens_details: Details | None = None
    total_tokens: Count | None = None

    def counts(self, web_searches: int = 0) -> Usage:
        prompt, cache = self.input_tokens or 0, self.input_tokens_details or Details()
        read, write = cache.cached_tokens or 0, cache.cache_write_tokens or 0
        long = (cache.cache_write_tokens_details or _Writes()).ttl_12h_tokens or 0
        output = self.output_tokens or 0
        reasoning = (self.output_tokens_details or Details()).reasoning_tokens or 0
        if self.total_tokens == prompt + output + reasoning:  # Some hosts count it apart.
            output += reasoning
        fresh = max(0, prompt - read - write)
        return Usage(
            fresh, write, read, output, min(long, write), min(reasoning, output), web_searches
        )


class Problem(Struct, gc=False):
    type: str | None = None
    code: str | int | None = None
    message: str | None = None

    def __str__(self) -> str:
        return f"{self.code or self.type or 'error'}: {self.message or ''}"


def tier_of(service_tier: str | None) -> str:
    return _TIERS.get(service_tier or "", service_tier or "")


def split_system(items: Sequence[Raw]) -> tuple[Raw, Sequence[Raw]]:
    """The system prompt, if it is the first message, and the other messages."""
    first = item_of(items[0]) if items else None
    if first and first.role in ("system", "developer") and first.content is not None:
        return items[0], items[1:]
    return Raw(), items


class OpenAi:
    def opening(self, asked: Asked) -> bytes:
        first = next((item for item in map(item_of, asked.items) if item.role == "user"), None)
        return b"".join(bytes(part.text) for part in first.parts()) if first else b""

    def preamble(self, asked: Asked) -> list[Entry]:
        system = [Entry("system", len(asked.system))] if asked.system else []
        return system + [Entry("tools", n, name) for name, n in by_server(asked.tools).items()]

    def quotas(self, headers: Headers, agent: str, payer: Payer, at: int) -> list[Quota]:
        quotas = []
        for window in CODEX_WINDOWS:
            used, minutes, reset = (
                headers.get(f"x-codex-{window}-{name}")
                for name in ("used-percent", "window-minutes", "reset-at")
            )
            if used and minutes and 0 < int(minutes) < 2**31:
                resets_at = int(reset) * 1000 if reset else None
                quotas.append(Quota(agent, payer, int(minutes), at, float(used), resets_at))
        limit, left, reset = (
            headers.get(f"x-ratelimit-{name}-tokens") for name in ("limit", "remaining", "reset")
        )
        if limit and left and float(limit) > 0:
            wait = sum(float(n) * _UNIT_MS[unit] for n, unit in _SPAN.findall(reset or ""))
            percent = 100 - 100 * float(left) / float(limit)
            quotas.append(Quota(agent, payer, 1, at, percent, at + round(wait) if reset else None))
        return quotas

    def error(self, status: int, message: str) -> bytes:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        error = {"message": message, "type": kind, "param": None, "code": None}
        return msgspec.json.encode({"error": error})
