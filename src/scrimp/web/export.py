"""Saves the dashboard, or its layers alone, as one file."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from scrimp.core.errors import ScrimpError
from scrimp.ledger import queries
from scrimp.ledger.queries import ALL_TIME, Remote
from scrimp.reports.layers.analysis import Conversation, conversations
from scrimp.reports.layers.selection import Selection
from scrimp.reports.layers.view import layers_view
from scrimp.reports.records import Record
from scrimp.system.files import exists, write_atomically
from scrimp.web.answers import ANSWERS, TEAM_ANSWERS, about, cache_of, totals
from scrimp.web.page import page
from scrimp.web.scope import Scope

_CALENDAR_DAYS = 365
_START = b"<!doctype html>"


def export_dashboard(scope: Scope, path: Path) -> None:
    """It holds a page for each conversation that it lists."""
    first_day = scope.calendar.day(scope.now) - timedelta(_CALENDAR_DAYS - 1)
    year = replace(scope, span=scope.calendar.span(first_day, None))
    asked = TEAM_ANSWERS if isinstance(scope.db, Remote) else ANSWERS
    answers = {name: answer(year if name == "daily" else scope) for name, answer in asked.items()}
    answers["about"] = _about(scope, answers.get("quota", []))
    if asked is TEAM_ANSWERS:
        return _write(path, {"view": "team", "answers": answers, "conversations": []})
    listed = msgspec.to_builtins(answers["conversations"])
    names = {(row["agent"], row["session"]) for row in listed["latest"] + listed["costliest"]}
    analysed = conversations(scope.db, sorted(names), timeline=True, workers=scope.workers)
    pages = [_conversation(replace(scope, span=ALL_TIME), each) for each in analysed]
    return _write(path, {"view": "overview", "answers": answers, "conversations": pages})


def export_layers(scope: Scope, selection: Selection, path: Path) -> None:
    """A selection of one conversation is saved as that conversation's page."""
    if isinstance(scope.db, Remote):
        return export_dashboard(scope, path)
    view = "layers"
    if len(selection.conversations) == 1:
        (only,) = selection.conversations
        view, scope = "conversation", _narrowed(scope, only.agent, only.session)
    elif not selection.conversations:  # The scope does not know which session was asked for.
        scope = replace(scope, only=scope.only | {"session": []})
    answers = {name: ANSWERS[name](scope) for name in ("totals", "layers", "cache")}
    answers["about"] = _about(scope, [])
    return _write(path, {"view": view, "answers": answers, "conversations": []})


def _about(scope: Scope, quota: Any) -> Record:
    """A saved page is passed on, so it names no project that it is not about."""
    groups = queries.spend(scope.db, ("project",), [scope.span], scope.only)
    own = {group.key[0] for group in groups}.union(scope.only.get("project", ()))
    windows = [window for each in quota for window in each["windows"]]
    own.update(row["project"] for window in windows for row in window["conversations"])
    return about(scope, sorted(own))


def _narrowed(scope: Scope, agent: str, session: str) -> Scope:
    return replace(scope, only={"agent": [agent], "session": [session]})


def _conversation(scope: Scope, each: Conversation) -> Record:
    own = _narrowed(scope, each.agent, each.session)
    found = Selection([each], own.report("model").total)
    answers = {"totals": totals(own), "layers": layers_view(found), "cache": cache_of(found)}
    return {"agent": each.agent, "session": each.session, "answers": answers}


def _write(path: Path, saved: Record) -> None:
    try:
        if exists(path) and not path.is_file():
            raise ScrimpError(f"{path} is not a file. Name one, such as scrimp.html.")
        if path.is_file() and not _is_replaceable(path):
            raise ScrimpError(f"{path} exists and is not a page. Name a file to save the page in.")
        write_atomically(path.resolve(), page(msgspec.json.encode(saved)).encode())
    except OSError as error:
        raise ScrimpError(f"Cannot write {path}: {error.strerror}. Name another file.") from None


def _is_replaceable(path: Path) -> bool:
    """In `layers --html FILE`, the transcript to read is easily given as the page to write."""
    with path.open("rb") as file:
        return path.suffix.lower() in (".html", ".htm") or file.read(len(_START)) in (b"", _START)
