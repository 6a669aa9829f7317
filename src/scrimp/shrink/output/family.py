"""The rules for one tool's output. Most are data, in data/outputs.toml."""

import re
from functools import cache
from importlib import import_module
from typing import Any

from scrimp import data
from scrimp.shrink.output.page import Page

MAX_LINE = 2000  # a longer line is never noise, so no pattern reads it
MAX_REMEMBERED = 10_000


class Family:
    """Takes the lines from one that opens its tool's output until another tool's opens."""

    #: Inside a failure or a report, where what looks like another tool is only quoted.
    busy = False
    ended = False

    def __init__(self, page: Page) -> None:
        self.page = page

    def take(self, line: str) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        """Give up any lines that are held."""

    def close(self) -> None:
        self.flush()


class Declared(Family):
    def __init__(self, page: Page, name: str) -> None:
        super().__init__(page)
        self._rules, self._labels = _rules(name)
        self._seen: set[int] = set()

    def take(self, line: str) -> None:
        if len(line) > MAX_LINE:
            return self.page.keep(line)
        self.busy = not self._is("resumes", line) if self.busy else False
        self.busy = self.busy or self._is("failure", line)
        if self._is("frames", line):
            self.page.omit(line, "library frame|library frames")
        elif self.busy:
            self.page.keep(line)
        else:
            self._sort(line)
        self.ended = not self.busy and self._is("closes", line)
        return None

    def _sort(self, line: str) -> None:
        if "omit" in self._rules and (found := self._rules["omit"].match(line)):
            self.page.omit(line, self._labels[found.lastgroup or ""])
        elif self._is("steps", line):
            self.page.step(line)
        elif self._is("rulers", line):
            self.page.skip()
        elif self._is("heading", line):
            self.page.heading(line)
        elif self._is("summary", line):
            self.page.drop_heading()
            self.page.tight(line)
        elif self._is("once", line):
            key = hash(re.sub(r"^\s*(?:\d+>)?", "", line))
            if key in self._seen:
                self.page.omit(line, "shown above")
            else:
                if len(self._seen) < MAX_REMEMBERED:
                    self._seen.add(key)
                self.page.keep(line)
        else:
            self.page.loose(line)

    def _is(self, rule: str, line: str) -> bool:
        return rule in self._rules and bool(self._rules[rule].match(line))


@cache
def openings() -> re.Pattern[str]:
    """The name of the group that matches a line is the family's."""
    return re.compile("|".join(f"(?P<{n}>{_any(t['opens'])})" for n, t in _table().items()))


def may_open_family(lines: list[str]) -> bool:
    text = "\n".join(lines)
    if text.isascii():
        return bool(_ascii_openings().search(text.encode()))
    return any(openings().match(line) for line in lines if len(line) <= MAX_LINE)


@cache
def _ascii_openings() -> Any:
    """RE2 reads many lines ten times as fast, but its classes know only ASCII."""
    import re2

    return re2.compile(f"(?m)^(?:{_any([_any(t['opens']) for t in _table().values()])})".encode())


def start(name: str, page: Page) -> Family:
    if module := _table()[name].get("module"):
        family: Family = import_module(f"{__package__}.{module}").Rules(page)
        return family
    return Declared(page, name)


@cache
def _rules(name: str) -> tuple[dict[str, re.Pattern[str]], dict[str, str]]:
    table = dict(_table()[name])
    del table["opens"]
    omit = {f"g{n}": pair for n, pair in enumerate(table.pop("omit", {}).items())}
    if omit:
        table["omit"] = [f"(?P<{group}>{_any(pair[1])})" for group, pair in omit.items()]
    labels = {group: "" if what == "noise" else what for group, (what, _) in omit.items()}
    return {rule: re.compile(_any(patterns)) for rule, patterns in table.items()}, labels


def _any(patterns: list[str]) -> str:
    return "|".join(patterns)


@cache
def _table() -> dict[str, dict[str, Any]]:
    import tomllib

    return tomllib.loads(data.read("outputs.toml").decode())
