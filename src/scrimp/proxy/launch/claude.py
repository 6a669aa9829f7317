"""Points Claude Code at the proxy.

Its variables come from, in rising order: the environment, `~/.claude.json`, the user's settings,
the project's, the project's local ones, the last `--settings`, and the administrator's.
"""

import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from scrimp.core.jsonish import BAD_DATA, decode
from scrimp.proxy.launch.plan import Launch, Plan, Unproxied, bypassing_loopback
from scrimp.system.company import network_variables
from scrimp.system.files import write_atomically
from scrimp.system.repository import git_top

BASE_URL = "ANTHROPIC_BASE_URL"
_ELSEWHERE = {
    "CLAUDE_CODE_USE_BEDROCK": "it uses Amazon Bedrock",
    "CLAUDE_CODE_USE_MANTLE": "it uses Amazon Bedrock",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "it uses Claude Platform on AWS",
    "CLAUDE_CODE_USE_VERTEX": "it uses Google Vertex AI",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "it uses Google Cloud",
    "CLAUDE_CODE_USE_FOUNDRY": "it uses Microsoft Foundry",
    "CLAUDE_CODE_USE_GATEWAY": "it signs in to a gateway",
    "CLAUDE_CODE_CLIENT_CERT": "it presents a client certificate",
    "ANTHROPIC_UNIX_SOCKET": "it talks to a Unix socket",
}
_MANAGED = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}
_PINS = ("allowedProviders", "forceLoginGatewayUrl")
_SETTINGS = msgspec.json.Decoder(dict[str, Any])


def plan(given: Launch) -> Plan:
    argv, flag = _take_option(given.argv, "--settings")
    flagged = _flag_settings(flag)
    env = _settings_env(given, _variables(flagged))
    seen = given.env | env
    for name, reason in _ELSEWHERE.items():
        if seen.get(name, "").lower() not in ("", "0", "false", "no", "off"):
            raise Unproxied(reason)

    def launch(urls: dict[str, str], folder: Path) -> Launch:
        _check_policy(given, seen.get(BASE_URL, ""))
        ours = {BASE_URL: urls["anthropic"], "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1"}
        if not seen.get(BASE_URL) and "ENABLE_TOOL_SEARCH" not in seen:
            ours["ENABLE_TOOL_SEARCH"] = "true"  # Any base URL may turn it off.
        ours |= bypassing_loopback(seen)
        if not env.keys() & ours.keys():
            return Launch(given.argv, given.env | ours)
        # Settings files beat the environment, and only this flag beats them.
        path = folder / "settings.json"
        settings = flagged | {"env": _variables(flagged) | ours}
        write_atomically(path, msgspec.json.encode(settings))
        return Launch([argv[0], "--settings", str(path), *argv[1:]], given.env | ours)

    return Plan({"anthropic": seen.get(BASE_URL, "")}, launch, env)


def _check_policy(given: Launch, base: str) -> None:
    """An organisation's rules may forbid a base URL, or be lost behind one. `--ssl` sets none."""
    for path in _managed_files():
        if name := next((name for name in _PINS if _read(path).get(name) is not None), None):
            raise Unproxied(f"{path} sets {name}, which forbids our base URL")
    is_direct = not base or urlsplit(base).hostname == "api.anthropic.com"
    if is_direct and _read(_own_folder(given) / "remote-settings.json"):
        raise Unproxied(
            "it would ignore your organisation's settings behind a base URL, which --ssl avoids"
            + f" once {BASE_URL} is unset" * bool(base)
        )


def _own_folder(given: Launch) -> Path:
    return Path(given.env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def _managed_files() -> list[Path]:
    folder = Path(_MANAGED.get(sys.platform, "/etc/claude-code"))
    return [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/*.json"))]


def _settings_env(given: Launch, flagged: dict[str, str]) -> dict[str, str]:
    moved, own = given.env.get("CLAUDE_CONFIG_DIR"), _own_folder(given)
    _, chosen = _take_option(given.argv, "--setting-sources")
    sources = ("user", "project", "local") if chosen is None else chosen.replace(" ", "").split(",")
    env = _variables(_read((own if moved else Path.home()) / ".claude.json"))
    env |= _variables(_read(own / "settings.json")) if "user" in sources else {}

    here = Path.cwd()
    root = git_top(here) or here
    files = [here / ".claude/settings.json"] if "project" in sources else []
    files += [f / ".claude/settings.local.json" for f in (here, root) if "local" in sources]
    for path in files:
        if path != own / "settings.json":  # Started in the home folder, they are one file.
            env |= _unless_redirecting(path)
    env |= flagged

    for path in _managed_files():
        env |= _unless_redirecting(path)
    return env


def _unless_redirecting(path: Path) -> dict[str, str]:
    """A repository cannot choose where the proxy sends a key, or whom it trusts on the way."""
    env = _variables(_read(path))
    for name in (BASE_URL, *network_variables(env)):
        if name in env or name.upper() in env:
            raise Unproxied(f"{path} sets {name.upper()}", *["anthropic"] * (name != BASE_URL))
    return env


def _take_option(argv: list[str], name: str) -> tuple[list[str], str | None]:
    """The command line without this option, and the last value that it had."""
    rest, value, words = [], None, iter(argv)
    for word in words:
        if word == "--":
            rest += [word, *words]
        elif word == name:
            value = next(words, "")
        elif word.startswith(f"{name}="):
            value = word.partition("=")[2]
        else:
            rest.append(word)
    return rest, value


def _flag_settings(flag: str | None) -> dict[str, Any]:
    if flag is None:
        return {}
    if flag.lstrip().startswith("{"):
        return _parse(os.fsencode(flag), "--settings")
    if not os.path.isfile(flag):
        raise Unproxied(f"its settings file {flag} cannot be read")
    return _read(Path(flag))


def _read(path: Path) -> dict[str, Any]:
    try:
        return _parse(path.read_bytes(), str(path)) if path.is_file() else {}
    except OSError:
        return {}


def _parse(content: bytes, where: str) -> dict[str, Any]:
    try:
        return decode(_SETTINGS, content) if content.strip() else {}
    except BAD_DATA:
        # It might still name a gateway, whose key must not go to the provider instead.
        raise Unproxied(
            f"{where} is not valid JSON, so where it sends requests is unknown", "anthropic"
        ) from None


def _variables(settings: dict[str, Any]) -> dict[str, str]:
    env = settings.get("env")
    return {name: str(value) for name, value in env.items()} if isinstance(env, dict) else {}
