"""What the user allows the proxy to change."""

from typing import Literal

from msgspec import Struct

Profile = Literal["observe", "safe", "lean"]


class Choices(Struct, frozen=True):
    profile: Profile = "safe"
    cache_markers: bool = True
    tool_compression: bool = True
    keep_warm: bool = False
