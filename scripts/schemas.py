"""Writes schemas/ from the types that scrimp reads and prints: python scripts/schemas.py"""

from pathlib import Path

import msgspec

from scrimp.audit.records import Audit, Bill
from scrimp.config.adapters import Adapter
from scrimp.providers.definitions import Definition, Models

FOLDER = Path(__file__).resolve().parents[1] / "schemas"
#: To publish a format, add its type.
TYPES = {"provider": Definition, "models": Models, "adapter": Adapter, "audit": Audit, "cbom": Bill}


def schemas() -> dict[str, str]:
    """The text of each file, by its name."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    texts = {}
    for name, kind in TYPES.items():
        text = msgspec.json.format(msgspec.json.encode(dialect | msgspec.json.schema(kind)))
        # Python's end-of-text anchor is `$` in the regular expressions of JSON Schema.
        texts[f"{name}.schema.json"] = text.decode().replace(r"\\Z", "$") + "\n"
    return texts


if __name__ == "__main__":
    for name, text in schemas().items():
        (FOLDER / name).write_bytes(text.encode())
