"""The patterns that find a secret within one line: the built-in ones and the user's."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from scrimp import data
from scrimp.core.errors import ScrimpError
from scrimp.shrink.escapes import CODE, LINE_START

MASK = b"\x1a"  # stands for each byte of a placeholder, so that no rule finds a secret in one

_NEXT_LINE = re.compile(rb"\n*+(.*)")
_GREP_MATCH = re.compile(rb"[\w./-]++:").match
#: By a diff, which gives the new value after the old one's lines. It starts no other item.
_REMOVED = re.compile(rb"-(?:\t| {2})[ \t]*+(?![-}])").match
#: Of a built-in pattern. The group is a part that matches one byte, or a line's start.
_SYNTAX = re.compile(
    r"\(\?(?:P<\w+>|i?:)|\{\d[\d,]*\}|\\b|(\\x..|\\.|\[(?:\\.|[^\]])+\]|[^()|*+?$])"
)


class Finding(NamedTuple):
    start: int
    end: int
    kind: str


class Rule(NamedTuple):
    kind: str
    pattern: str
    unless: str = ""
    after: str = ""
    # The built-in rules read bytes, so that a password in any encoding is found whole.
    unicode: bool = False

    def find(self, lines: bytes) -> Iterator[Finding]:
        pattern = _compiled(self.pattern, self.unicode)
        group = pattern.groupindex.get(b"secret", 0)
        for match in pattern.finditer(lines):
            start, end = match.span(group)
            if lines[start:end].strip(MASK) and not self._spares(lines, start, end):
                yield Finding(start, end, self.kind)

    def find_after(self, lines: bytes, due: int | None) -> tuple[list[Finding], int | None]:
        """In the rows that follow a match of `after`: a block's, or a diff's old and new value.

        While more may follow, `due` is the column of the first, or 0 before it has come.
        """
        openings = dict.fromkeys(m.end() for m in _compiled(self.after, False).finditer(lines))
        found: list[Finding] = []
        read, sparing_none = -1, self._replace(unless="").find
        for at, column in [(0, due), *((end, 0) for end in openings)]:
            while at > read and column is not None and (line := _NEXT_LINE.match(lines, at)):
                if not (text := line[1]):
                    return found, column
                read, at, start = at, line.end(), line.start(1)
                row = [each for each in sparing_none(text) if _continues(text, each.start, column)]
                secret = (each for each in row if not self._spares(text, each.start, each.end))
                found += (Finding(start + a, start + b, kind) for a, b, kind in secret)
                if at in openings:
                    column = 0
                elif row:
                    column = column or _column(text, row[0].start)
                elif column or MASK in text or not _REMOVED(text):
                    column = None
        return found, None

    def _spares(self, lines: bytes, start: int, end: int) -> bool:
        if not self.unless:
            return False
        # A value that runs into a placeholder was judged, and spared, when it was whole.
        cut_short = lines.startswith(MASK, end)
        return cut_short or bool(_compiled(self.unless, self.unicode).match(lines[start:end]))


def _continues(line: bytes, start: int, column: int) -> bool:
    """A later row starts where the first did or is indented more, and is no match of grep's."""
    start = _column(line, start)
    return not column or (start >= column and not (line[column:start].strip() or _GREP_MATCH(line)))


def _column(line: bytes, start: int) -> int:
    return len(line[:start].rstrip(b"\"'"))


def user_rules(patterns: Sequence[str]) -> list[Rule]:
    for number, pattern in enumerate(patterns, 1):
        if problem := _problem(pattern):
            raise ScrimpError(
                f"Pattern {number} of the `redact` setting {problem}. See docs/redaction.md."
            )
    return [Rule("custom", pattern, unicode=True) for pattern in patterns]


class Survey(NamedTuple):
    rules: list[Rule]  # the built-in rules that match somewhere
    placeholder: bool
    private_key: bool


def survey(lines: bytes) -> Survey:
    """One pass tells which closer looks are worth taking."""
    rules = _built_in()
    hits = sorted(_automaton(False).Match(lines) or ())
    count = len(rules)
    return Survey([rules[hit] for hit in hits if hit < count], count in hits, count + 1 in hits)


def matches_through_colour(lines: bytes) -> bool:
    """False only if a survey would find nothing, once the colour codes were removed."""
    return bool(_automaton(True).Match(lines))


def _problem(pattern: str) -> str:
    import re2

    try:
        compiled = _compiled(pattern, True)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").partition(": ")[0]
        return f"is not valid RE2, which has no lookaround or backreferences: {reason}"
    if compiled.search(b""):
        return "matches empty text: make it require a character"
    if {r"\A", r"\z", r"\C"} & set(re.findall(r"\\.", pattern)):
        return r"must keep to one line: use ^, $ and . instead of \A, \z and \C"
    if "\b" in pattern:
        return r"holds a backspace: put it in single quotes, where \b stays \b"
    return ""


@cache
def _built_in() -> list[Rule]:
    import tomllib

    table = tomllib.loads(data.read("redaction.toml").decode())

    def expand(text: str) -> str:
        return re.sub("<([A-Z]+)>", lambda name: expand(table["parts"][name[1]]), text)

    return [
        Rule(rule["kind"], expand(rule["pattern"]), expand(rule["unless"]), expand(rule["after"]))
        for rule in ({"unless": "", "after": "", **each} for each in table["rule"])
    ]


@cache
def _automaton(coloured: bool) -> Any:
    import re2

    automaton = re2.Set.SearchSet(_options(unicode=False))
    patterns = [rule.after or rule.pattern for rule in _built_in()]
    for pattern in (*patterns, r"\[redacted:", "PRIVATE KEY"):
        automaton.Add(_by_line(_SYNTAX.sub(_through_colour, pattern) if coloured else pattern))
    if coloured:  # A rule that is tied to a line's start or end would not see it there.
        automaton.Add(_by_line(LINE_START))
    automaton.Compile()
    return automaton


def _through_colour(part: re.Match[str]) -> str:
    """A code may follow any byte. It ends in a letter, so a word may start after it."""
    if part[0] == r"\b":
        return rf"(?:\b|{CODE})"
    return f"(?:{part[1]}(?:{CODE})*)" if part[1] else part[0]


@cache
def _compiled(pattern: str, unicode: bool) -> Any:
    import re2

    return re2.compile(_by_line(pattern), _options(unicode))


def _by_line(pattern: str) -> bytes:
    return b"(?m)" + pattern.encode(errors="replace")


def _options(unicode: bool) -> Any:
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.UTF8 if unicode else re2.Options.Encoding.LATIN1
    options.never_nl = True
    options.log_errors = False
    options.max_mem = 32 << 20
    return options
