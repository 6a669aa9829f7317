"""Points Codex at the proxy, with a `-c` override.

Its settings come from, in rising order: the system's, the user's, a profile, the project's, `-c`,
and the administrator's.
"""

import base64
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from scrimp.core.jsonish import BAD_DATA, json_with_comments, lookup, toml_table
from scrimp.proxy.launch.files import Table, merged, project_folders, read_table
from scrimp.proxy.launch.plan import Launch, Plan, Unproxied
from scrimp.proxy.routing import CODEX_PATH

_REDIRECTS = ("openai_base_url", "chatgpt_base_url", "model_provider", "model_providers", "profile")
_ELSEWHERE = {
    "--oss": "it uses a local model",
    "--remote": "it runs on a remote server",
    "--cloud": "it runs on Codex Cloud",
}
_UPSTREAMS = ("openai", "chatgpt")
_PERSONAL_PLANS = ("free", "go", "plus", "pro", "prolite", "team")


def plan(given: Launch) -> Plan:
    argv = given.argv
    for flag, reason in _ELSEWHERE.items():
        if any(word.partition("=")[0] == flag for word in _options(argv)):
            raise Unproxied(reason)
    home = Path(given.env.get("CODEX_HOME") or Path.home() / ".codex")
    config = _config(given, home)
    key, base = _base_url(config)
    bases = {"openai": base} if base else {"openai": "", "chatgpt": _backend(config, home, given)}
    # Codex drops the overrides that come before a subcommand if any come after it.
    place = max((end for end, _ in _values(argv, "-c", "--config")), default=1)

    def launch(urls: dict[str, str], _folder: Path) -> Launch:
        url = urls["openai"]
        if not base or base.rstrip("/").endswith(CODEX_PATH):
            url = url.removesuffix(CODEX_PATH) + CODEX_PATH
        return Launch([*argv[:place], "-c", f"{key}={url}", *argv[place:]], given.env)

    return Plan(bases, launch)


def _base_url(config: Table) -> tuple[str, str]:
    """The setting that holds it, and its value."""
    name = str(config.get("model_provider", "openai"))
    if name == "openai":
        return "openai_base_url", str(config.get("openai_base_url") or "")
    provider = lookup(config, "model_providers", name)
    if "bedrock" in name.lower() or lookup(provider, "aws") is not None:
        raise Unproxied("it uses Amazon Bedrock")
    if not lookup(provider, "base_url") or not re.fullmatch(r"[\w-]+", name):
        raise Unproxied(f"the base URL of its provider {name} cannot be overridden")
    return f"model_providers.{name}.base_url", str(provider["base_url"])


def _config(given: Launch, home: Path) -> Table:
    argv, system = given.argv, Path("/etc/codex")
    if sys.platform == "win32":
        system = Path(given.env.get("PROGRAMDATA", r"C:\ProgramData"), "OpenAI", "Codex")
    here = Path(_last(argv, "-C", "--cd")).resolve()
    theirs = [folder / ".codex/config.toml" for folder in project_folders(here)]
    theirs += [system / "requirements.toml", system / "managed_config.toml"]
    for path in (*theirs, home / "managed_config.toml"):
        # Started in the home folder, the project's file is the user's.
        table = {} if path.parent == home.resolve() and path in theirs else _read(path)
        if name := next((name for name in _REDIRECTS if name in table), None):
            raise Unproxied(f"{path} sets {name}")

    config = _read(system / "config.toml")
    if "--ignore-user-config" not in _options(argv):
        config = merged(config, _read(home / "config.toml"))
    flags = merged(*(_override(text) for _, text in _values(argv, "-c", "--config")))
    if profile := _last(argv, "-p", "--profile") or flags.get("profile") or config.get("profile"):
        inline = lookup(config, "profiles", str(profile))  # as older versions kept them
        config = merged(config, inline if isinstance(inline, dict) else {})
        config = merged(config, _read(home / f"{profile}.config.toml"))
    return merged(config, flags)


def _backend(config: Table, home: Path, given: Launch) -> str:
    """Of a ChatGPT login. Behind any base URL, Codex stops applying a workspace's data region."""
    if not (given.env.get("CODEX_API_KEY") and "exec" in given.argv):
        login = read_table(home / "auth.json", json_with_comments, *_UPSTREAMS)
        if not login and config.get("cli_auth_credentials_store") in ("keyring", "auto"):
            raise Unproxied("its login is in the keyring, and may be tied to a data region")
        token = lookup(login, "tokens", "id_token")
        if given.env.get("CODEX_ACCESS_TOKEN") or (token and _plan(token) not in _PERSONAL_PLANS):
            raise Unproxied("its ChatGPT workspace may be tied to a data region")
    origin = re.match(r"https?://[^/]+", str(config.get("chatgpt_base_url", "")))
    return origin[0] + CODEX_PATH if origin else ""


def _plan(token: object) -> object:
    try:
        claims = base64.urlsafe_b64decode(str(token).split(".")[1] + "==")
        return lookup(
            msgspec.json.decode(claims), "https://api.openai.com/auth", "chatgpt_plan_type"
        )
    except (IndexError, *BAD_DATA):
        return None


def _read(path: Path) -> Table:
    return read_table(path, toml_table, *_UPSTREAMS)


def _override(text: str) -> Table:
    """A value that is not TOML is taken as a string."""
    key, _, written = (part.strip() for part in text.partition("="))
    try:
        value = tomllib.loads(f"value = {written}")["value"]
    except BAD_DATA:
        value = written.strip("\"'")
    first, *nested = key.split(".")
    for name in reversed(nested):
        value = {name: value}
    return {first: value}


def _options(argv: list[str]) -> list[str]:
    return argv[: argv.index("--")] if "--" in argv else argv


def _values(argv: list[str], short: str, long: str) -> Iterator[tuple[int, str]]:
    """Each value of an option, with the position of the word after it."""
    words = enumerate(_options(argv), 1)
    for end, word in words:
        if word in (short, long):
            yield next(words, (end - 1, ""))
        elif word.startswith((short, f"{long}=")):
            yield end, word.removeprefix(long if word[1] == "-" else short).removeprefix("=")


def _last(argv: list[str], short: str, long: str) -> str:
    return max(_values(argv, short, long), default=(0, ""))[1]
