"""What reading a file will cost: once to write it to the cache, then on every later request."""

import os
import shlex
from itertools import islice

from scrimp.agent.hooks.conversation import open_conversation
from scrimp.agent.hooks.event import Answer, Event
from scrimp.config.settings import Settings, load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import fine_money, printable, short_count
from scrimp.core.tokens import estimate_text
from scrimp.core.turn import Usage
from scrimp.guard.excerpts import Excerpt
from scrimp.ledger import latest
from scrimp.pricing.rates import usd
from scrimp.system.faults import note_fault

_LINES_READ = 2000  # by both agents, when they are given no range
_CLAUDE_MAX_BYTES = 256 * 1024  # It refuses more itself, unless told `allow_large`.
_MAX_BYTES = 4_000_000
#: A conversation is taken to run as long again as it has so far, within these bounds.
_FEWEST_REQUESTS, _MOST_REQUESTS = 20, 100


def judge_read(event: Event, read: Excerpt, size: int) -> Answer | None:
    given, path, settings = event.table("tool_input"), read.path, load_settings()
    if event.agent.source == "claude" and size > _CLAUDE_MAX_BYTES and not given.get("allow_large"):
        return None
    text = _text_read(path, read.start)
    tokens = estimate_text(text, event.text("model") or event.agent.source)
    if tokens < settings.read_warn_tokens:
        return None
    name = printable(os.path.basename(path))
    said = f"{name} is about {short_count(tokens)} tokens{_cost(event, settings, tokens)}."
    advice = "Read a range of its lines"
    if _has_skeleton(path):
        command = printable(shlex.join(["scrimp", "skeleton", "-n", path]))
        advice += f", which `{command}` helps to find"
    if settings.read_block:
        return Answer(refusal=f"scrimp refused this read (read_block is on): {said} {advice}.")
    to_model = f"scrimp: {said} Next time: {advice[0].lower()}{advice[1:]}."
    return Answer(to_user=f"scrimp: {said} {advice}, to pay less.", to_model=to_model)


def _text_read(path: str, start: int) -> str:
    """Empty for an image or a document, whose size says nothing of its tokens."""
    with open(path, "rb") as file:
        content = file.read(_MAX_BYTES)
    if b"\0" in content[:8000] or content.startswith(b"%PDF"):
        return ""
    lines = islice(content.splitlines(keepends=True), start, start + _LINES_READ)
    return b"".join(lines).decode(errors="replace")


def _cost(event: Event, settings: Settings, tokens: int) -> str:
    """Empty while the model's prices are unknown."""
    try:
        with open_conversation(event, settings) as (db, session):
            if session is None or not (last := latest.last_attempt(db, session)):
                return ""
            card = latest.card_of(db, last.model, last.tier, last.at)
            so_far = latest.session_spend(db, session).requests
            long = latest.writes_long_cache(db, session)
    except ScrimpError as error:
        note_fault("pricing a read", error)
        return ""
    later = min(max(so_far, _FEWEST_REQUESTS), _MOST_REQUESTS)
    rates = card.rates(last.usage.prompt + tokens, last.at)
    usage = Usage(input=tokens, cache_read=tokens * later)
    if rates.cache_write:
        usage = Usage(cache_write=tokens, cache_write_long=tokens * long, cache_read=tokens * later)
    if (cost := rates.cost(usage)) is None:
        return ""
    at_api_prices = " at API prices" * (last.payer.billing == "subscription")
    return f", an estimated {fine_money(usd(cost))}{at_api_prices} over the next {later} requests"


def _has_skeleton(path: str) -> bool:
    from scrimp.shrink.languages import language_of

    return language_of(path) is not None
