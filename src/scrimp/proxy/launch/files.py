"""Reads agents' settings files. One that cannot be understood might name a gateway."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scrimp.core.jsonish import BAD_DATA
from scrimp.proxy.launch.plan import Unproxied
from scrimp.system.repository import git_top

Table = dict[str, Any]


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    except OSError:
        return ""


def dotenv(text: str) -> Table:
    from dotenv.parser import parse_stream

    lines = list(parse_stream(io.StringIO(text)))
    if any(line.error and "_URL" in line.original.string for line in lines):
        raise ValueError
    return {line.key: line.value or "" for line in lines if line.key}


def read_table(path: Path, parse: Callable[[str], Table], *upstreams: str) -> Table:
    """`upstreams` are those that the agent uses."""
    try:
        return parse(read_text(path))
    except BAD_DATA:
        reason = f"{path} cannot be read, so where it sends requests is unknown"
        raise Unproxied(reason, *upstreams) from None


def merged(*layers: Table) -> Table:
    """JSON decodes to a greater depth than a function can recurse."""
    result: Table = {}
    waiting = [(result, layer) for layer in reversed(layers)]
    while waiting:
        table, layer = waiting.pop()
        for name, value in layer.items():
            if isinstance(value, dict) and isinstance(table.get(name), dict):
                table[name] = dict(table[name])
                waiting.append((table[name], value))
            else:
                table[name] = value
    return result


def project_folders(here: Path) -> list[Path]:
    """From this folder up to the root of its repository."""
    top = git_top(here) or here
    return [folder for folder in (here, *here.parents) if folder.is_relative_to(top)]
