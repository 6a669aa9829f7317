"""The `[guard]` table of the user's settings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Rule = Literal["conversation", "day", "month", "project", "quota", "size", "secret", "loop"]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]


class Limits(Struct, forbid_unknown_fields=True, frozen=True):
    """A limit that is left out does not apply."""

    conversation_usd: Dollars | None = None
    day_usd: Dollars | None = None
    month_usd: Dollars | None = None
    project_usd: Dollars | None = None  # for each project, in a calendar month
    quota_pct: Annotated[float, Meta(gt=0, le=100)] | None = None
    size_tokens: Annotated[int, Meta(gt=0)] | None = None
    secret: bool = True
    loop_calls: Annotated[int, Meta(ge=0, le=100)] = 5  # 0 turns the rule off
    block: tuple[Rule, ...] = ()  # the other rules only warn

    def __post_init__(self) -> None:
        if self.loop_calls == 1:
            raise ValueError("`loop_calls` must be 2 or more, or 0 for no limit")
        for rule in self.block:
            name = next(name for name in self.__struct_fields__ if name.startswith(rule))
            if (limit := getattr(self, name)) is None or (rule in ("secret", "loop") and not limit):
                raise ValueError(f"`block` names {rule}, so `{name}` must be set")
