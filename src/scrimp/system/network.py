"""The one client for scrimp's own calls. It resolves a name once, and dials what it has judged."""

import http.client
import os
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

from scrimp import __version__
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.system.company import connect_request, host_port, network_variables, proxy_for, trusting

Address = IPv4Address | IPv6Address

MAX_REPLY_BYTES = 32_000_000
MAX_REDIRECTS = 3
CONNECT_S = 10

#: Clouds' metadata services outside the link-local ranges: AWS, Google, Alibaba, Azure, Oracle.
_METADATA = ("fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16", "192.0.0.192")
_METADATA_NAMES = ("metadata", "metadata.google.internal", "metadata.goog", "instance-data")
_NAT64 = ip_network("64:ff9b::/96")
_NEVER = "is a link-local, metadata or reserved address, which scrimp never calls"
_PLAIN = "needs https; http is for loopback only"


class Reply(NamedTuple):
    status: int
    body: bytes
    location: str


def _resolve(host: str, port: int) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


def _connect(address: str, port: int) -> socket.socket:
    return socket.create_connection((address, port), CONNECT_S)


def checked_url(url: str) -> SplitResult:
    """Raises ValueError for whatever can be refused without resolving a name."""
    if not (url.isascii() and url.isprintable()) or " " in url or "\\" in url:
        raise ValueError("the URL holds a space or a character that must be percent-encoded")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("the URL must start with https:// and a host")
    if "@" in parts.netloc:
        raise ValueError("the URL holds a user name or password")
    host, address = parts.hostname.rstrip("."), None
    with suppress(ValueError):
        address = ip_address(host)
    if host in _METADATA_NAMES or (address and _is_forbidden(address)):
        raise ValueError(f"{host} {_NEVER}")
    if parts.scheme == "http" and not (host == "localhost" or (address and address.is_loopback)):
        raise ValueError(f"{host} {_PLAIN}")
    return parts


def _destination(address: Address) -> Address:
    """Several kinds of IPv6 address stand for an IPv4 one."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[12:])
    teredo = address.teredo and address.teredo[1]
    return address.ipv4_mapped or address.sixtofour or teredo or IPv6Address(address.packed)


def _is_forbidden(given: Address) -> bool:
    address = _destination(given)
    special = address.is_link_local or address.is_multicast or address.is_reserved
    return not address.is_loopback and (
        special or address.is_unspecified or str(address) in _METADATA
    )


def _is_private(address: Address) -> bool:
    return not _destination(address).is_global or getattr(address, "is_site_local", False)


class Client:
    def __init__(
        self,
        allow_network: bool,
        allow_private: bool,
        resolve: Callable[[str, int], list[str]] = _resolve,
        connect: Callable[[str, int], socket.socket] = _connect,
    ) -> None:
        self._allow_network, self._allow_private = allow_network, allow_private
        self._resolve, self._connect = resolve, connect

    def get(self, url: str, wait_s: float) -> Reply:
        """It has no credential to carry, so it follows redirects, and judges each afresh."""
        for _ in range(MAX_REDIRECTS + 1):
            reply = self._send("GET", url, {}, None, wait_s)
            if not reply.location:
                return reply
            with suppress(ValueError):
                url = urljoin(url, reply.location)
        raise ScrimpError(f"The server redirected over {MAX_REDIRECTS} times. Check the URL.")

    def post(self, url: str, headers: Mapping[str, str], body: bytes, wait_s: float) -> Reply:
        reply = self._send("POST", url, headers, body, wait_s)
        if reply.location:
            raise ScrimpError(
                f"The server answered with a redirect ({reply.status}), which is never followed"
                " with a key or a prompt. Name the final URL instead."
            )
        return reply

    def _send(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, wait_s: float
    ) -> Reply:
        try:
            parts = checked_url(url)
        except ValueError as error:
            raise ScrimpError(printable(f"Refused: {error}.")) from None
        if not self._allow_network:
            raise ScrimpError(f"This would call {parts.netloc}. Add --allow-network to permit it.")
        own = {"host": parts.netloc, "user-agent": f"scrimp/{__version__}", "connection": "close"}
        target = (parts.path or "/") + (parts.query and f"?{parts.query}")
        deadline = time.monotonic() + wait_s
        try:
            with closing(http.client.HTTPConnection(parts.netloc)) as connection:
                connection.sock = self._open(parts)
                connection.sock.settimeout(wait_s)
                connection.request(method, target, body, own | dict(headers))
                with connection.getresponse() as response:
                    return _read(response, deadline)
        except (OSError, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise ScrimpError(printable(f"The call to {parts.netloc} failed: {reason}.")) from None
        except http.client.HTTPException:  # Its text quotes the reply, which may quote the key.
            raise ScrimpError(f"{parts.netloc} sent a broken or incomplete reply.") from None

    def _open(self, parts: SplitResult) -> socket.socket:
        host, secure = parts.hostname or "", parts.scheme == "https"
        port = parts.port or (443 if secure else 80)
        network = network_variables(dict(os.environ))
        proxy, addresses = proxy_for(parts.scheme, host, port, network), []
        try:
            addresses = self._resolve(host, port)
        except socket.gaierror:
            if not proxy:  # Behind one, outside names often resolve only there.
                raise
        for address in addresses:
            self._judge(host, ip_address(address), secure)
        opened = self._tunnel(proxy, host, port) if proxy else self._dial(addresses, port)
        return trusting(network).wrap_socket(opened, server_hostname=host) if secure else opened

    def _dial(self, addresses: list[str], port: int) -> socket.socket:
        failure = OSError("the name has no address")
        for address in addresses:
            try:
                return self._connect(address, port)
            except OSError as error:
                failure = error
        raise failure

    def _tunnel(self, url: str, host: str, port: int) -> socket.socket:
        """The user chose the proxy, so it may be private. No message holds its password."""
        try:
            proxy = urlsplit(url)
            name, its_port = proxy.hostname, proxy.port or 80
        except ValueError:
            name = None
        if not name or proxy.scheme != "http":
            raise OSError("HTTPS_PROXY or ALL_PROXY must be of the form http://HOST:PORT")
        try:
            opened = self._dial(self._resolve(name, its_port), its_port)
        except OSError as error:
            raise OSError(f"the proxy {name} cannot be reached") from error
        with ExitStack() as unless_open:
            unless_open.callback(opened.close)
            login = unquote(proxy.username or ""), unquote(proxy.password or "")
            opened.sendall(connect_request(host_port(host, port), *login))
            with http.client.HTTPResponse(opened, method="CONNECT") as answer:
                answer.begin()
            if answer.status // 100 != 2:
                raise OSError(f"the proxy {name} answered {answer.status}")
            unless_open.pop_all()
        return opened

    def _judge(self, host: str, address: Address, secure: bool) -> None:
        name = host if host == str(address) else f"{host} ({address})"
        if _is_forbidden(address):
            raise ScrimpError(f"Refused: {name} {_NEVER}.")
        if not secure and not address.is_loopback:
            raise ScrimpError(f"Refused: {name} {_PLAIN}.")
        if _is_private(address) and not self._allow_private:
            raise ScrimpError(
                f"{name} is a private or loopback address."
                " Add --allow-private-network to permit it."
            )


def _read(response: http.client.HTTPResponse, deadline: float) -> Reply:
    if response.status in (301, 302, 303, 307, 308) and response.getheader("location"):
        return Reply(response.status, b"", response.headers["location"])
    body = bytearray()
    while chunk := response.read1(1 << 16):
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise OSError(f"the reply is over the limit of {MAX_REPLY_BYTES // 10**6} MB")
        if time.monotonic() > deadline:
            raise TimeoutError("timed out")
    if response.length:
        raise http.client.IncompleteRead(b"")
    return Reply(response.status, bytes(body), "")
