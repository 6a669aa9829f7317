"""On stop: starts a push to the team ledger, and waits for nothing."""

import sys

from scrimp.agent.hooks.event import Event
from scrimp.config.settings import load_settings


def handle(event: Event) -> None:
    settings = load_settings()
    if settings.team_auto_push and settings.team_url:
        from scrimp.system.processes import start_detached

        start_detached([sys.executable, "-P", "-m", "scrimp", "team", "push", "--background"])
