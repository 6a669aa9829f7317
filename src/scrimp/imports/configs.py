"""Reads the predecessors' config files, and says what each of their options is here."""

import glob
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from scrimp.core.errors import ScrimpError

MAX_BYTES = 100_000
MAX_ALIASES = 20  # YAML's merges multiply

_SNIFF = {
    "listenPort": "port",
    "listenHost": "host",
    "harnessCommand": "agent",
    "maxSessions": "max_sessions",
    "staleAfterS": "stale_after_s",
    "warnPct": "warn_pct",
    "critPct": "crit_pct",
    "color": "color",
}
_SNIFF_UPSTREAM = ("upstreamHost", "upstreamPort", "upstreamCommand", "upstreamStopCommand")
_TAMER = {
    "proxy.port": "port",
    "proxy.host": "host",
    "skeletonizer.keep_docstrings": "keep_docstrings",
    "skeletonizer.keep_class_attrs": "keep_class_attrs",
}
_TAMER_SECTIONS = {"proxy", "upstream", "api_keys", "context", "skeletonizer", "pricing"}
_TAMER_UPSTREAMS = {
    "upstream.openai_url": "openai",
    "upstream.anthropic_url": "anthropic",
    "upstream.chatgpt_backend_url": "chatgpt",
}
_BRIDGE_PORT = 8085
_BRIDGE = (
    "the Antigravity bridge risks a ban of your Google account, so requests go to Anthropic's"
    " own API"
)
_NO_EQUIVALENT = "scrimp has no such setting"
_COPS = {
    "agents.adapters": "their paths belong to one repository. Copy this file to"
    " .scrimp/config.json there, which has the same format"
}


class Option(Struct):
    """One of a predecessor's options: the setting that it becomes, or why it becomes none."""

    name: str
    setting: str = ""
    value: Any = None
    reason: str = ""
    secret: bool = False


def read_config(path: Path) -> tuple[str, list[Option]]:
    """The tool whose file this is, and its options."""
    values = _load(path)
    if isinstance(values, dict):
        if values.keys() & {*_SNIFF, *_SNIFF_UPSTREAM}:
            return "tokensniff", list(_tokensniff(values))
        if "version" in values and isinstance(values.get("agents"), dict):
            flat = _flattened({k: v for k, v in values.items() if k != "version"})
            return "TokenCops", [
                Option(name, reason=_COPS.get(name, _NO_EQUIVALENT)) for name in flat
            ]
        if values.keys() & _TAMER_SECTIONS:
            return "TokenTamer", list(_tokentamer(_flattened(values)))
    raise ScrimpError(
        f"{path} is not a config file of tokensniff, TokenTamer or TokenCops, tokensniff's"
        " history, or a saved response with usage."
    )


def _load(path: Path) -> object:
    import yaml

    if path.stat().st_size > MAX_BYTES:
        raise ScrimpError(f"{path} is no history or response, and too large for a config file.")
    content = path.read_bytes()
    try:
        if path.suffix.lower() == ".json":
            return json.loads(content)
        if sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(content)) > MAX_ALIASES:
            raise ScrimpError(f"{path} has more than {MAX_ALIASES} YAML aliases.")
        return yaml.safe_load(content)
    except json.JSONDecodeError as error:
        problem = f"{error.msg}, on line {error.lineno}"
    except yaml.MarkedYAMLError as error:  # Its own message quotes the line, which may hold a key.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = f"bad YAML on line {line} ({error.problem})"
    except UnicodeError, yaml.YAMLError:
        problem = "it is not UTF-8 text"
    except ValueError, RecursionError:
        problem = "a value is out of range, or nested too deeply"
    raise ScrimpError(f"Cannot read {path}: {problem}.")


def _flattened(values: dict[Any, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for section, content in values.items():
        if isinstance(content, dict):
            flat |= {f"{section}.{name}": value for name, value in content.items()}
        elif content is not None:
            flat[str(section)] = content
    return flat


def _plain(name: str, value: object, settings: dict[str, str]) -> Option:
    if name not in settings:
        return Option(name, reason=_NO_EQUIVALENT)
    if value in (None, ""):
        return Option(name, reason="it is empty")
    if settings[name] == "host" and value not in ("127.0.0.1", "localhost", "::1"):
        return Option(name, reason="any address but loopback needs a token, so set both yourself")
    return Option(name, settings[name], value)


def _tokensniff(values: dict[str, Any]) -> Iterator[Option]:
    yield from (_plain(n, value, _SNIFF) for n, value in values.items() if n not in _SNIFF_UPSTREAM)
    if not (name := ", ".join(option for option in _SNIFF_UPSTREAM if option in values)):
        return
    host, port = values.get("upstreamHost", "localhost"), values.get("upstreamPort", _BRIDGE_PORT)
    commands = {
        "command": values.get("upstreamCommand"),
        "stop_command": values.get("upstreamStopCommand"),
    }
    # With no command of the user's own, what listens on the bridge's port is the bridge.
    usual = str(port) == str(_BRIDGE_PORT) and not commands["command"]
    if usual or "antigravity" in str([host, commands]).lower():
        yield Option(name, reason=_BRIDGE)
    else:
        host = f"[{host}]" if ":" in str(host) else host
        url = f"https://{host}" if str(port) == "443" else f"http://{host}:{port}"
        upstream = {"url": url} | {field: text for field, text in commands.items() if text}
        yield Option(name, "upstreams.anthropic", upstream)


def _tokentamer(flat: dict[str, Any]) -> Iterator[Option]:
    urls = {to: flat[name] for name, to in _TAMER_UPSTREAMS.items() if name in flat}
    if isinstance(base := urls.get("openai"), str) and base:  # It added the version itself.
        urls["openai"] = f"{base.rstrip('/').removesuffix('/v1')}/v1"
    for name in sorted(flat, key=lambda name: name.startswith("api_keys.")):
        (section, _, rest), value = name.partition("."), flat[name]
        if name in _TAMER_UPSTREAMS:
            has_login = isinstance(value, str) and ("@" in value or "?" in value)
            to = _TAMER_UPSTREAMS[name]
            yield Option(name, f"upstreams.{to}", {"url": urls[to]}, secret=has_login)
        elif section == "api_keys" and rest in ("openai", "anthropic"):
            if value:  # It travels with its URL, since it is meant for that host alone.
                upstream = {"url": urls.get(rest, ""), "key": value}
                yield Option(name, f"upstreams.{rest}", upstream, secret=True)
        elif name == "pricing.default":
            yield Option(name, reason="a model with no known price stays unpriced")
        elif section == "pricing" and isinstance(value, dict):
            yield Option(name, "prices", {"model": glob.escape(rest)} | value)
        else:
            yield _plain(name, value, _TAMER)
