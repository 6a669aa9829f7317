"""The few settings that tell a tool's hook whether it has anything to do."""

from typing import TYPE_CHECKING, NamedTuple

from scrimp.guard import store

if TYPE_CHECKING:
    from scrimp.config.settings import Settings


class Wishes(NamedTuple):
    shorten: bool
    read_warn_tokens: int


def wishes() -> Wishes:
    return Wishes(*store.of_settings("wishes", _pick))


def _pick(settings: Settings) -> Wishes:
    lean = settings.profile == "lean" and settings.tool_compression
    return Wishes(lean, settings.read_warn_tokens)
