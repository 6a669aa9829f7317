"""The patterns that find a secret within one line: the built-in ones and the user's."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from scrimp import data
from scrimp.core.errors import ScrimpError

MASK = b"\x1a"  # stands for each byte of a placeholder, so that no rule finds a secret in one


class Finding(NamedTuple):
    start: int
    end: int
    kind: str


class Rule(NamedTuple):
    kind: str
    pattern: str
    unless: str = ""
    # The built-in rules read bytes, so that a password in any encoding is found whole.
    unicode: bool = False

    def find(self, lines: bytes) -> Iterator[Finding]:
        pattern = _compiled(self.pattern, self.unicode)
        group = pattern.groupindex.get(b"secret", 0)
        for match in pattern.finditer(lines):
            start, end = match.span(group)
            if lines[start:end].strip(MASK) and not self._spares(lines, start, end):
                yield Finding(start, end, self.kind)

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
    rules, automaton = _built_in()
    hits = sorted(automaton.Match(lines) or ())
    count = len(rules)
    return Survey([rules[hit] for hit in hits if hit < count], count in hits, count + 1 in hits)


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
def _built_in() -> tuple[list[Rule], Any]:
    import tomllib

    import re2

    table = tomllib.loads(data.read("redaction.toml").decode())

    def expand(text: str) -> str:
        return re.sub("<([A-Z]+)>", lambda name: expand(table["parts"][name[1]]), text)

    rules = [
        Rule(rule["kind"], expand(rule["pattern"]), expand(rule.get("unless", "")))
        for rule in table["rule"]
    ]
    automaton = re2.Set.SearchSet(_options(unicode=False))
    for rule in rules:
        automaton.Add(_by_line(rule.pattern))
    automaton.Add(rb"\[redacted:")
    automaton.Add(b"PRIVATE KEY")
    automaton.Compile()
    return rules, automaton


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
