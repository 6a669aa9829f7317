"""The request that reads a prompt into the cache, and asks for no reply."""

import msgspec
from msgspec import Struct

from scrimp.core.jsonish import decode
from scrimp.wire.document import Document


class _Typed(Struct, gc=False):
    type: str = ""


class _Output(Struct, gc=False):
    format: object = None


class _Settings(Struct, gc=False):
    thinking: _Typed | None = None
    tool_choice: _Typed | None = None
    output_config: _Output | None = None
    output_format: object = None


_SETTINGS = msgspec.json.Decoder(_Settings)


def can_prewarm(body: bytes) -> bool:
    """The API refuses it with these settings, and leaving them out would miss the cache."""
    asked = decode(_SETTINGS, body)
    return not (
        (asked.thinking and asked.thinking.type == "enabled")
        or (asked.tool_choice and asked.tool_choice.type in ("any", "tool"))
        or (asked.output_config and asked.output_config.format)
        or asked.output_format
    )


def prewarm(body: bytes) -> bytes:
    document = Document(body)
    document.fields.pop("stream", None)
    return document.body(max_tokens=0)
