"""The few settings that tell a tool's hook whether it has anything to do."""

from contextlib import suppress
from typing import NamedTuple

from scrimp.agent.status_sources import settings_stamp
from scrimp.guard import store
from scrimp.guard.rules import digest

_KEPT_S = 86_400


class Wishes(NamedTuple):
    shorten: bool
    read_warn_tokens: int


def wishes() -> Wishes:
    """Kept in a file, since loading the settings takes several times as long as starting Python."""
    name = digest(settings_stamp())
    if kept := store.read("wishes", name, _KEPT_S):
        return Wishes(*kept)

    from scrimp.config.settings import load_settings

    settings = load_settings()
    lean = settings.profile == "lean" and settings.tool_compression
    found = Wishes(lean, settings.read_warn_tokens)
    with suppress(OSError):
        store.write("wishes", name, found, _KEPT_S)
    return found
