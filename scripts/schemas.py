"""Writes schemas/ from the types that scrimp reads and prints: python scripts/schemas.py"""

from pathlib import Path

from scrimp.govern.schemas import TYPES, schema_text

FOLDER = Path(__file__).resolve().parents[1] / "schemas"


def schemas() -> dict[str, str]:
    """The text of each file, by its name."""
    return {f"{name}.schema.json": schema_text(name) for name in TYPES}


if __name__ == "__main__":
    for name, text in schemas().items():
        (FOLDER / name).write_bytes(text.encode())
