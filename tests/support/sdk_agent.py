"""Makes every kind of request that each official SDK can, with only the variables that it reads."""

import anthropic
import openai
from google import genai

MESSAGES = [{"role": "user", "content": "hi"}]
replies = []

client = anthropic.Anthropic(max_retries=0)
request = {"model": "claude-opus-5-6", "max_tokens": 9, "messages": MESSAGES}
replies.append(client.messages.create(**request).content[-1].text)
with client.messages.stream(**request) as stream:
    replies.append(stream.get_final_text())

client = openai.OpenAI(max_retries=0)
request = {"model": "gpt-6.2-sol", "messages": MESSAGES}
replies.append(client.chat.completions.create(**request).choices[0].message.content)
with client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
    replies.append(stream.get_final_completion().choices[0].message.content)

request = {"model": "gpt-6.2-sol", "input": "hi"}
first = client.responses.create(**request)
with client.responses.stream(**request, previous_response_id=first.id) as stream:
    replies += [first.output_text, stream.get_final_response().output_text]
client.responses.compact(**request)
with client.responses.connect() as socket:
    socket.response.create(**request)
    replies.append(next(e.response.output_text for e in socket if e.type == "response.completed"))

client = genai.Client()
request = {"model": "gemini-3.8-flash", "contents": "hi"}
replies.append(client.models.generate_content(**request).text)
replies.append("".join(c.text or "" for c in client.models.generate_content_stream(**request)))
print(*replies)
