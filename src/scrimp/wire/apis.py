"""Which API a path belongs to."""

import re

from scrimp.wire.anthropic import Anthropic
from scrimp.wire.api import Api
from scrimp.wire.chat import Chat
from scrimp.wire.gemini import Gemini
from scrimp.wire.responses import Responses

ANTHROPIC, CHAT, RESPONSES, GEMINI = Anthropic(), Chat(), Responses(), Gemini()

#: The paths that bill tokens, by how they end.
_METERED: list[tuple[re.Pattern[str], Api]] = [
    (re.compile(r"/v1/messages/?$"), ANTHROPIC),
    (re.compile(r"/chat/completions/?$"), CHAT),
    (re.compile(r"/responses(?:/compact)?/?$"), RESPONSES),
    (re.compile(r"(?::|%3[Aa])(?:streamG|g)enerateContent$"), GEMINI),
]
#: Whose error shape each vendor's clients understand.
_BY_VENDOR: dict[str, Api] = {"openai": RESPONSES, "chatgpt": RESPONSES, "gemini": GEMINI}


def metered_api(path: str) -> Api | None:
    return next((api for pattern, api in _METERED if pattern.search(path)), None)


def error_body(path: str, vendor: str, status: int, message: str) -> bytes:
    api = metered_api(path) or _BY_VENDOR.get(vendor, ANTHROPIC)
    return api.error(status, f"scrimp: {message}")
