"""One conversation with tools, kept as each API's clients keep it."""

import json
import uuid

from .gemini_api import GeminiApi
from .openai_api import OpenAiApi
from .proxy import ANTHROPIC_HEADERS
from .strict_api import StrictApi, results

KEY = {"authorization": "Bearer sk-made-up"}


class Talk:
    """In Anthropic's form."""

    Api, path, field, headers = StrictApi, "/v1/messages", "messages", ANTHROPIC_HEADERS
    model, unbound = "claude-opus-5-6", "claude-sonnet-4-6"

    def __init__(self, api, model=None, tools=True, headers=(), **fields):
        self.api, self.model, self.headers = api, model or self.model, self.headers | dict(headers)
        self.fields = ({"tools": [{"name": "bash"}]} if tools else {}) | fields
        self.items = [self.said(f"Task {uuid.uuid4()}.")]

    def new_id(self):
        return f"call_{uuid.uuid4().hex}"

    def said(self, text, by_user=True):
        return {"role": "user" if by_user else "assistant", "content": text}

    def exchange(self, id, tool, arguments, text):
        call = {"type": "tool_use", "id": id, "name": tool, "input": arguments}
        result = {"type": "tool_result", "tool_use_id": id, "content": text}
        return [self.said([call], False), self.said([result])]

    def results(self):
        """As the provider last received them."""
        return [block["content"] for block in results(self.api.received[-1].json)]

    def texts(self, received):
        contents = [item.get("content") or item["parts"] for item in received.json[self.field]]
        return [each if isinstance(each, str) else each[0]["text"] for each in contents]

    def add(self, tool, text, **arguments):
        self.items += self.exchange(self.new_id(), tool, arguments, text)

    def use(self, proxy, tool, text, **arguments):
        self.add(tool, text, **arguments)
        self.send(proxy)

    def say(self, proxy, text="Go on. " * 900):
        self.items += [self.said("Done.", False), self.said(text)]
        self.send(proxy)

    def body(self):
        return {"model": self.model, **self.fields, self.field: self.items}

    def send(self, proxy):
        body, path = json.dumps(self.body()).encode(), self.path.format(self.model)
        response = proxy.send(body, path, self.headers)
        assert response.status == 200, response.body


class ChatTalk(Talk):
    Api, path, headers = OpenAiApi, "/v1/chat/completions", KEY
    model, unbound = "gpt-6.2-sol", "gpt-5.5"

    def exchange(self, id, tool, arguments, text):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        call = {"role": "assistant", "tool_calls": [{"id": id, "function": function}]}
        return [call, {"role": "tool", "tool_call_id": id, "content": text}]

    def results(self):
        return [m["content"] for m in self.api.received[-1].json["messages"] if m["role"] == "tool"]


class ResponsesTalk(ChatTalk):
    path, field = "/v1/responses", "input"

    def exchange(self, id, tool, arguments, text):
        call = {"type": "function_call", "name": tool, "arguments": json.dumps(arguments)}
        return [
            call | {"call_id": id},
            {"type": "function_call_output", "call_id": id, "output": text},
        ]

    def results(self):
        return [item["output"] for item in self.api.received[-1].json["input"] if "output" in item]


class GeminiTalk(Talk):
    Api, path, field = GeminiApi, "/v1beta/models/{}:generateContent", "contents"
    headers, model, unbound = {"x-goog-api-key": "made-up"}, "gemini-4-neon", "gemini-2.5-pro"

    def said(self, text, by_user=True):
        return {"role": "user" if by_user else "model", "parts": [{"text": text}]}

    def exchange(self, id, tool, arguments, text):
        call = {"functionCall": {"name": tool, "args": arguments}, "thoughtSignature": "c2ln"}
        answer = {"functionResponse": {"name": tool, "response": {"output": text}}}
        return [{"role": "model", "parts": [call]}, {"role": "user", "parts": [answer]}]

    def results(self):
        return gemini_results(self.api.received[-1].json)


def gemini_results(body):
    parts = [part for content in body["contents"] for part in content["parts"]]
    return [p["functionResponse"]["response"]["output"] for p in parts if "functionResponse" in p]


DIALECTS = [ChatTalk, ResponsesTalk, GeminiTalk]
