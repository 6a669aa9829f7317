"""Reads a live catalogue of prices, in the format of OpenRouter's /api/v1/models."""

from decimal import Decimal
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.core.jsonish import BAD_DATA, problem_of
from scrimp.pricing.rates import PICO_PER_USD
from scrimp.pricing.refreshed import makers_spelling
from scrimp.system.network import Client

#: Picodollars per token by field, for each prompt size above which they apply. -1 is every prompt.
Bands = dict[int, dict[str, int]]

FIELDS = {
    "input": "prompt",
    "output": "completion",
    "cache_read": "input_cache_read",
    "cache_write": "input_cache_write",
    "cache_write_long": "input_cache_write_1h",
}
MAX_MODELS = 20_000
_MAX_PER_TOKEN = Decimal("0.01")
_WAIT_S = 30
#: Models that only their maker sells. Any other has a reseller's price, and keeps its prefix.
_MAKERS_OWN = ("anthropic/claude-", "openai/gpt-", "openai/o", "google/gemini-")
_OPEN_WEIGHTS = "openai/gpt-oss"


class Offer(Struct, frozen=True):
    model: str  # as scrimp's catalogue would be asked for it
    bands: Bands
    window: int | None


class Listing(Struct, frozen=True):
    source: str
    offers: list[Offer]
    left_out: int  # rows with no fixed, valid price


class _Override(Struct):
    min_prompt_tokens: Annotated[int, Meta(ge=0, le=10**9)]
    utc_start: None = None  # A price by the hour or the weekday cannot be compared.
    utc_days: None = None


class _Row(Struct):
    id: Annotated[str, Meta(pattern=r"^~?[A-Za-z0-9._-]{1,64}/[A-Za-z0-9._:+-]{1,128}\Z")]
    pricing: dict[str, Any]
    context_length: Annotated[int, Meta(ge=0, le=10**9)] | None = None


class _Page(Struct):
    data: Annotated[list[msgspec.Raw], Meta(max_length=MAX_MODELS)]


def fetch(client: Client, url: str) -> Listing:
    reply = client.get(url, _WAIT_S)
    source = urlsplit(url).netloc
    try:
        if reply.status != 200:
            raise ValueError(f"it answered {reply.status}")
        return parse(reply.body, source)
    except BAD_DATA as error:
        problem = printable(problem_of(error))
        raise ScrimpError(f"{source} gave no catalogue: {problem}. Nothing was changed.") from None


def parse(content: bytes, source: str) -> Listing:
    rows = msgspec.json.decode(content.decode("utf-8-sig"), type=_Page).data
    offers: dict[str, Offer] = {}
    for row in rows:
        try:
            offer = _offer(msgspec.json.decode(row, type=_Row))
        except (*BAD_DATA, ArithmeticError):
            continue
        offers.setdefault(offer.model, offer)
    if not offers:
        raise ValueError("no model in it has a valid price")
    return Listing(source, list(offers.values()), len(rows) - len(offers))


def _offer(row: _Row) -> Offer:
    bands = {-1: _rates(row.pricing)}
    if not {"input", "output"} <= bands[-1].keys():
        raise ValueError("its price is incomplete")
    for override in msgspec.convert(row.pricing.get("overrides") or [], list[dict[str, Any]]):
        bands[msgspec.convert(override, _Override).min_prompt_tokens] = _rates(override)
    name = row.id.lower()
    if name.startswith(_MAKERS_OWN) and not name.startswith(_OPEN_WEIGHTS):
        name = makers_spelling(name.partition("/")[2])
    return Offer(name, bands, row.context_length or None)


def _rates(pricing: dict[str, Any]) -> dict[str, int]:
    given = {f: Decimal(str(v)) for f, key in FIELDS.items() if (v := pricing.get(key)) is not None}
    if not all(0 <= rate <= _MAX_PER_TOKEN for rate in given.values()):  # -1 is a dynamic price.
        raise ValueError("a rate is out of range")
    return {field: round(rate * PICO_PER_USD) for field, rate in given.items()}
