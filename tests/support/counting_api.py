"""Loopback providers that count tokens with a tokenizer of their own, and cache by prefix.

The Anthropic one also keeps an account of what it charged for every block of every request.
"""

import json
import re
import time
from dataclasses import dataclass
from functools import cache

from .anthropic_api import AnthropicApi, blocks_of
from .gemini_api import GeminiApi
from .openai_api import OpenAiApi

_TOKEN = re.compile(r" ?[A-Za-z]{1,6}|\d{1,3}| ?[^\w\s]{1,2}|\s{1,8}|.")
_BLOCK_TOKENS = 3
#: Dollars per million tokens of claude-opus-5-6.
RATES = {"input": 4, "5m": 5, "1h": 8, "read": 0.2, "output": 20}
LIFETIMES = {"5m": 300, "1h": 3600}


@cache
def tokens(text):
    return len(_TOKEN.findall(text))


def words(value):
    """What a model would read of some JSON."""
    if isinstance(value, dict):
        return "\n".join(f"{name}: {words(inner)}" for name, inner in value.items())
    return "\n".join(map(words, value)) if isinstance(value, list) else str(value)


@dataclass
class Charge:
    subagent: str
    about: str  # the tool that it defines, calls or answers, and the call's arguments
    text: str
    dollars_per_token: float

    @property
    def dollars(self):
        return self.dollars_for(self.text) + _BLOCK_TOKENS * self.dollars_per_token

    def dollars_for(self, text):
        return tokens(text) * self.dollars_per_token


def _pieces(block, tools, calls):
    """What the block is about, and its text. A reference brings in its tool's definition."""
    if block["type"] == "tool_use":
        calls[block["id"]] = about = f"{block['name']} {json.dumps(block['input'])}"
        yield about, about
    elif block["type"] == "tool_result":
        for part in blocks_of(block):
            if part["type"] == "tool_reference":
                yield part["tool_name"], json.dumps(tools[part["tool_name"]])
            else:
                yield calls[block["tool_use_id"]], part["text"]
    elif not block["text"].startswith("x-anthropic-billing-header"):
        yield "", block["text"]


def _prompt(body):
    """The pieces in order, and the lifetime of each marker by how many pieces it covers."""
    tools = {tool["name"]: tool for tool in body.get("tools", ())}
    pieces = [(name, json.dumps(t)) for name, t in tools.items() if not t.get("defer_loading")]
    markers, calls = {}, {}
    for message in [{"content": body.get("system", [])}, *body["messages"]]:
        for block in blocks_of(message):
            pieces += _pieces(block, tools, calls)
            if marker := block.get("cache_control"):
                markers[len(pieces)] = marker.get("ttl", "5m")
    return pieces, markers


class CountingApi(AnthropicApi):
    def __init__(self, clock=time.time):
        super().__init__()
        self.clock, self.cache, self.charges = clock, {}, []

    def usage(self, body, content):
        pieces, markers = _prompt(body)
        keys = [hash((body["model"], *pieces[:end])) for end in range(len(pieces) + 1)]
        now, reach = self.clock(), max(markers, default=0)
        read = max(end for end in range(reach + 1) if not end or self.cache.get(keys[end], 0) > now)
        self.cache |= {keys[end]: now + LIFETIMES[ttl] for end, ttl in markers.items()}

        def rate(position):
            later = [ttl for end, ttl in markers.items() if end > position]
            return "read" if position < read else later[0] if later else "input"

        billed = [(rate(position), piece) for position, piece in enumerate(pieces)]
        billed += [("output", piece) for block in content for piece in _pieces(block, {}, {})]
        subagent = self.received[-1].headers.get("x-claude-code-agent-id", "")
        counts = dict.fromkeys(RATES, 0)
        for kind, (about, text) in billed:
            counts[kind] += tokens(text) + _BLOCK_TOKENS
            self.charges.append(Charge(subagent, about, text, RATES[kind] / 1e6))
        return {
            "input_tokens": counts["input"],
            "cache_creation_input_tokens": counts["5m"] + counts["1h"],
            "cache_read_input_tokens": counts["read"],
            "cache_creation": {f"ephemeral_{ttl}_input_tokens": counts[ttl] for ttl in LIFETIMES},
            "output_tokens": counts["output"],
        }


class _Prefixes:
    """Caches every prefix, as OpenAI and Gemini do unasked."""

    def __init__(self):
        self.seen = set()

    def count(self, items):
        """The tokens that were fresh, and those that were read."""
        texts = tuple(map(words, items))
        prefixes = [hash(texts[: end + 1]) for end in range(len(texts))]
        read = sum(prefix in self.seen for prefix in prefixes)
        self.seen.update(prefixes)
        return sum(map(tokens, texts[read:])), sum(map(tokens, texts[:read]))


class CountingOpenAiApi(OpenAiApi):
    def __init__(self):
        super().__init__()
        self.prefixes = _Prefixes()

    def counts(self, body, output):
        items = [body.get("tools", ""), body.get("instructions", ""), *self.history(body)]
        fresh, read = self.prefixes.count(items)
        return fresh, 0, read, tokens(words(output)), tokens(words(output[0]))


class CountingGeminiApi(GeminiApi):
    def __init__(self):
        super().__init__()
        self.prefixes = _Prefixes()

    def usage(self, body, parts):
        items = [body.get("tools", ""), body.get("systemInstruction", ""), *body["contents"]]
        (fresh, read), output = self.prefixes.count(items), tokens(words(parts))
        self.bill(fresh, 0, read, output)
        return {
            "promptTokenCount": fresh + read,
            "cachedContentTokenCount": read,
            "candidatesTokenCount": output,
            "totalTokenCount": fresh + read + output,
        }
