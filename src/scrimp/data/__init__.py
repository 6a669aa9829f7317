"""Built-in data, in the same formats that users write."""

import os


def read(name: str) -> bytes:
    # importlib.resources would add a tenth to the start-up of every command.
    with open(os.path.join(os.path.dirname(__file__), name), "rb") as file:
        return file.read()
