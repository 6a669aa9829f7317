"""A scripted Anthropic Messages API.

The newest user text is the script: `CALL <tool> <json>` lines are played one request at a time,
and then the model says "Done."
"""

import json
import re
import uuid

from aiohttp import web

from .loopback import Loopback, sse

CALL = re.compile(r"^CALL (\S+) (\{.*\})$", re.M)


def call(tool, **arguments):
    return f"CALL {tool} {json.dumps(arguments)}\n"


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def next_call(messages):
    """The first scripted call that the conversation has not made yet."""
    made = 0
    for message in reversed(messages):
        blocks = blocks_of(message)
        made += sum(block["type"] == "tool_use" for block in blocks)
        text = "\n".join(b["text"] for b in blocks if b["type"] == "text")
        if message["role"] == "user" and (script := CALL.findall(text)):
            return script[made] if made < len(script) else None
    return None


def events(message):
    usage = message["usage"]
    start = {**message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    yield {"type": "message_start", "message": start}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        if block["type"].endswith("tool_use"):
            empty = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": usage["output_tokens"]},
    }
    yield {"type": "message_stop"}


class AnthropicApi(Loopback):
    def usage(self, body, content):
        """Counts that differ on every request, so that a lost or doubled one shows."""
        n = self.served["requests"] + 1
        short, long = 1000 + 37 * n, 200 * (n % 3)
        return {
            "input_tokens": 3 + n,
            "cache_creation_input_tokens": short + long,
            "cache_read_input_tokens": 9000 + 101 * n,
            "cache_creation": {
                "ephemeral_5m_input_tokens": short,
                "ephemeral_1h_input_tokens": long,
            },
            "output_tokens": 200 + 7 * n,
            "service_tier": "standard",
        }

    def message(self, body):
        content = [{"type": "text", "text": "<summary>Done.</summary>"}]
        if step := next_call(body["messages"]):
            use = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:24]}", "name": step[0]}
            content = [{"type": "text", "text": "On it."}, {**use, "input": json.loads(step[1])}]
        usage = self.usage(body, content)
        kinds = ("input", "cache_creation_input", "cache_read_input", "output")
        self.bill(*(usage[f"{kind}_tokens"] for kind in kinds))
        return {
            "id": f"msg_{uuid.uuid4().hex[:24]}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "tool_use" if step else "end_turn",
            "stop_sequence": None,
            "usage": usage,
        }

    async def answer(self, request, received):
        if request.path.endswith("/v1/messages/count_tokens"):
            return web.json_response({"input_tokens": len(received.body) // 3})
        if not request.path.endswith("/v1/messages"):
            return web.Response(status=404)
        body = received.json
        message = self.message(body)
        headers = {"request-id": f"req_{uuid.uuid4().hex[:24]}"}
        if body.get("stream"):
            return await self.stream(request, sse(events(message)), headers)
        return web.json_response(message, headers=headers)
