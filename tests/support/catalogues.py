"""A provider that scrimp has never heard of, and a live catalogue of prices."""

from aiohttp import web

from .loopback import Loopback

ALLOW = ("--allow-network", "--allow-private-network")
#: TokenCops' example of a fourth provider.
ACME = {
    "id": "acme-http",
    "url": "https://models.example.test/v2/deployments/{model}",
    "credential": {"env": "ACME_API_KEY", "header": "authorization", "prefix": "Bearer "},
    "headers": {"x-client": "tokencops"},
    "body": {"deployment": "$model", "conversation": "$messages"},
    "models": [{"id": "frontier-x", "tier": "frontier"}],
}


def acme_at(server, **fields):
    return ACME | {"url": ACME["url"].replace("https://models.example.test", server.url)} | fields


class Answering(Loopback):
    """Gives every request the same JSON, or the same bytes."""

    def __init__(self, content, status=200, **options):
        super().__init__(**options)
        self.content, self.status = content, status

    async def answer(self, request, received):
        if isinstance(self.content, bytes):
            return web.Response(body=self.content, status=self.status)
        return web.json_response(self.content, status=self.status)


def offer(name, prompt, completion, **more):
    """A row of OpenRouter's, from dollars per million tokens."""
    pricing = {"prompt": f"{prompt / 1e6:.12f}", "completion": f"{completion / 1e6:.12f}"}
    return {"id": name, "context_length": 64_000, "pricing": pricing | more}
