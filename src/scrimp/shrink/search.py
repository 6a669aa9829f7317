"""Says a path once for the search results that share it. Nothing is lost and no line moves."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from scrimp.shrink.repeats import shared_length

MIN_SAVING = 24  # characters; less does not pay for the reader's effort

_PATH = r"(?:[A-Za-z]:[\\/])?[\w./\\@+~$\[\]()-]{1,400}"
_LIKELY = re.compile(r"(?:[A-Za-z]:)?[^\s:./\\]*+(?:[./\\]|(?<=file):)")
_MATCH = re.compile(rf"({_PATH}+):\d+:")
_CONTEXT = re.compile(rf"({_PATH}?\.[A-Za-z]\w{{0,9}})-\d+-")
_LISTED = re.compile(rf"({_PATH}+)(?::\d+)?\r?")
#: What follows `path:line:` in a compiler's or a test runner's report. Editors read those whole.
_DIAGNOSTIC = re.compile(r"\d+(?:-\d+)?: | \S|\s+\w+\s*$")
_NAMED = re.compile(r"[/\\]|\.[A-Za-z]\w*$|file$")


class Result(NamedTuple):
    line: str
    file: str  # empty in a list of paths
    folder: str


def grouped(text: str) -> str:
    """Each `[scrimp: N lines in PATH]` says what the next N lines began with."""
    lines: list[str] = []
    for found, run in groupby(((line, result(line)) for line in text.split("\n")), _is_result):
        pairs = list(run)
        lines += group([r for _, r in pairs if r]) if found else [line for line, _ in pairs]
    return "\n".join(lines)


def result(line: str) -> Result | None:
    if line == "--":  # between two stretches of context
        return Result(line, "", "")
    if not _LIKELY.match(line):
        return None
    if (match := _MATCH.match(line)) and _NAMED.search(match[1]):
        if _DIAGNOSTIC.match(line, match.end()):
            return None
        return Result(line, match[1], _folder(match[1]))
    if (match := _LISTED.fullmatch(line)) and (folder := _folder(match[1].rstrip("/\\"))):
        return Result(line, "", folder) if not _CONTEXT.fullmatch(line) else _context(line)
    return _context(line)


def group(results: list[Result]) -> list[str]:
    """By file where that pays, else by folder, else by the folder that the rest share."""
    return _fold(results, (_by_file, _by_folder, _by_ancestor))


_Runs = Iterator[tuple[str, list[Result]]]


def _fold(results: list[Result], ways: tuple[Callable[[list[Result]], _Runs], ...]) -> list[str]:
    if not ways or not results:
        return [each.line for each in results]
    lines: list[str] = []
    rest: list[Result] = []
    for path, run in ways[0](results):
        heading = f"[scrimp: {len(run)} lines in {path}]"
        cut = len(path) + (not path.endswith(("/", "\\")))
        named = sum(each.line != "--" for each in run)
        if path and cut * named >= len(heading) + MIN_SAVING:
            lines += [*_fold(rest, ways[1:]), heading]
            lines += [each.line[cut:] if each.line != "--" else "--" for each in run]
            rest = []
        else:
            rest += run
    return lines + _fold(rest, ways[1:])


def _by_file(results: list[Result]) -> _Runs:
    path, run = "", list[Result]()
    for each in results:
        if each.line != "--" and each.file != path:
            yield path, run
            path, run = each.file, []
        run.append(each)
    yield path, run


def _by_folder(results: list[Result]) -> _Runs:
    return ((folder, list(run)) for folder, run in groupby(results, lambda each: each.folder))


def _by_ancestor(results: list[Result]) -> _Runs:
    folders = [each.folder for each in results if each.line != "--"]
    first, last = min(folders, default=""), max(folders, default="")
    yield _folder(first[: shared_length(first, last)]), results


def _context(line: str) -> Result | None:
    match = _CONTEXT.match(line)
    return Result(line, match[1], _folder(match[1])) if match else None


def _folder(path: str) -> str:
    return path[: max(path.rfind("/"), path.rfind("\\")) + 1]


def _is_result(pair: tuple[str, Result | None]) -> bool:
    return pair[1] is not None
