"""The dashboard's paths on a server. Its code is loaded when one of them is first asked for."""

import asyncio
import re
from typing import TYPE_CHECKING

from aiohttp import web

from scrimp.system.peers import is_another_users

if TYPE_CHECKING:
    from scrimp.web.site import Site

# The rest of /api belongs to the providers.
_PATHS = re.compile(r"/dashboard(?:[/?]|$)|/api/daily(?:\?|$)")


class Dashboard:
    def __init__(self, demo: bool = False, team: bool = False) -> None:
        self._demo, self._team = demo, team
        self._site: Site | None = None

    @staticmethod
    def owns(target: str) -> bool:
        return bool(_PATHS.match(target))

    async def handle(self, request: web.BaseRequest, target: str, token: str) -> web.Response:
        """If there is a `token`, the request has shown it."""
        if not token and await _is_a_strangers(request):
            problem = "This dashboard is another user's. To share it, its owner sets a `token`."
            return web.json_response({"error": problem}, status=403)
        if self._site is None:
            from scrimp.web.site import Site

            self._site = Site(self._demo, self._team)
        return await self._site.handle(request.method, target)

    async def close(self) -> None:
        if self._site:
            await self._site.close()


async def _is_a_strangers(request: web.BaseRequest) -> bool:
    own, peer = request.get_extra_info("sockname"), request.get_extra_info("peername")
    return not (own and peer) or await asyncio.to_thread(is_another_users, own[1], peer[1])
