"""On stop: starts a push to the team ledger, and waits for nothing."""

from scrimp.agent.hooks.event import Event
from scrimp.config.settings import load_settings


def handle(event: Event) -> None:
    settings = load_settings()
    if settings.team_auto_push and settings.team_url:
        from scrimp.system.processes import own_command, start_detached

        start_detached(own_command("team", "push", "--background"))
