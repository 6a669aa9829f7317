"""On a prompt and before a tool: the guard's rules."""

from scrimp.agent.hooks.event import Answer, Event
from scrimp.core.errors import ScrimpError
from scrimp.guard.hooks import judge


def handle(event: Event) -> Answer | None:
    try:
        verdict = judge(event.fields, lambda: _catch_up(event))
    except ScrimpError as error:
        return Answer(to_user=f"scrimp: The guard is off until the settings are mended. {error}")
    if verdict is None:
        return None
    message = f"scrimp: {verdict.message}"
    if verdict.block:
        return Answer(refusal=message, ends_turn=verdict.stops)
    # Only the model can end its own loop. A budget is for the user to weigh.
    return Answer(to_user=message, to_model=message if verdict.rule == "loop" else "")


def _catch_up(event: Event) -> None:
    from scrimp.agent.hooks.conversation import open_conversation
    from scrimp.config.settings import load_settings

    with open_conversation(event, load_settings()):
        pass
