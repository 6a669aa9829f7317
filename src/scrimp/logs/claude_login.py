"""Whose login a Claude Code log belongs to. Only the settings beside the logs say."""

import os
from contextlib import suppress
from functools import lru_cache

import msgspec
from msgspec import Struct

from scrimp.core.accounts import account_id
from scrimp.core.jsonish import BAD_DATA, decode

_MAX_BYTES = 128_000_000


class _Login(Struct):
    accountUuid: str = ""


class _Settings(Struct):
    oauthAccount: _Login | None = None


_SETTINGS = msgspec.json.Decoder(_Settings)


def login_beside(log: str) -> str:
    """The account that is logged in now, or nothing."""
    home, found, _ = log.rpartition(f"{os.sep}projects{os.sep}")
    # The file is inside a folder that CLAUDE_CONFIG_DIR names, and beside the default one.
    paths = [f"{home}{os.sep}.claude.json", *[f"{home}.json"] * home.endswith(".claude")]
    versions = []
    for path in paths if found else ():
        with suppress(OSError):
            versions.append((os.stat(path).st_mtime_ns, path))
    return _account(*max(versions)) if versions else ""


@lru_cache(8)
def _account(modified: int, path: str) -> str:
    with suppress(OSError, *BAD_DATA), open(path, "rb") as file:
        if login := decode(_SETTINGS, file.read(_MAX_BYTES)).oauthAccount:
            return account_id(login.accountUuid)
    return ""
