"""Words on their way into an artifact."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scrimp.shrink.redaction import Redactor

_NAMED = 5


def redactor() -> Redactor:
    from scrimp.config.settings import load_settings
    from scrimp.shrink.redaction import Redactor

    return Redactor(load_settings().redact)


def clipped(text: str, most: int) -> str:
    """One line, less its middle. Redact first: half a secret is not recognised."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most * 3 // 4]} […] {text[-(most // 4) :]}"


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(clipped(name, 100) for name in names[:_NAMED]) + more
