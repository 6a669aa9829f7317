"""An Anthropic API that enforces the rules on markers and bound thinking, and clears results."""

import copy
import json
import time
import uuid

from aiohttp import web

from .anthropic_api import blocks_of
from .counting_api import CountingApi, tokens
from .proxy import ANTHROPIC_HEADERS

CLEARED = "[cleared]"
BOUND = "The block is bound to a different conversation."


def all_blocks(body):
    messages = [{"content": body.get("system", [])}, *body["messages"]]
    return [*body.get("tools", ()), *(block for m in messages for block in blocks_of(m))]


def lifetimes(body):
    marked = [
        block["cache_control"] for block in [*all_blocks(body), body] if "cache_control" in block
    ]
    return [marker.get("ttl", "5m") for marker in marked]


def as_read(body):
    """What the model reads: every block, without its marker."""
    return [{k: v for k, v in block.items() if k != "cache_control"} for block in all_blocks(body)]


def results(body):
    return [block for block in all_blocks(body) if block.get("type") == "tool_result"]


def refusal(message):
    error = {"type": "invalid_request_error", "message": message}
    return web.json_response({"type": "error", "error": error}, status=400)


class StrictApi(CountingApi):
    """`slides` clears all but three results whatever it is told, so its boundary never holds."""

    def __init__(self, tiny=10, slides=False, refuses=None):
        super().__init__(lambda: time.time())
        self.tiny, self.slides, self.refuses = tiny, slides, refuses
        self.read, self.usages = [], []

    @property
    def dollars(self):
        return sum(charge.dollars for charge in self.charges)

    async def answer(self, request, received):
        body = received.json
        ttls, blocks = lifetimes(body), as_read(body)
        if self.refuses and self.refuses.encode() in received.body:
            return refusal("Bad request")
        if len(ttls) > 4 or ttls != sorted(ttls):
            return refusal("cache_control: too many, or out of order")
        for position, block in enumerate(blocks):
            if block.get("type") == "thinking" and block["signature"] != _sign(blocks[:position]):
                return refusal(BOUND)
        edits = body.get("context_management", {}).get("edits", [])
        if edits and "context-management-" not in received.headers.get("anthropic-beta", ""):
            return refusal("context_management: Extra inputs are not permitted")
        applied = [self._clear(body, edit) for edit in edits if "tool_uses" in edit["type"]]
        for message in body["messages"]:
            message["content"] = [b for b in blocks_of(message) if b["type"] != "thinking"]
        self.read.append(body)
        message = self.message(body)
        self.usages.append(message["usage"])
        thinking = {"type": "thinking", "thinking": "", "signature": _sign(blocks)}
        extra = {"content": [thinking], "context_management": {"applied_edits": applied}}
        return web.json_response(message | extra)

    def _clear(self, body, edit):
        tools = {b["id"]: b["name"] for b in all_blocks(body) if b.get("type") == "tool_use"}
        counted = [
            block
            for block in results(body)
            if tools[block["tool_use_id"]] not in edit["exclude_tools"]
            and tokens(block["content"]) > self.tiny
        ]
        old = counted[: -(3 if self.slides else edit["keep"]["value"])]
        size = sum(tokens(block["content"]) for block in old)
        for block in old:
            block["content"] = CLEARED
        return {"cleared_tool_uses": len(old), "cleared_input_tokens": size}


def _sign(blocks):
    return str(hash(json.dumps(blocks, sort_keys=True)))


class Client:
    """Keeps a conversation as Claude Code does, or with `ttl=None` as a plain SDK does."""

    def __init__(self, ttl="5m", entry="cli", headers=(), model="claude-opus-5-6"):
        self.ttl, self.model, self.messages = ttl, model, []
        self.system = [f"{uuid.uuid4()} " + "Follow the rules. " * 400, "Be brief. " * 300]
        self.headers = ANTHROPIC_HEADERS | dict(headers)
        if ttl:
            self.headers["user-agent"] = f"claude-cli/2.1.358 (external, {entry})"
            self.headers["x-claude-code-session-id"] = str(uuid.uuid4())

    def fork(self):
        fork = copy.deepcopy(self)
        fork.headers["x-claude-code-session-id"] = str(uuid.uuid4())
        return fork

    def say(self, proxy, text="Go on. " * 200):
        self.messages.append({"role": "user", "content": [{"type": "text", "text": text}]})
        return self.send(proxy)

    def use(self, proxy, tool, result, **arguments):
        """The model's last reply had called this tool, and here is its result."""
        call = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool}
        self.messages[-1]["content"].append(call | {"input": arguments})
        block = {"type": "tool_result", "tool_use_id": call["id"], "content": result}
        self.messages.append({"role": "user", "content": [block]})
        return self.send(proxy)

    def body(self):
        system = [{"type": "text", "text": text} for text in self.system]
        messages = copy.deepcopy(self.messages)
        for block in [*system, messages[-1]["content"][-1]] if self.ttl else ():
            block["cache_control"] = {"type": "ephemeral"} | (
                {"ttl": "1h"} if self.ttl == "1h" else {}
            )
        tools = [{"name": "Read", "input_schema": {"type": "object"}}]
        return {"model": self.model, "tools": tools, "system": system, "messages": messages}

    def send(self, proxy):
        self.sent = self.body()
        response = proxy.send(json.dumps(self.sent).encode(), headers=self.headers)
        assert response.status == 200, response.body
        self.messages.append({"role": "assistant", "content": json.loads(response.body)["content"]})
        return response
