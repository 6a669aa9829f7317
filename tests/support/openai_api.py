"""A scripted OpenAI API: Responses over HTTP and WebSocket, and Chat Completions.

The newest user text is the script, as for `AnthropicApi`. A tool in a namespace is written
`namespace.tool`, and `call("exec", input=JAVASCRIPT)` calls a custom tool.
"""

import json
import uuid

from aiohttp import WSMsgType, web

from .anthropic_api import CALL
from .loopback import Loopback, Received, sse

CALL_ITEMS = ("function_call", "custom_tool_call")


def new_id(prefix):
    return f"{prefix}{uuid.uuid4().hex}"


def text_of(item):
    content = item.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


def next_call(items):
    """The first scripted call not made since the newest prompt, in either API's history."""
    made = 0
    for item in reversed(items):
        made += (item.get("type") in CALL_ITEMS) + len(item.get("tool_calls") or ())
        if item.get("role") == "user" or item.get("type") == "agent_message":
            if script := CALL.findall(text_of(item)):
                return script[made] if made < len(script) else None
            if not text_of(item).startswith("<"):  # The client's own notices are tagged.
                return None
    return None


def output_items(items):
    if any(item.get("type") == "compaction_trigger" for item in items):
        return [{"type": "compaction", "id": new_id("cmp_"), "encrypted_content": "c3Vt" * 50}]
    thinking = {"type": "reasoning", "id": new_id("rs_"), "summary": []}
    thinking["encrypted_content"] = "aG1t" * 30
    if not (step := next_call(items)):
        text = {"type": "output_text", "text": "Done.", "annotations": []}
        message = {"type": "message", "id": new_id("msg_"), "role": "assistant", "content": [text]}
        return [thinking, {**message, "status": "completed"}]
    namespace, _, name = step[0].rpartition(".")
    made = {"id": new_id("fc_"), "call_id": new_id("call_"), "name": name, "status": "completed"}
    made |= {"namespace": namespace} if namespace else {}
    if list(arguments := json.loads(step[1])) == ["input"]:
        return [thinking, {"type": "custom_tool_call", **made, **arguments}]
    return [thinking, {"type": "function_call", **made, "arguments": step[1]}]


def response_events(response):
    started = {**response, "status": "in_progress", "output": [], "usage": None}
    events = [{"type": "response.created", "response": started}]
    for index, item in enumerate(response["output"]):
        place = {"output_index": index}
        empty = {"content": []} if item["type"] == "message" else {}
        events.append({"type": "response.output_item.added", **place, "item": item | empty})
        for part in item.get("content", ()):
            within = {**place, "item_id": item["id"], "content_index": 0}
            added = {"type": "response.content_part.added", "part": {**part, "text": ""}}
            delta = {"type": "response.output_text.delta", "delta": part["text"], "logprobs": []}
            events += [added | within, delta | within]
        events.append({"type": "response.output_item.done", **place, "item": item})
    events.append({"type": "response.completed", "response": response})
    return [{**event, "sequence_number": number} for number, event in enumerate(events)]


def chat_chunks(completion, include_usage):
    chunk = {**completion, "object": "chat.completion.chunk", "usage": None}
    if not include_usage:
        del chunk["usage"]
    choice = completion["choices"][0]
    delta = dict(choice["message"])
    if "tool_calls" in delta:
        delta["tool_calls"] = [{"index": 0, **delta["tool_calls"][0]}]
    yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    last = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    yield {**chunk, "choices": [last]}
    if include_usage:
        yield {**chunk, "choices": [], "usage": completion["usage"]}


class OpenAiApi(Loopback):
    """With `websocket=False` an upgrade gets 426, on which Codex falls back to POST."""

    def __init__(self, websocket=True, **options):
        super().__init__(**options)
        self.websocket = websocket
        self.histories = {}  # by response id, for `previous_response_id`

    def counts(self, body, output):
        """Fresh, written, read, output, and the reasoning in it. They differ on every request."""
        n = self.served["requests"] + 1
        return 1000 + 37 * n, 128 * (n % 3), 9000 + 128 * n, 200 + 7 * n, 50 + n

    def usage(self, body, output, names=("input", "output")):
        fresh = write = read = out = reasoning = 0
        if body.get("generate") is not False:  # A warm-up is taken to be free.
            fresh, write, read, out, reasoning = self.counts(body, output)
            self.bill(fresh, write, read, out)
        return {
            f"{names[0]}_tokens": fresh + write + read,
            f"{names[0]}_tokens_details": {"cached_tokens": read, "cache_write_tokens": write},
            f"{names[1]}_tokens": out,
            f"{names[1]}_tokens_details": {"reasoning_tokens": reasoning},
            "total_tokens": fresh + write + read + out,
        }

    def history(self, body):
        new = body.get("input") or []
        new = [{"role": "user", "content": new}] if isinstance(new, str) else new
        return self.histories.get(body.get("previous_response_id"), []) + new

    def response(self, body):
        items = self.history(body)
        output = [] if body.get("generate") is False else output_items(items)
        name = new_id("resp_")
        self.histories[name] = items + output
        return {
            "id": name,
            "object": "response",
            "created_at": 1_790_000_000,
            "status": "completed",
            "model": body["model"],
            "service_tier": body.get("service_tier") or "default",
            "output": output,
            "usage": self.usage(body, output),
        }

    def compaction(self, body):
        output = output_items([{"type": "compaction_trigger"}])
        reply = {"id": new_id("resp_"), "object": "response.compaction", "output": output}
        return {**reply, "created_at": 1_790_000_000, "usage": self.usage(body, output)}

    def completion(self, body):
        message = {"role": "assistant", "content": "Done."}
        if step := next_call(body["messages"]):
            function = {"name": step[0], "arguments": step[1]}
            made = {"id": new_id("call_"), "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [made]}
        reason = "tool_calls" if step else "stop"
        return {
            "id": new_id("chatcmpl-"),
            "object": "chat.completion",
            "created": 1_790_000_000,
            "model": body["model"],
            "service_tier": body.get("service_tier") or "default",
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": self.usage(body, [message], ("prompt", "completion")),
        }

    async def converse(self, request):
        """Each message of the socket is kept in `received`, with the method "WS"."""
        socket = web.WebSocketResponse(max_msg_size=0)
        await socket.prepare(request)
        async for message in socket:
            if message.type == WSMsgType.TEXT:
                received = Received("WS", request.raw_path, request.headers, message.data.encode())
                self.received.append(received)
                for event in response_events(self.response(received.json)):
                    await socket.send_json(event)
        return socket

    async def answer(self, request, received):
        path, headers = request.path, {"x-request-id": new_id("req_")}
        if path.endswith("/responses") and request.method == "GET":
            return await self.converse(request) if self.websocket else web.Response(status=426)
        if path.endswith("/responses/compact"):
            return web.json_response(self.compaction(received.json), headers=headers)
        if path.endswith("/responses"):
            reply = self.response(body := received.json)
            chunks = sse(response_events(reply))
        elif path.endswith("/chat/completions"):
            reply = self.completion(body := received.json)
            include_usage = (body.get("stream_options") or {}).get("include_usage")
            chunks = [*sse(chat_chunks(reply, include_usage), named=False), b"data: [DONE]\n\n"]
        else:
            return web.Response(status=404)
        if body.get("stream"):
            return await self.stream(request, chunks, headers)
        return web.json_response(reply, headers=headers)
