"""Reads the manifests of a repository's plugins. Nothing that they name is opened or run."""

import re
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from scrimp.audit.trees import Tree
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import well_formed
from scrimp.core.jsonish import BAD_DATA, problem_of

MAX_BYTES = 256_000
MAX_PLUGINS = 2000
_MAX_TEXT = 200
_MANIFEST = re.compile(
    r"(?:^|/)(?:\.(?:claude|codex|cursor)-plugin/plugin|gemini-extension"
    r"|\.(?:scrimp|tokencops)/plugins/[^/]+(?:/plugin|/manifest)?)\.json\Z"
).search
_SIGNING = re.compile(r"(?i)^sig$|sign(?:ature|ed|er|ing)|public.?key|checksum|integrity").search


class Plugin(Struct):
    """What a manifest claims, as `scrimp plugins list --json` prints it."""

    path: str
    name: str = ""
    version: str = ""
    description: str = ""
    trust: Literal["untrusted"] = "untrusted"
    signature: Literal["none", "unverified"] = "none"
    signature_fields: list[str] = []
    problem: str = ""


def find_plugins(root: Path) -> list[Plugin]:
    tree = Tree(root)
    paths = sorted(filter(_MANIFEST, tree.paths()))
    if len(paths) > MAX_PLUGINS:
        raise ScrimpError(f"There are over {MAX_PLUGINS:,} manifests here. Name one repository.")
    return [_plugin(well_formed(path), tree.read(path)) for path in paths]


def _plugin(path: str, content: bytes | None) -> Plugin:
    if content is None:
        return Plugin(path, problem="it is not a readable file inside the repository")
    if len(content) > MAX_BYTES:
        return Plugin(path, problem="it is over the limit of 256 KB")
    try:
        fields = msgspec.json.decode(content.decode("utf-8-sig"), type=dict[str, Any])
    except BAD_DATA as error:
        return Plugin(path, problem=problem_of(error))
    signing = [name[:_MAX_TEXT] for name in fields if _SIGNING(name)]
    return Plugin(
        path,
        _text(fields.get("name") or fields.get("id")),
        _text(fields.get("version")),
        _text(fields.get("description")),
        signature="unverified" if signing else "none",
        signature_fields=signing,
    )


def _text(value: object) -> str:
    return str(value)[:_MAX_TEXT] if isinstance(value, str | int | float) else ""
