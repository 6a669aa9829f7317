"""One instruction file: its front matter, and which of its text is code or comment."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from typing import Any

from scrimp.audit.trees import MAX_BYTES
from scrimp.config.adapters import Imports
from scrimp.core.jsonish import BAD_DATA, json_with_comments, lookup, toml_table

MAX_YAML = 32_000  # characters. Longer front matter is read line by line.
MAX_FLOW_NESTING = 200

_FRONT = re.compile(r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.S)
_PAIR = re.compile(r"^([\w-]+):(.*(?:\n[ \t-].*)*)", re.M)
_FENCE = re.compile(r"^[ \t>]*+(`{3,}+(?!.*`)|~{3,}+)(.*)", re.M)
_SPAN = re.compile(r"(?<!`)(`{1,2})(?!`)([^\n]{1,1000}?)(?<!`)\1(?!`)")
_INDENTED = re.compile(r"^[^\s*+\d-].*\n\n((?:(?: {4}|\t).*\n?)+)", re.M)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.S)
_AT_LINE_START = re.compile(r"^ {0,3}\Z", re.M)
_IMPORTS = {
    "@": re.compile(r"@(?<!\S@)([\w./~]\S*)"),
    "lenient": re.compile(r"(?<!\S)[*_]{0,3}@([\w./~](?:\\ |[^\s#*])*)"),
    "#[[file:]]": re.compile(r"#\[\[file:([^\]\n]{1,1000})\]\]"),
}

Span = tuple[int, int]


class Document:
    """Offsets are into `text`, whose line breaks are all LF."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path, self.content = path, content
        self.too_large = len(content) > MAX_BYTES
        self.sha256 = None if self.too_large else sha256(content).hexdigest()
        text = "" if self.too_large else content.decode("utf-8-sig", "replace")
        self.text = text.replace("\r\n", "\n").replace("\r", "\n")
        self._front = _FRONT.match(self.text)
        self.body_start = self._front.end() if self._front else 0

    def line(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def line_of(self, *words: str) -> int:
        """Where the last of these stands, when each is sought after the one before."""
        offset = 0
        for word in words:
            offset = max(self.text.find(word, offset), offset)
        return self.line(offset)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    @cached_property
    def fields(self) -> dict[str, Any] | None:
        """Of its front matter, or of all of a settings file. None if that cannot be parsed."""
        if self.path.endswith((".json", ".jsonc", ".toml")):
            with suppress(*BAD_DATA):
                parse = toml_table if self.path.endswith(".toml") else json_with_comments
                return parse(self.text)
            return None
        if self.path.endswith((".yml", ".yaml")):
            return _yaml(self.text)
        return _yaml(self._front[1] or "") if self._front else {}

    def value(self, key: str) -> Any:
        return lookup(self.fields, *key.split("."))

    def strings(self, key: str) -> list[str]:
        value = self.value(key)
        return [s for s in (value if isinstance(value, list) else [value]) if isinstance(s, str)]

    def globs(self, key: str) -> list[str]:
        """They may be separated by commas, outside braces."""
        pieces = (re.findall(r"(?:\{[^{}]*\}|[^,])+", text) for text in self.strings(key))
        return [glob for each in pieces for piece in each if (glob := piece.strip(" \t\n\"'"))]

    @cached_property
    def fences(self) -> list[Span]:
        found, opening = [], None
        for mark in _FENCE.finditer(self.text):
            if opening is None:
                opening = mark
            elif mark[1].startswith(opening[1]) and not mark[2].strip():
                found.append((opening.start(), mark.end()))
                opening = None
        return found + ([(opening.start(), len(self.text))] if opening else [])

    @cached_property
    def code_spans(self) -> list[Span]:
        return [found.span(2) for found in _SPAN.finditer(blanked(self.text, self.fences))]

    @cached_property
    def prose(self) -> str:
        """The text with its code blanked."""
        return blanked(self.text, sorted(self.fences + self.code_spans))

    @cached_property
    def comments(self) -> list[Span]:
        return [found.span() for found in _COMMENT.finditer(self.prose) if found[0][-3:] == "-->"]

    def dropped(self, drops: list[Any]) -> list[Span]:
        """What an agent takes out before sending it. A comment within a line stays."""
        front = [(0, self.body_start)] if "front_matter" in drops else []
        comments = self.comments if "comments" in drops else []
        return front + [
            (start, end)
            for start, end in comments
            if start >= self.body_start
            and _AT_LINE_START.search(self.text, max(start - 4, 0), start)
        ]

    def imports(self, rule: Imports, drops: list[Any]) -> Iterator[tuple[str, int]]:
        """Each path as it is written, with its line."""
        text = self.prose
        if rule.lenient:
            indented = [found.span(1) for found in _INDENTED.finditer(text)]
            text = blanked(text, indented)
        if "comments" in drops:
            text = blanked(text, self.comments)
        syntax = "lenient" if rule.lenient and rule.syntax == "@" else rule.syntax
        for found in _IMPORTS[syntax].finditer(text):
            path = found[1].replace("\\ ", " ").rstrip(".,;:!?") if rule.lenient else found[1]
            yield path, self.line(found.start())


def blanked(text: str, spans: list[Span], filler: str = " ") -> str:
    """The spans are in order. With the default filler, offsets and lines stay as they were."""
    pieces, position = [], 0
    for start, end in spans:
        start = max(start, position)
        pieces += [text[position:start], filler and re.sub(".", filler, text[start:end])]
        position = max(end, position)
    return "".join(pieces) + text[position:]


def _yaml(text: str) -> dict[str, Any]:
    """Agents accept what YAML does not, such as `globs: *.py`, so that is read line by line."""
    import yaml

    if len(text) <= MAX_YAML and text.count("[") + text.count("{") <= MAX_FLOW_NESTING:
        with suppress(yaml.YAMLError, *BAD_DATA):
            # It makes only strings, lists and tables, and does not expand merge keys.
            if isinstance(fields := yaml.load(text, yaml.BaseLoader), dict):
                return fields
    pairs = {key: value.strip() for key, value in _PAIR.findall(text)}
    return {key: _loose(value) for key, value in pairs.items()}


def _loose(value: str) -> str | list[str]:
    if value.startswith("- "):
        return [line.strip().removeprefix("- ").strip("\"'") for line in value.split("\n")]
    return value[1:-1] if value[:1] + value[-1:] in ("[]", '""', "''") else value
