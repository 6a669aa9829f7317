"""On stop: records the turn, and appends one line of JSON to the conversation's log."""

import re
import sqlite3
from contextlib import suppress

import msgspec

from scrimp.agent.hooks.conversation import open_conversation
from scrimp.agent.hooks.event import Event
from scrimp.config.settings import load_settings
from scrimp.core.times import now_ms
from scrimp.ledger import journal, latest
from scrimp.reports.layers.selection import select
from scrimp.reports.layers.tree import Node
from scrimp.reports.layers.view import layers_view
from scrimp.reports.records import utc
from scrimp.system.files import private_folder, private_opener
from scrimp.system.folders import data_folder

_NAMES_SHOWN = 5


def handle(event: Event) -> None:
    name, source = event.text("session_id"), event.agent.source
    with open_conversation(event, load_settings()) as (db, session):
        if session is None or (last := latest.last_attempt(db, session)) is None:
            return
        view = layers_view(select(db, only={"agent": [source], "session": [name]}), _NAMES_SHOWN)
        with suppress(sqlite3.OperationalError):  # It is busy, and the inbox can wait.
            journal.collect(db)
    summary = {
        "at": utc(now_ms()),
        "agent": source,
        "session_id": name,
        "model": last.model,
        "totals": view.totals,
        "api_equivalent": view.api_equivalent,
        "layers": {
            layer.name: _figures(layer) | {"top": {n.name: _figures(n) for n in layer.children}}
            for layer in view.layers
        },
        "layers_evidence": view.layers_evidence,
    }
    plain = re.sub(r"[^\w-]", "_", name)[:100]
    path = private_folder(data_folder() / "summaries") / f"{plain}.log"
    with open(path, "ab", opener=private_opener) as file:
        file.write(msgspec.json.encode(summary) + b"\n")


def _figures(node: Node) -> dict[str, object]:
    cost = node.cost_usd and round(node.cost_usd, 6)
    return {"tokens": node.added_tokens, "calls": node.calls, "cost_usd": cost}
