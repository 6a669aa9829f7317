"""What a handler is given, and what it may answer."""

from typing import Any, NamedTuple

from scrimp.agent.hooks.dialects import Dialect, Moment


class Event(NamedTuple):
    agent: Dialect
    moment: Moment
    fields: dict[str, Any]  # as the agent sent them

    def text(self, name: str) -> str:
        """Empty for a field that is missing or is not text."""
        value = self.fields.get(name)
        return value if isinstance(value, str) else ""

    def table(self, name: str) -> dict[str, Any]:
        value = self.fields.get(name)
        return value if isinstance(value, dict) else {}


class Answer(NamedTuple):
    """There is no way to grant a permission or to change a call."""

    to_user: str = ""
    to_model: str = ""
    refusal: str = ""  # stops the prompt or the call, for this reason
    ends_turn: bool = False  # after refusing a call, the model is not asked again
    result: object = None  # replaces the tool's, and has its shape
