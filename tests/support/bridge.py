"""A stand-in bridge: Anthropic's shape outside, Gemini's model and counts inside.

python -m support.bridge PORT TOTALS_FILE
"""

import json
import sys
import threading
from pathlib import Path

from .anthropic_api import AnthropicApi, events
from .loopback import sse


class Bridge(AnthropicApi):
    async def answer(self, request, received):
        if not request.path.endswith("/v1/messages"):
            return await super().answer(request, received)
        message = AnthropicApi().message(received.json) | {"model": "gemini-3.8-flash-tiered"}
        *first, delta, stop = events(message | {"usage": {"input_tokens": 0, "output_tokens": 0}})
        prompt = {"promptTokenCount": 38_500, "cachedContentTokenCount": 25_000}
        delta["usageMetadata"] = prompt | {"candidatesTokenCount": 42, "thoughtsTokenCount": 180}
        self.bill(13_500, 0, 25_000, 222)
        Path(sys.argv[2]).write_text(json.dumps(self.served))
        return await self.stream(request, sse([*first, delta, stop]))


if __name__ == "__main__":
    with Bridge(port=int(sys.argv[1])):
        threading.Event().wait(300)
