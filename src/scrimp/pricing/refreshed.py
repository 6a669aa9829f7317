"""The rates that `scrimp prices update` fetched, in the format of every other rule."""

import re
from datetime import date

from msgspec import Struct

from scrimp.pricing.rules import PriceRule

FILE_NAME = "prices.json"
DAMAGED = "The refreshed prices are damaged, and left out. Run `scrimp prices update` again."

_DATED = re.compile(r"-(?:\d{8}|\d{4}-\d\d-\d\d)$")


class Refreshed(Struct, frozen=True):
    fetched: date
    source: str
    #: The version of genai-prices that these add to. Another version's own prices win.
    bundled: str
    models: dict[str, list[PriceRule]]

    def rules(self, model: str, name: str, listed_id: str | None) -> list[PriceRule]:
        """`model` is the name as logged, and `name` the maker's."""
        name = makers_spelling(name)
        keys = (model.removeprefix("openrouter/"), name, listed_id or _DATED.sub("", name))
        return next((self.models[key] for key in keys if key in self.models), [])


def makers_spelling(name: str) -> str:
    """Gateways write `claude-opus-5.6` for `claude-opus-5-6`."""
    return name.replace(".", "-") if name.startswith("claude-") else name
