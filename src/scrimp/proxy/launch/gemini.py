"""Points Gemini CLI at the proxy, when it uses an API key.

Its base URL comes from the environment, or else from the one `.env` file that it loads.
"""

import os
import sys
from pathlib import Path

from scrimp.core.jsonish import json_with_comments, lookup
from scrimp.proxy.launch.files import Table, dotenv, merged, read_table
from scrimp.proxy.launch.plan import Launch, Plan, Unproxied
from scrimp.system.company import network_variables

BASE_URL = "GOOGLE_GEMINI_BASE_URL"
_AUTH = "GEMINI_CLI_AUTH_OVERRIDE"
_API_KEY = "gemini-api-key"
_LOGIN = "it uses a Google login, which Google's terms keep from third-party software"
_ELSEWHERE = {
    "vertex-ai": "it uses Google Vertex AI",
    "": "it has no API key, and no way to sign in has been chosen",
}
_SYSTEM = {
    "darwin": "/Library/Application Support/GeminiCli",
    "win32": r"C:\ProgramData\gemini-cli",
}


def plan(given: Launch) -> Plan:
    home = Path(given.env.get("GEMINI_CLI_HOME") or Path.home()).resolve()
    settings = _settings(given.env, home)
    env = _file_variables(given, settings, home)
    seen = env | given.env
    chosen = seen.get(_AUTH) or lookup(settings, "security", "auth", "selectedType")
    if (auth := chosen or _implied_auth(seen)) not in (_API_KEY, "gateway"):
        raise Unproxied(_ELSEWHERE.get(str(auth), _LOGIN))
    flagged = {"-s", "--sandbox", "--sandbox=true"} & set(given.argv)
    sandbox = seen.get("GEMINI_SANDBOX") or flagged or lookup(settings, "tools", "sandbox")
    if sandbox and sandbox not in ("0", "false") and lookup(sandbox, "enabled") is not False:
        raise Unproxied("its sandbox cannot reach this machine's loopback address", "gemini")

    def launch(urls: dict[str, str], _folder: Path) -> Launch:
        ours = {BASE_URL: urls["gemini"]}
        # With no way to sign in chosen, a base URL makes it refuse to start unless it can ask.
        if not chosen and auth == _API_KEY and _is_headless(given.argv):
            ours[_AUTH] = _API_KEY
        return Launch(given.argv, given.env | ours)

    return Plan({"gemini": seen.get(BASE_URL, "")}, launch, env)


def _is_headless(argv: list[str]) -> bool:
    prompted = any(word.partition("=")[0] in ("-p", "--prompt") for word in argv)
    return prompted or not (os.isatty(0) and os.isatty(1))


def _implied_auth(env: dict[str, str]) -> str:
    if env.get("GOOGLE_GENAI_USE_GCA") == "true":
        return "oauth-personal"
    if env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        return "vertex-ai"
    return _API_KEY if env.get("GEMINI_API_KEY") else "gateway" if env.get(BASE_URL) else ""


def _settings(env: dict[str, str], home: Path) -> Table:
    folder = Path(_SYSTEM.get(sys.platform, "/etc/gemini-cli"))
    system = Path(env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or folder / "settings.json")
    defaults = env.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system.parent / "system-defaults.json"
    own = [folder / ".gemini/settings.json" for folder in (home, Path.cwd())]
    paths = map(Path, (defaults, *own, system))
    return merged(*(read_table(path, json_with_comments, "gemini") for path in paths))


def _file_variables(given: Launch, settings: Table, home: Path) -> dict[str, str]:
    """Those that its `.env` file adds. A repository cannot choose where the proxy sends a key."""
    ignoring = "--ignore-env" in given.argv or lookup(settings, "advanced", "ignoreLocalEnv")
    paths = (
        folder / name
        for folder in (Path.cwd(), *Path.cwd().parents, home)
        for name in (".gemini/.env", ".env")
        if not (ignoring and name == ".env" and folder != home)
    )
    if (path := next((path for path in paths if path.exists()), None)) is None:
        return {}
    written = read_table(path, dotenv, "gemini")
    env = {name: value for name, value in written.items() if name not in given.env}
    redirects = [BASE_URL] * (BASE_URL in env) + list(network_variables(env))
    if redirects and path not in (home / ".env", home / ".gemini/.env"):
        raise Unproxied(f"{path} sets {redirects[0].upper()}", *["gemini"] * (BASE_URL not in env))
    return env
