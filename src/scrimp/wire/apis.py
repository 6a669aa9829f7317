"""Which API a path belongs to."""

import re

from scrimp.wire.anthropic import Anthropic
from scrimp.wire.api import Api

ANTHROPIC = Anthropic()

#: The paths that bill tokens, by how they end.
_METERED: list[tuple[re.Pattern[str], Api]] = [
    (re.compile(r"/v1/messages/?$"), ANTHROPIC),
]
#: Whose error shape each vendor's clients understand.
_BY_VENDOR: dict[str, Api] = {"anthropic": ANTHROPIC}


def metered_api(path: str) -> Api | None:
    return next((api for pattern, api in _METERED if pattern.search(path)), None)


def error_body(path: str, vendor: str, status: int, message: str) -> bytes:
    api = metered_api(path) or _BY_VENDOR.get(vendor, ANTHROPIC)
    return api.error(status, f"scrimp: {message}")
