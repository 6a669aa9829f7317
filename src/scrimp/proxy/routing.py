"""Chooses a request's upstream, and never one that belongs to a vendor other than its key's."""

import re
from urllib.parse import unquote, urlsplit

from msgspec import Struct
from multidict import CIMultiDict

from scrimp.config.upstreams import OFFICIAL, Upstream
from scrimp.proxy.terminals import Terminal
from scrimp.wire.api import Headers

#: Codex turns some features off unless its base URL ends in this, so ours may.
CODEX_PATH = urlsplit(OFFICIAL["chatgpt"]).path

_KEY_HEADERS = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}
_KEY_FORMS = re.compile(
    r"(?P<anthropic>sk-ant-)|(?P<gemini>AIza|ya29\.)|(?P<openai>sk-(?:proj|svcacct|admin)-)"
    r"|(?P<other>sk-or-|gsk_|xai-|hf_|pplx-|nvapi-|csk-|fw_|gh[a-z]_|github_pat_)"
)
_PATHS = re.compile(
    r"(?P<anthropic>/v1/messages|/api/hello)|(?P<gemini>(?:/upload)?/v1(?:beta|alpha)/|/v1/models/.*:)"
    r"|(?P<openai>(?:/v1)?/(?:chat/completions|responses|completions|embeddings)\b)"
)
_OFFICIAL_HOSTS = {urlsplit(url).hostname: name for name, url in OFFICIAL.items()}
_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie|password", re.I).search
_KEY_IN_QUERY = re.compile(r"[?&]key=([^&]+)")


class Refused(Exception):
    """The proxy answers this itself, in the shape of the client's API."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Route(Struct):
    terminal: Terminal
    upstream: Upstream
    vendor: str  # whose API the client speaks, if that can be told
    path: str  # with no prefix of ours, and no query
    url: str


def credential(headers: Headers, target: str) -> str:
    bearer = headers.get("authorization", "").rpartition(" ")[2]
    in_query = _KEY_IN_QUERY.search(target)
    keys = (headers.get(name) for name in (*_KEY_HEADERS.values(), "api-key"))
    return next(filter(None, keys), "") or bearer or (in_query[1] if in_query else "")


def possible_credentials(route: Route, headers: Headers) -> list[str]:
    """All that an upstream was given and should not have quoted back, the longest first."""
    url = urlsplit(route.url)
    given = [value for name, value in headers.items() if _SECRET_HEADER(name)]
    given += [url.password or "", route.upstream.supplied_key() or ""]
    given += [pair.partition("=")[2] for pair in url.query.split("&")]
    words = {word for each in given for word in re.split(r"[\s;]", f"{each} {unquote(each)}")}
    return sorted((word for word in words if len(word) >= 8), key=len, reverse=True)


def vendor_of(target: str, headers: Headers) -> str:
    """By the headers that only one vendor's clients send, then the path, then the key."""
    if "chatgpt-account-id" in headers:
        return "chatgpt"
    if "anthropic-version" in headers or "x-api-key" in headers:
        return "anthropic"
    if "x-goog-api-key" in headers or _KEY_IN_QUERY.search(target):
        return "gemini"
    key = credential(headers, target)
    found = _PATHS.match(target) or _KEY_FORMS.match(key)
    if found and found.lastgroup != "other":
        return found.lastgroup or ""
    openai = headers.get("user-agent", "").startswith(("OpenAI/", "AsyncOpenAI/", "codex"))
    return "openai" if openai or "openai-organization" in headers else ""


def route(terminal: Terminal, target: str, headers: Headers) -> Route:
    """`target` is the path and query, after any terminal or token."""
    if not target.startswith("/"):
        raise Refused(400, "this is a base URL, and cannot be used as HTTP_PROXY.")
    name = re.split(r"[/?]", target[1:], maxsplit=1)[0]
    if named := name in terminal.upstreams:
        target = target[1 + len(name) :]
    vendor = vendor_of(target, headers)
    if target.startswith(f"{CODEX_PATH}/") and (not named or name in ("openai", "chatgpt")):
        target, vendor = target.removeprefix(CODEX_PATH), vendor or "openai"
    elif name == "anthropic" and target.startswith("/messages"):
        target = f"/v1{target}"  # Some clients take the version to be part of the base URL.
    if not named and not vendor:
        raise Refused(
            404,
            "cannot tell which provider this request is for. Start the base URL's path with one"
            f" of: {', '.join(f'/{name}' for name in terminal.upstreams)}.",
        )
    name = name if named else vendor
    upstream = terminal.upstreams[name]
    if name == "openai" and vendor == "chatgpt" and upstream.url == OFFICIAL["openai"]:
        upstream = terminal.upstreams["chatgpt"]
    _check_key(upstream, headers, target)

    base = urlsplit(upstream.url)
    path, _, query = target.partition("?")
    # An OpenAI base URL includes the version, and a client that was given ours may add one too.
    versioned = re.search(r"/v\d\w*$|/backend-api/codex$", base.path)
    rest = path[3:] if versioned and vendor != "anthropic" and path.startswith("/v1/") else path
    query = "&".join(filter(None, (base.query, query)))
    url = f"{base.scheme}://{base.netloc}{base.path}{rest}{'?' if query else ''}{query}"
    return Route(terminal, upstream, vendor or name, path, url)


def _check_key(upstream: Upstream, headers: Headers, target: str) -> None:
    host = urlsplit(upstream.url).hostname
    if not (owner := _OFFICIAL_HOSTS.get(host)):
        return
    keys = [headers.get("authorization", "").rpartition(" ")[2], credential(headers, target)]
    owners = {form.lastgroup for key in keys if (form := _KEY_FORMS.match(key))}
    owners |= {vendor for vendor, name in _KEY_HEADERS.items() if name in headers}
    owners |= {"openai"} if "chatgpt-account-id" in headers else set()
    if owners - {"openai" if owner == "chatgpt" else owner}:
        raise Refused(
            403,
            f"this request carries another vendor's key, so it was not sent to {host}."
            " Name the right upstream with --upstream NAME=URL, and use /NAME in the base URL.",
        )


def supply_key(route: Route, headers: CIMultiDict[str]) -> None:
    """Only for an upstream that the user gave a key, and a request that has none."""
    key = route.upstream.supplied_key()
    if key and not credential(headers, route.url):
        name = _KEY_HEADERS.get(route.vendor)
        headers[name or "Authorization"] = key if name else f"Bearer {key}"
