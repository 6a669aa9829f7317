"""Describes the settings, for the file that `init` writes and for the manual."""

import json
import textwrap
from collections.abc import Iterator

import msgspec
from msgspec import Meta, Struct

from scrimp.config.settings import Settings

_HEADING = """\
# scrimp's settings. Each is shown with its default: to change one, remove its "#" and edit it.
# A flag or a SCRIMP_* variable overrides this file. Keep [tables] below the plain settings.
"""


class Described(Struct):
    name: str
    description: str
    default: str  # as TOML, or empty when the default is to leave it out
    examples: list[str]  # lines of TOML


def described() -> Iterator[Described]:
    for field in sorted(msgspec.structs.fields(Settings), key=lambda field: field.name):
        metas: tuple[Meta, ...] = getattr(field.type, "__metadata__", ())
        description = "".join(meta.description or "" for meta in metas)
        examples = [example for meta in metas for example in meta.examples or ()]
        default = getattr(Settings(), field.name)
        default = None if isinstance(default, Struct) else default  # Its own page describes it.
        yield Described(
            field.name, description, "" if default is None else json.dumps(default), examples
        )


def template() -> str:
    lines = [_HEADING]
    for setting in described():
        lines += [f"## {line}" for line in textwrap.wrap(setting.description, 97)]
        lines += [f"# {setting.name} = {setting.default}"] if setting.default else []
        lines += ["## For example:"] if setting.examples else []
        lines += [*(f"# {example}" for example in setting.examples), ""]
    return "\n".join(lines)
