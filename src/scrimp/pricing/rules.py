"""Price rules: the format of both the built-in corrections and the user's own rates."""

from datetime import date
from typing import Annotated

from msgspec import Meta, Struct

Dollars = Annotated[float, Meta(ge=0, le=10_000)]
Factor = Annotated[float, Meta(ge=0, le=100)]


class PriceRule(Struct, forbid_unknown_fields=True, frozen=True):
    """Changes the rates of the models that match. Later rules are applied after earlier ones."""

    model: str | list[str]  # names or globs
    since: date | None = None
    until: date | None = None  # the last day that it applies
    above: Annotated[int, Meta(ge=0)] | None = None  # only prompts longer than this
    input: Dollars | None = None  # per million tokens
    output: Dollars | None = None
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_long: Dollars | None = None
    web_search: Dollars | None = None  # per thousand searches
    long_write_factor: Factor | None = None  # of the input rate, where no rate is listed
    factor: Factor | None = None  # multiplies every rate, as a negotiated discount does
    tiers: dict[str, Factor] = {}  # multiplies the token rates of requests on that tier
    window: Annotated[int, Meta(gt=0)] | None = None

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise ValueError("since is after until, so the rule would never apply")


class Prices(Struct, forbid_unknown_fields=True, frozen=True):
    prices: Annotated[
        list[PriceRule],
        Meta(
            description="Your own rates, in dollars per million tokens, and discounts.",
            examples=['prices = [{ model = "my-model", input = 1.0, output = 4.0 }]'],
        ),
    ] = []
    aliases: Annotated[
        dict[str, str],
        Meta(
            description="Names to be priced as another model.",
            examples=['aliases.my-deployment = "claude-sonnet-4-6"'],
        ),
    ] = {}
