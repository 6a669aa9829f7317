"""What the user allows the proxy to change."""

from typing import Literal

from msgspec import Struct

Profile = Literal["observe", "safe"]


class Choices(Struct, frozen=True):
    profile: Profile = "safe"
    cache_markers: bool = True
