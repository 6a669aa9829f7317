"""One of pytest's failures: its failing lines, messages and places stay."""

import re
from collections import Counter
from itertools import takewhile

from scrimp.shrink.output.family import MAX_REMEMBERED
from scrimp.shrink.output.page import MIN_SAVING, Page
from scrimp.shrink.output.py_traceback import is_library
from scrimp.shrink.repeats import shared_length

MAX_MESSAGES = 50  # that are remembered

_DECORATION = re.compile(r"(?:_ )++_? ?$|\s*+[~^]*+$")
_ARGUMENT = re.compile(r"\w+ = ")
_PLAIN_ARGUMENT = re.compile(r"\w+ = [^<(]{1,40}$")
_FRAME = re.compile(r"\S+:\d+: in \S+$")
_PLACE = re.compile(r"\S+:\d+: \w*$")
_REQUESTER = re.compile(r"file .*, line \d+$")  # of a missing fixture; its source follows
_ADVICE = ">       use 'pytest --fixtures [testpath]' for help on them."


class Failures:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._earlier: dict[str, tuple[str, list[str]]] = {}  # a title and lines, by message
        self._above: list[str] = []  # the lines of the failure above
        self._titles: Counter[str] = Counter()  # They name no file, so failures may share one.
        self.title = ""  # of the failure to be written
        self.message = ""  # the start of the last failure's

    def write(self, lines: list[str]) -> None:
        page = self._page
        words = [line for line in lines if not _DECORATION.match(line)]
        if len(words) < len(lines):
            page.skip()
        needless = _needless(words)
        kept = [number for number in range(len(words)) if number not in needless]
        shown = [words[number] for number in kept]
        self.message = "\n".join(line for line in shown if line.startswith("E "))[:10_000]
        same, mark = self._same_ending(shown)
        if same:  # Its mark stands for all that is left out.
            for line in shown[:-same]:
                page.keep(line)
            page.replace(mark, len(words) - len(shown) + same)
        else:
            for number, line in enumerate(words):
                if number in needless:
                    page.omit(line)
                else:
                    page.spare(line)
        page.close_gap()
        if self.title and (self.message in self._earlier or len(self._earlier) < MAX_MESSAGES):
            self._earlier[self.message] = self.title, shown
        if self.title in self._titles or len(self._titles) < MAX_REMEMBERED:
            self._titles[self.title] += 1
        self._above, self.title = shown, ""

    def _same_ending(self, shown: list[str]) -> tuple[int, str]:
        """How many last lines repeat an earlier failure's, if they hold the whole message."""
        title, earlier = self._earlier.get(self.message, ("", []))
        if earlier is self._above:
            title = "the failure above"
        elif self._titles[title] != 1 or title == self.title:
            return 0, ""
        same = shared_length(reversed(shown), reversed(earlier))
        split = len(shown) - same
        differing = (*shown[:split], *earlier[: len(earlier) - same])
        mark = f"[scrimp: ends as {title}]"
        pays = sum(map(len, shown[split:])) > len(mark) + 4 * MIN_SAVING
        return same if pays and not any(line.startswith("E ") for line in differing) else 0, mark


def _needless(lines: list[str]) -> set[int]:
    """Source and arguments that lead up to a failing line, and libraries' frames but the last."""
    needless: set[int] = set()
    lead: list[int] = []  # since the last place
    failed = False  # whether the test's own failing line is shown, which --tb=short does not mark
    for number, line in enumerate(lines):
        if line == _ADVICE:
            needless.add(number)
        elif _REQUESTER.match(line):
            following = range(number + 1, len(lines))
            needless.update(takewhile(lambda n: lines[n].startswith("  "), following))
        elif line.startswith(">   "):
            needless.update(_context(lines, lead, failed))
            lead, failed = [], True
        elif line.startswith("E ") or _PLACE.match(line):
            lead = []
        elif _FRAME.match(line):
            if lead and _FRAME.match(lines[lead[0]]):
                needless.update(_context(lines, lead, failed))
            lead = [number]
        else:
            if _is_notice(line):  # The output was cut on its way to the failing line.
                needless.update(_context(lines, lead, failed))
                lead = []
            lead.append(number)
    return needless


def _context(lines: list[str], lead: list[int], failed: bool) -> list[int]:
    """Unknown text, such as a note that the output was cut, is not context."""
    if lead and _FRAME.match(frame := lines[lead[0]]):
        source = list(takewhile(lambda n: lines[n].startswith("    "), lead[1:2]))
        own = [lead[0], *source]
        return (own if is_library(frame) else source if failed else []) + _context(
            lines, lead[len(own) :], failed
        )
    context, in_argument = [], False
    for number in lead:
        line = lines[number]
        if _ARGUMENT.match(line):
            in_argument = not _PLAIN_ARGUMENT.match(line)
        elif line.startswith(("    def ", "    async def ", "    @")) or _is_notice(line):
            in_argument = False
        if in_argument or line.startswith("    "):
            context.append(number)
    return context


def _is_notice(line: str) -> bool:
    return "truncated" in line or "elided" in line or line.startswith("</")
