"""A scripted Gemini API. The newest user text is the script, as for `AnthropicApi`."""

import json
import uuid

from aiohttp import web

from .anthropic_api import CALL
from .loopback import Loopback

_EXAMPLES = {"string": "flash", "integer": 10, "number": 10, "boolean": False, "array": []}


def next_call(contents):
    """The first scripted call that the conversation has not made yet."""
    made = 0
    for content in reversed(contents):
        parts = content["parts"]
        made += sum("functionCall" in part for part in parts)
        text = "\n".join(part.get("text", "") for part in parts)
        if content.get("role") != "model" and (script := CALL.findall(text)):
            return script[made] if made < len(script) else None
    return None


def example(schema):
    """A value that fits the schema, which is all that Gemini CLI's routing call needs."""
    if properties := schema.get("properties"):
        return {name: example(inner) for name, inner in properties.items()}
    return schema["enum"][0] if "enum" in schema else _EXAMPLES.get(schema["type"].lower(), {})


def chunks(reply):
    """A chunk for each part. Early ones carry a usage too, without the output."""
    candidate, prompt = reply["candidates"][0], reply["usageMetadata"]["promptTokenCount"]
    *early, last = ({"role": "model", "parts": [part]} for part in candidate["content"]["parts"])
    usage = {"promptTokenCount": prompt, "totalTokenCount": prompt}
    for content in early:
        yield {**reply, "candidates": [{"content": content, "index": 0}], "usageMetadata": usage}
    yield {**reply, "candidates": [{**candidate, "content": last}]}


class GeminiApi(Loopback):
    def usage(self, body, parts):
        """Counts that differ on every request, so that a lost or doubled one shows."""
        n = self.served["requests"] + 1
        fresh, read, tool, output, thoughts = 1000 + 37 * n, 9000 + 101 * n, n % 3, 200 + 7 * n, n
        self.bill(fresh + tool, 0, read, output + thoughts)
        return {
            "promptTokenCount": fresh + read,
            "cachedContentTokenCount": read,
            "toolUsePromptTokenCount": tool,
            "candidatesTokenCount": output,
            "thoughtsTokenCount": thoughts,
            "totalTokenCount": fresh + read + tool + output + thoughts,
        }

    def parts(self, body):
        config = body.get("generationConfig") or {}
        if schema := config.get("responseJsonSchema") or config.get("responseSchema"):
            return [{"text": json.dumps(example(schema))}]
        thought = {"text": "**Planning**\nOne step at a time.", "thought": True}
        if step := next_call(body["contents"]):
            made = {"name": step[0], "args": json.loads(step[1])}
            return [thought, {"functionCall": made, "thoughtSignature": "c2lnbmVk"}]
        return [thought, {"text": "Done."}]

    def reply(self, model, body):
        parts = self.parts(body)
        content = {"role": "model", "parts": parts}
        return {
            "candidates": [{"content": content, "finishReason": "STOP", "index": 0}],
            "usageMetadata": self.usage(body, parts),
            "modelVersion": model,
            "responseId": uuid.uuid4().hex[:22],
        }

    async def answer(self, request, received):
        model, _, method = request.path.rpartition("/")[2].partition(":")
        if method == "countTokens":
            return web.json_response({"totalTokens": len(received.body) // 4})
        if method == "generateContent":
            return web.json_response(self.reply(model, received.json))
        if method != "streamGenerateContent":
            return web.Response(status=404)
        texts = [json.dumps(chunk) for chunk in chunks(self.reply(model, received.json))]
        if request.query.get("alt") == "sse":
            return await self.stream(request, [f"data: {t}\r\n\r\n".encode() for t in texts])
        array = [f"[{texts[0]}", *(f"\n,\r\n{text}" for text in texts[1:]), "\n]"]
        headers = {"content-type": "application/json; charset=UTF-8"}
        return await self.stream(request, [piece.encode() for piece in array], headers)
