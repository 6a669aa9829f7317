"""Connections to upstreams, made the way the terminal's own environment would make them."""

import os
import ssl
from collections.abc import Iterable
from typing import Any

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from scrimp.system.company import TRUST_VARIABLES, proxy_for, trusting

MAX_HEADER_BYTES = 65_536
CONNECT_S = 30
_HOP_BY_HOP = frozenset(
    "connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer"  # noqa: SIM905
    " transfer-encoding upgrade host expect".split()
)


def end_to_end(headers: Iterable[tuple[str, str]]) -> CIMultiDict[str]:
    """Leaves out the headers that describe one connection, and those meant for scrimp."""
    return CIMultiDict(
        (name, value)
        for name, value in headers
        if (lower := name.lower()) not in _HOP_BY_HOP and not lower.startswith("x-scrimp-")
    )


def corporate_proxy(url: URL, network: dict[str, str]) -> str | None:
    # aiohttp's `trust_env` would also send the passwords in ~/.netrc.
    return proxy_for(url.scheme, url.host or "", url.port, network)


def in_words(error: Exception | None) -> str:
    """asyncio says only that a connection "failed", and leaves the cause in its number."""
    if isinstance(error, OSError) and error.errno and "Connect call failed" in str(error):
        return os.strerror(error.errno)
    return str(error or "")


#: What reaching an upstream, or reading from it, can raise.
UPSTREAM_ERRORS = (aiohttp.ClientError, OSError, ValueError, aiohttp.http.HttpProcessingError)


class Outbound:
    def __init__(self) -> None:
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_S),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
        )
        self.session._retry_connection = False  # Retrying is the client's decision.
        self._trust: dict[tuple[str, ...], ssl.SSLContext] = {}

    def options(self, url: URL, network: dict[str, str]) -> dict[str, Any]:
        """The `proxy` and `ssl` arguments of a request."""
        options: dict[str, Any] = {"proxy": corporate_proxy(url, network)}
        if url.scheme in ("https", "wss"):
            options["ssl"] = self._context(network)
        return options

    def _context(self, network: dict[str, str]) -> ssl.SSLContext:
        key = tuple(network.get(name, "") for name in TRUST_VARIABLES)
        if key not in self._trust:
            self._trust[key] = trusting(network)
        return self._trust[key]
