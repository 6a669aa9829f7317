"""Where scrimp keeps its own files."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    return _moved() or platformdirs.user_data_path("scrimp", appauthor=False)


def config_file() -> Path:
    if named := os.environ.get("SCRIMP_CONFIG"):
        return Path(named).expanduser()
    return (_moved() or platformdirs.user_config_path("scrimp", appauthor=False)) / "config.toml"


def _moved() -> Path | None:
    home = os.environ.get("SCRIMP_HOME")
    return Path(home).expanduser().absolute() if home else None
