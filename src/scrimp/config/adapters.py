"""Agents described as data, in TokenCops' format, by the user or by a repository."""

from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.core.jsonish import problem_of, shaped
from scrimp.system.repository import STATE, is_inside, read_state

Field = Literal[
    "inputTokens",  # uncached only
    "promptTokens",  # instead, for a count that includes the cached ones
    "outputTokens",
    "cacheReadTokens",
    "cacheWriteTokens",
    "model",
    "timestamp",
    "sessionId",
    "requestId",
    "project",
]
Format = Literal["json", "jsonl"]
FIELDS: tuple[Field, ...] = get_args(Field)
MAX_DEPTH = 16

_Text = Annotated[str, Meta(min_length=1, max_length=1024)]
#: For each field, the keys that lead to it in a record, joined by dots.
Aliases = dict[str, _Text]


class Sessions(Struct, forbid_unknown_fields=True, frozen=True):
    dir: _Text
    format: Format | None = None  # None reads both, each by its files' extension
    field_aliases: Aliases = {}

    def __post_init__(self) -> None:
        if not self.dir.isprintable():
            raise ValueError("`dir` holds a control character")
        for field, path in self.field_aliases.items():
            if field not in FIELDS:
                raise ValueError(f"unknown field {field[:40]!r}; choose from {', '.join(FIELDS)}")
            if not all(path.split(".")) or path.count(".") >= MAX_DEPTH:
                raise ValueError(f"the alias of {field} must be 1 to {MAX_DEPTH} keys, like a.b")


Loading = Literal["always", "glob", "subtree", "model", "manual"]
Kind = Literal["instructions", "skill", "subagent", "mcp"]
_Texts = Annotated[list[_Text], Meta(max_length=64)]


class Mode(Struct, forbid_unknown_fields=True, frozen=True):
    """How a file loads if its front matter has this key."""

    key: _Text
    loading: Loading
    equals: str | bool | None = None  # None is any value but an empty one


class Setting(Struct, forbid_unknown_fields=True, frozen=True):
    """A value in one of the agent's own JSON, TOML or YAML files in the repository."""

    file: _Text
    key: _Text


class Cap(Struct, forbid_unknown_fields=True, frozen=True):
    size: Annotated[int, Meta(ge=0)]
    unit: Literal["bytes", "characters"] = "bytes"
    #: `total` is shared by the files that load together. `skip` drops a larger file whole.
    scope: Literal["file", "total", "skip"] = "file"
    setting: Setting | None = None  # that replaces `size`


class Imports(Struct, forbid_unknown_fields=True, frozen=True):
    syntax: Literal["@", "#[[file:]]"] = "@"
    depth: Annotated[int, Meta(ge=1, le=MAX_DEPTH)] = 5
    repeats: bool = False  # a file that is imported twice is sent twice
    lenient: bool = False  # emphasis, a #fragment or a full stop may surround the path
    text_only: bool = False  # images, PDFs and archives are skipped
    within_working_folder: bool = False


class InstructionFiles(Struct, forbid_unknown_fields=True, frozen=True):
    """docs/audit.md describes each field."""

    pattern: _Text  # a glob, from the repository's root
    loading: Loading = "always"
    kind: Kind = "instructions"
    folders: Literal["root", "working", "every"] = "root"
    group: str = ""
    fallback: bool = False
    modes: Annotated[list[Mode], Meta(max_length=16)] = []
    globs_key: str = ""
    key: str = ""
    renamed_by: Setting | None = None
    follows_imports: bool = True


class Resume(Struct, forbid_unknown_fields=True, frozen=True):
    file: Annotated[
        str,
        shaped(
            r"[A-Za-z0-9][A-Za-z0-9._-]{0,96}\.md",
            "a bare file name that starts with a letter or digit and ends in .md",
        ),
    ]


class Adapter(Struct, forbid_unknown_fields=True, frozen=True):
    id: Annotated[
        str,
        shaped(
            r"[a-z0-9][a-z0-9._-]{0,63}",
            "a lower-case letter or digit, then up to 63 of those and ._-",
        ),
    ]
    detect: _Texts = []  # paths that show the agent is used
    instruction_files: Annotated[list[InstructionFiles], Meta(max_length=64)] = []
    session: Sessions | None = None
    resume: Resume | None = None
    title: Annotated[str, Meta(max_length=64)] = ""
    user_files: Annotated[list[InstructionFiles], Meta(max_length=64)] = []  # from the home folder
    user_moves: dict[_Text, _Text] = {}  # the start of a pattern, and where a variable puts it
    imports: Imports | None = None
    cap: Cap | None = None
    drops: list[Literal["front_matter", "comments", "copies"]] = []  # before it sends a file
    source: Annotated[str, Meta(max_length=1024)] = ""  # where these rules were learnt
    date: Annotated[str, Meta(max_length=10)] = ""

    def __post_init__(self) -> None:
        rows = (*self.instruction_files, *self.user_files)
        settings = (*(row.renamed_by for row in rows), self.cap and self.cap.setting)
        files = (*(row.pattern for row in rows), *(each.file for each in settings if each))
        for path in (*self.detect, *files):
            parsed = PureWindowsPath(path)  # It knows both kinds of separator and of root.
            if parsed.anchor or path[0] == "~" or ".." in parsed.parts or not path.isprintable():
                raise ValueError(f"{path[:60]!r} must be a path inside the repository")


Adapters = Annotated[list[Adapter], Meta(max_length=100)]


class _Agents(Struct):
    adapters: Adapters = []


class _Config(Struct):
    """Other features have their own parts of the file."""

    version: Literal[1] = 1
    agents: _Agents = msgspec.field(default_factory=_Agents)


def repository_adapters(root: Path) -> list[Adapter]:
    """Their session folders are checked when they are used, by `session_folder`."""
    content, origin = read_state(root, "config.json"), str(root / STATE / "config.json")
    adapters = [] if content is None else parsed(content, _Config, origin).agents.adapters
    check_unique([adapter.id for adapter in adapters], origin)
    if any(adapter.user_files for adapter in adapters):
        raise ScrimpError(
            f"{printable(origin)}: a repository cannot name `user_files`."
            " Move that adapter to your own settings."
        )
    return adapters


def session_folder(root: Path, sessions: Sessions) -> Path:
    folder = root / sessions.dir.replace("\\", "/")
    if (
        PureWindowsPath(sessions.dir).anchor
        or sessions.dir[0] == "~"
        or not is_inside(folder, root)
    ):
        raise ScrimpError(
            f"The session folder {sessions.dir!r} must be a relative path that stays inside the"
            " repository. To read a folder elsewhere, name it with --dir."
        )
    return folder


def check_unique(names: list[str], origin: str) -> None:
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise ScrimpError(f"{printable(origin)}: two agents are named {repeated!r}. Rename one.")


def parsed[T](content: bytes, kind: type[T], origin: str) -> T:
    try:
        return msgspec.json.decode(content.decode("utf-8-sig"), type=kind)
    except (ValueError, RecursionError) as error:
        raise ScrimpError(
            printable(f"{origin}: {problem_of(error, content, kind)}. See docs/sessions.md.")
        ) from None
