"""Replace secrets in text with a placeholder that names their kind."""

from collections.abc import Sequence

_KEYS = r"\b(?:sk-|gh[pousr]_|AIza|AKIA)[\w-]{16,}"


class Redactor:
    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._patterns = (_KEYS, *patterns)

    def text(self, text: str) -> str:
        import re2

        for pattern in self._patterns:
            text = re2.sub(pattern, "[redacted:secret]", text)
        return text
