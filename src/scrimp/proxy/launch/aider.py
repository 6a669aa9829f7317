"""Points Aider at the proxy, through the variables that LiteLLM reads.

Aider's own files and flags beat the environment, so one that names a host is never overridden.
"""

import re
from pathlib import Path

from scrimp.proxy.launch import command
from scrimp.proxy.launch.files import project_folders, read_text
from scrimp.proxy.launch.plan import Launch, Plan, Unproxied

#: In each pair the first wins. Only the other is ever added, so a file can beat it with either.
_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"),
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "gemini": ("GEMINI_API_BASE",),
}
_FILES = (".env", ".aider.conf.yml", ".aider.model.settings.yml")
_REDIRECT = re.compile(
    r"^[^#\n]*?((?:anthropic|openai|gemini)[_-](?:api[_-]base|base_url)|\bapi_base|https?_proxy)",
    re.I | re.M,
).search


def plan(given: Launch) -> Plan:
    own = [name for name in given.env if name.startswith("AIDER_")]
    texts = {"its command line": "\n".join(given.argv)}
    texts["its environment"] = "\n".join(f"{name}={given.env[name]}" for name in own)
    folders = project_folders(Path.cwd())
    for path in (f / name for f in (folders[0], folders[-1], Path.home()) for name in _FILES):
        texts[str(path)] = read_text(path)
    for where, text in texts.items():
        if found := _REDIRECT(text):
            others = [name for name in _VARIABLES if name not in found[1].lower()]
            raise Unproxied(f"{where} sets {found[1]}", *others)
    variables = command.by_variables(given, _VARIABLES)
    bases = {name: base.removesuffix("/v1/messages") for name, base in variables.bases.items()}

    def launch(urls: dict[str, str], folder: Path) -> Launch:
        version = "" if bases["gemini"] else "/v1beta"  # LiteLLM's base URL includes it.
        return variables.launch(urls | {"gemini": urls["gemini"] + version}, folder)

    return Plan(bases, launch)
