"""Values for the shell to complete. Pressing Tab reads no log and makes no ledger."""

import re
from collections.abc import Callable, Iterable
from functools import wraps
from typing import TYPE_CHECKING

import click

from scrimp.core.errors import ScrimpError

if TYPE_CHECKING:
    from scrimp.ledger.queries import Dimension

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def _completer(values: Callable[[], Iterable[str]]) -> Completer:
    @wraps(values)
    def complete(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
        try:
            found = sorted({value for value in values() if value.startswith(typed)})
        except ScrimpError, OSError:
            return []
        # bash puts a value on the command line unquoted.
        return [value for value in found if re.fullmatch(r"[\w./@+-]+", value)]

    return complete


def _in_ledger(dimension: Dimension) -> list[str]:
    from scrimp.ledger.database import ledger_path, open_ledger
    from scrimp.ledger.queries import values_of

    if not ledger_path().exists():
        return []
    with open_ledger(wait_s=0.2) as db:
        return values_of(db, dimension)


@_completer
def projects() -> Iterable[str]:
    from scrimp.reports.names import project_names

    return project_names(_in_ledger("project")).values()


@_completer
def sessions() -> Iterable[str]:
    from scrimp.reports.names import session_names

    return session_names(_in_ledger("session"))


@_completer
def accounts() -> Iterable[str]:
    return _in_ledger("account")


@_completer
def models() -> Iterable[str]:
    return _in_ledger("model")


@_completer
def sources() -> Iterable[str]:
    from scrimp.logs.agents import all_agents

    return [agent.id for agent in all_agents()]


@_completer
def audited_agents() -> Iterable[str]:
    import json

    from scrimp import data

    return ["all", *(agent["id"] for agent in json.loads(data.read("instructions.json")))]


@_completer
def launched() -> Iterable[str]:
    from shutil import which

    return filter(which, ("claude", "codex", "gemini", "aider", "opencode"))


@_completer
def timezones() -> Iterable[str]:
    from zoneinfo import available_timezones

    return available_timezones()


def mend_fish() -> None:
    """click's script for fish cuts each description at its first comma."""
    from click.shell_completion import FishComplete, add_completion_class

    @add_completion_class
    class Fish(FishComplete):
        source_template = FishComplete.source_template.replace("string split", "string split -m1")
