"""Where requests go: the providers' own APIs, unless the user names something else."""

import os
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from scrimp.core.errors import ScrimpError

#: Each is the base URL as that vendor's SDK takes it.
OFFICIAL = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
    "chatgpt": "https://chatgpt.com/backend-api/codex",
    "gemini": "https://generativelanguage.googleapis.com",
}
_RESERVED = re.compile(r"t|k|api|health|dashboard|v\d.*")


class Upstream(Struct, forbid_unknown_fields=True, frozen=True, omit_defaults=True):
    url: str = ""  # may be left out for a vendor's own API
    command: str | list[str] = ""  # starts it when nothing is listening there
    stop_command: str | list[str] = ""
    health: str = ""  # a path that answers once it is ready; by default an open port will do
    key_variable: str = ""  # names a key to supply when a request has none
    key: str = ""

    def supplied_key(self) -> str:
        """The variable beats the file, as it does for every setting."""
        return os.environ.get(self.key_variable) or self.key


def all_upstreams(configured: Mapping[str, str | Upstream]) -> dict[str, Upstream]:
    upstreams = {name: Upstream(url) for name, url in OFFICIAL.items()}
    for name, given in configured.items():
        if not re.fullmatch(r"[a-z][a-z0-9_-]*", name) or _RESERVED.fullmatch(name):
            raise ScrimpError(f"{name!r} cannot name an upstream. Choose another lower-case word.")
        upstream = Upstream(given) if isinstance(given, str) else given
        url = checked_url(upstream.url or OFFICIAL.get(name, ""), f"The upstream {name}")
        if name == "openai" and not urlsplit(url).path:
            url += "/v1"
        upstreams[name] = replace(upstream, url=url)
    return upstreams


def checked_url(url: str, what: str) -> str:
    try:
        parts = urlsplit(url := url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    except ValueError:
        pass
    raise ScrimpError(f"{what} needs a URL that starts with http:// or https:// and names a host.")


def local_port(url: str) -> int | None:
    parts = urlsplit(url)
    return parts.port if parts.hostname in ("127.0.0.1", "localhost", "::1") else None


def with_flags(
    configured: Mapping[str, str | Upstream], flags: tuple[str, ...]
) -> dict[str, str | Upstream]:
    """Apply `--upstream NAME=URL`, where the URL may be the name of another upstream."""
    merged = dict(configured)
    for flag in flags:
        name, equals, target = flag.partition("=")
        if not equals or "/" in name:
            raise ScrimpError("--upstream takes NAME=URL, such as anthropic=http://localhost:8085.")
        merged[name] = configured.get(target, target)
    return merged
