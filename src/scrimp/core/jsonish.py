"""Decodes JSON as agents really write it."""

import re
from typing import Any

import msgspec

#: What decoding untrusted JSON, and computing with what it held, can raise.
BAD_DATA = (ValueError, OverflowError, RecursionError)

# These are seldom needed, so they are compiled only then.
_SURROGATE = rb"\\u[dD][89a-fA-F][0-9a-fA-F]{2}"
# What is never closed is taken to the end, or each later opening would be searched from again.
_STRING = r'"(?:[^"\\]|\\.)*+"?'
#: The group is what is not a comment.
STRING_OR_COMMENT = rf"({_STRING}|/\*(?![\s\S]*?\*/)[\s\S]*)|//[^\r\n]*|/\*[\s\S]*?\*/"
_LAST_COMMAS = rf"({_STRING})|,(?=\s*[]}}])"
_MAX_KEY_PARTS = 100
_DEEP_KEY = (
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{_MAX_KEY_PARTS}}}"""
)
_PATTERNS_IN_WORDS: dict[str, str] = {}


def decode[T](decoder: msgspec.json.Decoder[T], data: bytes | msgspec.Raw) -> T:
    """Node writes half a surrogate pair when it cuts a string mid-emoji, which msgspec refuses."""
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        raise
    except ValueError:
        text = re.sub(_SURROGATE, rb"\\ufffd", bytes(data)).decode("utf-8-sig", "replace")
        return decoder.decode(text)


def json_with_comments(text: str) -> dict[str, Any]:
    plain = re.sub(_LAST_COMMAS, r"\1", re.sub(STRING_OR_COMMENT, r"\1", text))
    return msgspec.json.decode(plain.strip() or "{}", type=dict[str, Any])


def toml_table(text: str) -> dict[str, Any]:
    """The library's time grows with the square of a dotted key's length."""
    import tomllib

    if text.count(".") >= _MAX_KEY_PARTS and re.search(_DEEP_KEY, text):
        raise RecursionError("a key is nested too deeply")
    return tomllib.loads(text)


def lookup(table: object, *names: str) -> Any:
    """None wherever a name is missing, or what stands before it is no table."""
    for name in names:
        table = table.get(name) if isinstance(table, dict) else None
    return table


def shaped(pattern: str, words: str) -> msgspec.Meta:
    """Anchors `pattern` at both ends, ungrouped. `problem_of` says `words` in its place."""
    whole = rf"^{pattern}\Z"
    _PATTERNS_IN_WORDS[f"`str` matching regex {whole!r}"] = words
    return msgspec.Meta(pattern=whole)


def problem_of(error: Exception, content: bytes | None = None, kind: Any = None) -> str:
    """One of `BAD_DATA`, for someone who wrote `content` by hand, to be read as a `kind`."""
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8; save it as UTF-8"
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    problem = str(error).replace("`$.", "`").replace("Object contains ", "")[:300]
    for pattern, words in _PATTERNS_IN_WORDS.items():
        problem = problem.replace(pattern, words)
    if content is not None and not isinstance(error, msgspec.ValidationError):
        content = content.removeprefix(b"\xef\xbb\xbf")
        if not content.strip():
            return "it is empty"
        if byte := re.search(r"\(byte (\d+)\)$", problem):
            line = content.count(b"\n", 0, int(byte[1])) + 1
            return f"{problem[: byte.start()]}on line {line}"
    return problem + (_choices(problem, kind) if kind else "")


def _choices(problem: str, kind: Any) -> str:
    """What could have stood in place of a wrong word."""
    from difflib import get_close_matches

    from msgspec import inspect

    def plain(types: list[Any]) -> list[Any]:
        inner = [each.type if isinstance(each, inspect.Metadata) else each for each in types]
        return [member for each in inner for member in getattr(each, "types", [each])]

    def fields(types: list[Any]) -> list[Any]:
        return [field for each in types for field in getattr(each, "fields", ())]

    types = plain([inspect.type_info(kind)])
    for step in re.findall(r"\[[^]]*\]|\w+", problem.partition(" - at `")[2]):
        inside = [
            getattr(t, n) for t in types for n in ("item_type", "value_type") if hasattr(t, n)
        ]
        named = [field.type for field in fields(types) if field.encode_name == step]
        types = plain(inside if step[0] == "[" else named)
    if unknown := re.match(r"unknown field `([^`]*)`", problem):
        near = get_close_matches(unknown[1].lower(), [f.encode_name for f in fields(types)], 1)
        return f"; the nearest is `{near[0]}`" if near else ""
    values = [str(value) for each in types for value in getattr(each, "values", ())]
    return f"; choose from {', '.join(values)}" if values and "enum" in problem else ""
