"""Addresses, and a company's proxy and authorities as the environment describes them."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import ssl

CA_FILE_VARIABLES = (
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CODEX_CA_CERTIFICATE",
)
TRUST_VARIABLES = (*CA_FILE_VARIABLES, "SSL_CERT_DIR")
_PROXY_VARIABLES = ("https_proxy", "http_proxy", "all_proxy", "no_proxy")
#: Under `--ssl`, HTTPS_PROXY names this user, and this variable keeps the proxy that it replaced.
PROXY_USER, OUTER_PROXY = "scrimp-ssl", "SCRIMP_OUTER_PROXY"


def network_variables(env: dict[str, str]) -> dict[str, str]:
    """Those that say how to reach the internet."""
    proxies = {name: env.get(name) or env.get(name.upper(), "") for name in _PROXY_VARIABLES}
    if proxies["https_proxy"].startswith(f"http://{PROXY_USER}:"):  # We would call ourselves.
        proxies["https_proxy"] = env.get(OUTER_PROXY, "")
    trust = {name: env.get(name, "") for name in TRUST_VARIABLES}
    return {name: value for name, value in (proxies | trust).items() if value}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def proxy_for(scheme: str, host: str, port: int | None, network: dict[str, str]) -> str | None:
    name = "https_proxy" if scheme in ("https", "wss") else "http_proxy"
    proxy = network.get(name) or network.get("all_proxy")
    if not proxy or is_loopback(host):
        return None
    if any(covers(entry, host, port) for entry in no_proxy_entries(network)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def no_proxy_entries(network: dict[str, str]) -> list[str]:
    return network.get("no_proxy", "").replace(",", " ").split()


def covers(entry: str, host: str, port: int | None) -> bool:
    """Python itself reads neither `*.example.com` nor `10.0.0.0/8`."""
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    domain = entry[1:] if entry.startswith("*.") else entry
    return bool(proxy_bypass_environment(f"{host}:{port}", {"no": domain}))


def connect_request(target: str, user: str | None, password: str | None) -> bytes:
    """Asks a proxy for a tunnel to HOST:PORT."""
    from base64 import b64encode

    head = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n"
    if user:
        login = b64encode(f"{user}:{password or ''}".encode()).decode()
        head += f"Proxy-Authorization: Basic {login}\r\n"
    return f"{head}\r\n".encode()


def trusting(network: dict[str, str]) -> ssl.SSLContext:
    import ssl

    import certifi

    context = ssl.create_default_context()
    # Some builds of Python find no system certificates, and agents bring their own.
    context.load_verify_locations(certifi.where(), network.get("SSL_CERT_DIR"))
    # Corporate authorities often lack the extensions that strict checking wants.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    for file in filter(None, map(network.get, CA_FILE_VARIABLES)):
        with suppress(OSError):  # The agents ignore a file that they cannot load, too.
            context.load_verify_locations(file)
    return context


def host_port(host: str, port: object) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def reachable(host: str) -> str:
    """Where this machine finds a server that listens on `host`."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
