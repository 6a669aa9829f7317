"""Joins a client to a host that is no provider's, and reads nothing that passes."""

import asyncio
import socket
from contextlib import closing, suppress
from ipaddress import ip_address

from yarl import URL

from scrimp.proxy.outbound import CONNECT_S, Outbound, corporate_proxy, in_words
from scrimp.proxy.routing import Refused
from scrimp.system.company import connect_request

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_CHUNK = 2**18


async def reach(url: URL, network: dict[str, str], outbound: Outbound, local: bool) -> Streams:
    """Only a `local` client may reach what only this machine can."""
    try:
        async with asyncio.timeout(CONNECT_S):
            if proxy := corporate_proxy(url, network):
                return await _through(URL(proxy), url, network, outbound)
            host = url.raw_host if local else await _outside_address(url)
            return await asyncio.open_connection(host, url.port)
    except (OSError, ValueError, EOFError, asyncio.LimitOverrunError) as error:
        reason = in_words(error) or type(error).__name__
        raise Refused(502, f"cannot reach {url.host}:{url.port} ({reason}).") from None


async def _outside_address(url: URL) -> str:
    loop = asyncio.get_running_loop()
    for *_, (host, *_) in await loop.getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM):
        address = ip_address(host)
        if not (address.is_loopback or address.is_link_local or address.is_unspecified):
            return str(host)
    raise Refused(403, "the token does not open this machine's loopback or link-local addresses.")


async def _through(proxy: URL, url: URL, network: dict[str, str], outbound: Outbound) -> Streams:
    if proxy.scheme not in ("http", "https"):
        raise ValueError(f"only an HTTP proxy can be used, and yours is {proxy.scheme}")
    target = f"{url.host_subcomponent}:{url.port}"
    context = outbound.options(proxy, network).get("ssl")
    reader, writer = await asyncio.open_connection(proxy.raw_host, proxy.port, ssl=context)
    try:
        writer.write(connect_request(target, proxy.user, proxy.password))
        status = int((await reader.readuntil(b"\r\n\r\n")).partition(b" ")[2][:3])
        if status // 100 != 2:
            raise ValueError(f"the proxy {proxy.host} answered {status}")
    except BaseException:
        writer.close()
        raise
    return reader, writer


async def splice(transport: asyncio.Transport, far: Streams) -> None:
    """Returns when both directions have ended, or either has failed."""
    reader = asyncio.StreamReader(_CHUNK)
    protocol = asyncio.StreamReaderProtocol(reader)
    transport.set_protocol(protocol)
    protocol.connection_made(transport)
    writer = asyncio.StreamWriter(transport, protocol, reader, asyncio.get_running_loop())
    transport.resume_reading()
    with closing(writer), closing(far[1]), suppress(ExceptionGroup):
        async with asyncio.TaskGroup() as both:
            both.create_task(_pump(reader, far[1]))
            both.create_task(_pump(far[0], writer))


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while chunk := await reader.read(_CHUNK):
        writer.write(chunk)
        await writer.drain()
    if writer.can_write_eof():
        writer.write_eof()
    else:
        writer.close()
