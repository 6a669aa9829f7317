"""Whether a host is reached through a company's proxy, decided as the agents decide it."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from yarl import URL

from scrimp.system.company import proxy_for


def corporate_proxy(url: URL, network: dict[str, str]) -> str | None:
    # aiohttp's `trust_env` would also send the passwords in ~/.netrc.
    host = url.host or ""
    proxy = proxy_for(url.scheme, host, url.port, network)
    if proxy and any(covers(entry, host, url.port) for entry in no_proxy_entries(network)):
        return None
    return proxy


def no_proxy_entries(network: dict[str, str]) -> list[str]:
    return network.get("no_proxy", "").replace(",", " ").split()


def covers(entry: str, host: str, port: int | None) -> bool:
    """Python itself reads neither `*.example.com` nor `10.0.0.0/8`."""
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    domain = entry[1:] if entry.startswith("*.") else entry
    return bool(proxy_bypass_environment(f"{host}:{port}", {"no": domain}))
