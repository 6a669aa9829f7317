"""Points OpenCode at the proxy.

Anthropic and OpenAI have variables, which any `baseURL` in its settings beats. Each `baseURL` in
the user's own settings is overridden by inline settings, which beat the files.
"""

import re
from pathlib import Path

import msgspec

from scrimp.core.jsonish import BAD_DATA, json_with_comments, lookup
from scrimp.proxy.launch import command
from scrimp.proxy.launch.files import Table, merged, read_table, read_text
from scrimp.proxy.launch.plan import Launch, Plan, Unproxied

_INLINE = "OPENCODE_CONFIG_CONTENT"
_UPSTREAMS = ("anthropic", "openai")
_FILES = ("opencode.json", "opencode.jsonc")
_VERSIONED = re.compile(r"/v1/?$").search
_PLAIN_URL = re.compile(r"https?://[^{}]+").fullmatch
_SIGNS_REQUESTS = re.compile(r"bedrock|vertex|azure").search


def plan(given: Launch) -> Plan:
    try:
        inline = json_with_comments(given.env.get(_INLINE, ""))
    except BAD_DATA:
        raise Unproxied(f"{_INLINE} is not valid JSON", *_UPSTREAMS) from None
    providers = merged(*_own_settings(given.env), inline).get("provider")
    own = {
        f"opencode-{number}": (name, base)
        for number, name in enumerate(providers if isinstance(providers, dict) else ())
        if (base := _base_url(lookup(providers, name), given.env)) and not _SIGNS_REQUESTS(name)
    }
    names = {name: command.VARIABLES[name] for name in _UPSTREAMS}
    if not _VERSIONED(given.env.get("ANTHROPIC_BASE_URL") or "/v1"):
        del names["anthropic"]  # OpenCode adds no version to it, so it is meant for another client.
    command.check_env_files(given)
    variables = command.by_variables(given, names)

    def launch(urls: dict[str, str], folder: Path) -> Launch:
        env = variables.launch(urls, folder).env
        ours = {
            name: {"options": {"baseURL": urls[key] + ("/v1" if _VERSIONED(base) else "")}}
            for key, (name, base) in own.items()
        }
        if ours:
            env[_INLINE] = msgspec.json.encode(merged(inline, {"provider": ours})).decode()
        return Launch(given.argv, env)

    bases = variables.bases | {key: base for key, (_, base) in own.items()}
    # The proxy knows Anthropic's API by its whole path, so the version is left to the request.
    roots = {key: base.rstrip("/").removesuffix("/v1") for key, base in bases.items()}
    return Plan(roots | {"openai": bases["openai"]}, launch)


def _base_url(provider: object, env: dict[str, str]) -> str:
    written = str(lookup(provider, "options", "baseURL"))
    base = re.sub(r"\{env:(\w+)\}", lambda found: env.get(found[1], ""), written)
    return base if _PLAIN_URL(base) else ""


def _own_settings(env: dict[str, str]) -> list[Table]:
    here, home = Path.cwd(), Path.home()
    config = Path(env.get("XDG_CONFIG_HOME") or home / ".config", "opencode")
    paths = [config / name for name in ("config.json", *_FILES)]
    paths += [Path(env["OPENCODE_CONFIG"])] if env.get("OPENCODE_CONFIG") else []
    for own in filter(None, (str(home / ".opencode"), env.get("OPENCODE_CONFIG_DIR"))):
        paths += [Path(own, name) for name in _FILES]
    for folder in (here, *here.parents):
        for path in (folder / inner / name for inner in ("", ".opencode") for name in _FILES):
            if path not in paths and "baseURL" in read_text(path):
                raise Unproxied(f"{path} sets baseURL")
    return [read_table(path, json_with_comments, *_UPSTREAMS) for path in paths]
