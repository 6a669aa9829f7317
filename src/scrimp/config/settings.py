"""Every setting, and how the user's file and variables become them."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from scrimp.config.upstreams import Upstream
from scrimp.core.errors import ScrimpError
from scrimp.pricing.catalogue import Catalogue
from scrimp.pricing.rules import Prices
from scrimp.system.folders import config_file

MAX_FILE_BYTES = 1_000_000


class Settings(Prices, forbid_unknown_fields=True, frozen=True):
    sources: list[str] | None = None  # the agents whose logs are read; None is all
    log_folders: dict[str, list[str]] = {}  # more folders to read, by agent
    timezone: str = ""  # empty is the machine's
    port: Annotated[int, Meta(ge=0, le=65535)] = 7277
    host: str = "127.0.0.1"
    token: str = ""  # needed on any address but loopback
    ssl: bool = False  # also take clients that have no base URL, as their HTTPS_PROXY
    upstreams: dict[str, str | Upstream] = {}
    agent: str = "claude"  # the command that `scrimp run` starts when given none
    redact: list[str] = []  # RE2 patterns of the user's own secrets
    warn_pct: Annotated[float, Meta(ge=0, le=100)] = 60  # context and quota turn yellow from here
    crit_pct: Annotated[float, Meta(ge=0, le=100)] = 80  # and red above this
    color: bool = True
    stale_after_s: Annotated[int, Meta(ge=0)] = 120  # the status line then says how long it is idle
    status_dirs: list[str] | None = None  # None is `status` in the data folder
    max_sessions: Annotated[int, Meta(ge=1, le=10_000)] = 50  # that totals.json lists

    def __post_init__(self) -> None:
        if self.redact:
            from scrimp.shrink.secret_rules import user_rules

            user_rules(self.redact)

    def catalogue(self) -> Catalogue:
        return Catalogue(Prices(self.prices, self.aliases))


_TABLES = ("prices", "aliases", "log_folders", "upstreams")
_LISTS = ("sources", "status_dirs")


def load_settings() -> Settings:
    values = _from_file()
    if values:
        _checked(values, str(config_file()))
    for name, value in _from_variables(os.environ).items():
        _checked({name: value}, f"SCRIMP_{name.upper()}")
        values[name] = value
    return _checked(values, "settings") if values else Settings()


def _checked(values: dict[str, Any], origin: str) -> Settings:
    try:
        return msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace("Object contains ", "")
        raise ScrimpError(f"{origin}: {problem}. See docs/settings.md.") from None


def _from_variables(environ: Mapping[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name in Settings.__struct_fields__:
        if name not in _TABLES and (text := environ.get(f"SCRIMP_{name.upper()}")):
            words = [word.strip() for word in text.split(",") if word.strip()]
            values[name] = words if name in _LISTS else text
            if name == "redact":  # a pattern may hold commas
                values[name] = [line for line in text.splitlines() if line]
    return values


def _from_file() -> dict[str, Any]:
    path = config_file()
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not os.environ.get("SCRIMP_CONFIG"):
            return {}
        raise ScrimpError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise ScrimpError(f"{path} is over the 1 MB limit for a settings file.")
    import tomllib

    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ScrimpError(f"{path} is not UTF-8. Save it as UTF-8, as TOML requires.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ScrimpError(f"{path} is not valid TOML: {error}.") from None
