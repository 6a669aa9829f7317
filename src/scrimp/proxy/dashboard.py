"""The dashboard's paths on a server. Its code is loaded when one of them is first asked for."""

import re
from typing import TYPE_CHECKING

from aiohttp import web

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

    async def handle(self, method: str, target: str) -> web.Response:
        if self._site is None:
            from scrimp.web.site import Site

            self._site = Site(self._demo, self._team)
        return await self._site.handle(method, target)

    async def close(self) -> None:
        if self._site:
            await self._site.close()
