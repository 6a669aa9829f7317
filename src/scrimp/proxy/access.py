"""Who may use the proxy: programs on this machine, or anyone who has the token."""

import hmac
from urllib.parse import urlsplit

from scrimp.proxy.routing import Refused
from scrimp.system.company import is_loopback
from scrimp.wire.api import Headers

MIN_TOKEN = 16
TOKEN_HEADER = "x-scrimp-token"


def same_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def admit(target: str, headers: Headers, token: str, is_terminal: bool) -> str:
    """Returns the target with no token in it. A terminal's id is as good as the token."""
    host = headers.get("host", "")
    # A web page can send requests to loopback, directly or by pointing its own name there.
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        raise Refused(403, "requests from other web pages are refused.")
    foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if foreign and headers.get("sec-fetch-dest") != "document":
        raise Refused(403, "requests from other web pages are refused.")
    if not token:
        if not is_loopback(_host_name(host)):
            raise Refused(403, "the Host header is not this machine's. Use 127.0.0.1 or localhost.")
        return target
    given = headers.get(TOKEN_HEADER, "")
    if target.startswith("/k/"):
        length = token.count("/") + 1  # Base64 holds slashes.
        parts = target[3:].split("/", length)
        given, target = "/".join(parts[:length]), "/" + "".join(parts[length:])
    if not is_terminal and not same_secret(given, token):
        raise Refused(401, f"send the token in {TOKEN_HEADER}, or start the path with /k/TOKEN.")
    return target


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
