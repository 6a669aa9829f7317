"""Reads and rewrites the tool results in Gemini's contents."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

import msgspec
from msgspec import Raw, Struct

from scrimp.wire.document import as_fields, as_list, raw, starts_with
from scrimp.wire.items import Item, Returned, call_of

_CALLS = ("functionCall", "function_call")
_ANSWERS = ("functionResponse", "function_response")
#: What Gemini CLI puts around a command's output.
_OPENING = re.compile(r"(?:<untrusted_context>\nOutput: )?").match
_CLOSING = re.compile(r"(?:\n(?:Exit Code|Signal|Process Group PGID): .*)*\n</untrusted_context>\Z")
_CLOSING_BYTES = 200


class _Function(Struct, gc=False):
    id: str | None = None
    name: str = ""
    args: Raw = Raw()
    response: dict[str, Raw] | None = None

    def longest(self) -> tuple[str, str]:
        """The name and the value of the longest string in its response."""
        strings = {k: v for k, v in (self.response or {}).items() if starts_with(v, b'"')}
        name = max(strings, key=lambda name: len(strings[name]), default=None)
        return ("", "") if name is None else (name, _TEXT.decode(strings[name]))


class _Content(Struct, gc=False):
    role: str | None = None
    parts: list[dict[str, Raw]] | dict[str, Raw] | None = None

    def functions(self, keys: tuple[str, ...]) -> Iterator[tuple[int, str, str, _Function]]:
        """Each with its part's index, its key and its id. Without ids, they answer in order."""
        count = Counter[str]()
        for index, part in enumerate(self.parts if isinstance(self.parts, list) else ()):
            for key in keys:
                if key in part and starts_with(part[key], b"{"):
                    function = _FUNCTION.decode(part[key])
                    count[name := function.name] += 1
                    yield index, key, function.id or f"{name}#{count[name]}", function


_CONTENT = msgspec.json.Decoder(_Content)
_FUNCTION = msgspec.json.Decoder(_Function)
_TEXT = msgspec.json.Decoder(str)


class GeminiResults:
    def read(self, item: Raw) -> Item:
        content = _CONTENT.decode(item)
        calls = [call_of(id, f.name, bytes(f.args)) for *_, id, f in content.functions(_CALLS)]
        results = []
        for *_, id, function in content.functions(_ANSWERS):
            name, wrapped = function.longest()
            before, text, after = _unwrapped(wrapped)
            results.append(Returned(id, text, len(before + after), name == "error"))
        return Item(content.role == "model", calls, results)

    def rewrite(self, item: Raw, texts: Mapping[str, str]) -> Raw:
        fields = as_fields(item)
        parts = as_list(fields["parts"])
        for index, key, id, function in _CONTENT.decode(item).functions(_ANSWERS):
            if id in texts:
                (name, wrapped), part = function.longest(), as_fields(parts[index])
                before, _, after = _unwrapped(wrapped)
                response = (function.response or {}) | {name: raw(before + texts[id] + after)}
                parts[index] = raw(part | {key: as_fields(part[key]) | {"response": response}})
        return raw(fields | {"parts": parts})


def _unwrapped(text: str) -> tuple[str, str, str]:
    start = found.end() if (found := _OPENING(text)) else 0
    closing = _CLOSING.search(text, max(start, len(text) - _CLOSING_BYTES)) if start else None
    end = closing.start() if closing else len(text)
    return text[:start], text[start:end], text[end:]
