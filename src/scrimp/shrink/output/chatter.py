"""Long runs of what tests happened to print, which their runner shows only since one failed."""

import re

from scrimp.shrink.output.noise import TROUBLE
from scrimp.shrink.output.page import Page

LONG = 20  # lines
HEAD, TAIL = 2, 6
MIN_QUOTED = 30  # characters

_TELLING = re.compile(
    rf"{TROUBLE}|(?i:race|expect|want|got\b|debug)"
    r"|\.\w{1,4}(?::|\", line )\d|^E |^\s*[-+>?] |truncated|elided"
)


def write_chatter(page: Page, lines: list[str], message: str = "") -> None:
    """Keeps both ends, and each new line that tells of trouble, unless `message` quotes it."""
    page.close_gap()
    seen: set[str] = set()
    for number, line in enumerate(lines):
        within = len(lines) > LONG and HEAD <= number < len(lines) - TAIL
        if len(line) > MIN_QUOTED and line in message:
            page.omit(line, "line quoted above|lines quoted above")
        elif not within or (line not in seen and _TELLING.search(line)):
            page.spare(line)
        else:
            page.omit(line, "more printed line|more printed lines")
        seen.add(line)
    page.close_gap()
