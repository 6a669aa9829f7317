"""The patterns that find a secret within one line: the built-in ones and the user's."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from scrimp import data
from scrimp.core.errors import ScrimpError

MASK = b"\x1a"  # stands for each byte of a placeholder, so that no rule finds a secret in one
COLOUR = r"\x1b\[[0-9;:]*[mK]"

_NEXT_LINE = re.compile(rb"\n*+(.*)")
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

    def find_after(self, lines: bytes, due: bool) -> tuple[list[Finding], bool]:
        """In each line that follows a match of `after`, and whether the next line is `due` too."""
        ends = [match.end() for match in _compiled(self.after, False).finditer(lines)]
        found: list[Finding] = []
        for line in filter(None, (_NEXT_LINE.match(lines, end) for end in [0] * due + ends)):
            if not line[1]:
                return found, True
            at = line.start(1)
            found += (Finding(at + a, at + b, kind) for a, b, kind in self.find(line[1]))
        return found, False

    def _spares(self, lines: bytes, start: int, end: int) -> bool:
        if not self.unless:
            return False
        # A value that runs into a placeholder was judged, and spared, when it was whole.
        cut_short = lines.startswith(MASK, end)
        return cut_short or bool(_compiled(self.unless, self.unicode).match(lines[start:end]))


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
    automaton.Compile()
    return automaton


def _through_colour(part: re.Match[str]) -> str:
    """A code may follow any byte. It ends in a letter, so a word may start after it."""
    if part[0] == r"\b":
        return rf"(?:\b|{COLOUR})"
    return f"(?:{part[1]}(?:{COLOUR})*)" if part[1] else part[0]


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
