"""What a check reports."""

from typing import Literal

from msgspec import Struct


class Finding(Struct):
    """A `problem` keeps something from working. A `warning` is worth a look."""

    status: Literal["ok", "warning", "problem"]
    message: str
    remedy: str = ""
    check: str = ""


def failure(error: Exception | str, remedy: str = "") -> Finding:
    """Where the message ends with a remedy of its own, that is the one given."""
    cause, stop, own = str(error).partition(". ")
    return Finding("problem", cause + stop.strip(), own or remedy)
