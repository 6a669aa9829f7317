"""The published JSON Schemas, made from the types that scrimp reads and prints."""

from typing import Any

import msgspec

from scrimp.audit.records import Audit, Bill
from scrimp.config.adapters import Adapter
from scrimp.govern.plugins import Plugin
from scrimp.handoff.records import Handoff, TaskState, Validations
from scrimp.ledger.journal import Entry
from scrimp.providers.definitions import Definition, Models
from scrimp.system.receipts import Manifest

#: To publish a format, add its type and run scripts/schemas.py.
TYPES: dict[str, Any] = {
    "adapter": Adapter,
    "audit": Audit,
    "cbom": Bill,
    "handoff": Handoff,
    "journal": Entry,
    "models": Models,
    "plugin": Plugin,
    "provider": Definition,
    "receipt": Manifest,
    "task": TaskState,
    "validations": Validations,
}


def schema_text(name: str) -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    text = msgspec.json.format(msgspec.json.encode(dialect | msgspec.json.schema(TYPES[name])))
    # Python's end-of-text anchor is `$` in the regular expressions of JSON Schema.
    return text.decode().replace(r"\\Z", "$") + "\n"
