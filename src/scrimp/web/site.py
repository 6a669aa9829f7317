"""Serves the dashboard. Whoever calls this has already admitted the request."""

import asyncio
from urllib.parse import parse_qsl

from aiohttp import web

from scrimp.web.lane import Lane
from scrimp.web.page import page

_API = "/dashboard/api/"
#: These follow every request of every conversation, and must not hold up the rest.
_SLOW = ("layers", "cache", "advice")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # The rest of the policy is in the page.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Site:
    def __init__(self, demo: bool = False, team: bool = False) -> None:
        self._view = "team" if team else "overview"
        self._quick = Lane(demo, background=False, team=team)
        self._slow, self._indexing = (Lane(demo, background=True, team=team) for _ in range(2))

    async def handle(self, method: str, target: str) -> web.Response:
        """`target` is the path and query, with no token in it."""
        path, _, query = target.partition("?")
        if method not in ("GET", "HEAD"):
            return web.Response(status=405, headers={"Allow": "GET, HEAD"})
        if path == "/dashboard/":
            return web.Response(status=308, headers={"Location": "../dashboard"})
        if path == "/dashboard":
            await self._quick.warm()
            html = await asyncio.to_thread(page, view=self._view)
            return web.Response(text=html, content_type="text/html", headers=_HEADERS)
        name = path.removeprefix(_API)
        if path == "/api/daily":  # A program asks for this, and has no page to refresh for it.
            name, (status, body) = "daily", await self._indexing.ask("refresh", {})
            if status != 200:
                return _json(status, body)
        lane = self._indexing if name == "refresh" else self._slow if name in _SLOW else self._quick
        return _json(*await lane.ask(name, dict(parse_qsl(query, keep_blank_values=True))))

    async def close(self) -> None:
        for lane in (self._quick, self._slow, self._indexing):
            await lane.close()


def _json(status: int, body: bytes) -> web.Response:
    return web.Response(status=status, body=body, content_type="application/json", headers=_HEADERS)
