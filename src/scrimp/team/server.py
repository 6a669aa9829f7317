"""Connects to the team's PostgreSQL. No message made here holds the password."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError:
    raise ScrimpError(
        "A team ledger needs an extra. Install '.[team]' from scrimp's clone."
    ) from None

Server = psycopg.Connection[tuple[Any, ...]]

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
#: A stray @ or / in a password would make part of it the host, which messages name.
_UNAMBIGUOUS = re.compile(r"postgres(?:ql)?://(?:[^@/]*@)?[^@]*")
_DEFAULTS: dict[str, Any] = {
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "client_encoding": "UTF8",
    "application_name": "scrimp",
}
# Every query has an index made for it, and compiling one takes longer than running it.
_SESSION = """
    SET search_path = scrimp; SET jit = off; SET work_mem = '32MB'; SET enable_seqscan = off;
    SET lock_timeout = '120s'; SET idle_in_transaction_session_timeout = '120s'"""


@contextmanager
def connect(url: str) -> Iterator[Server]:
    """Any failure of the server, here or in the caller's block, becomes a `ScrimpError`."""
    given = _parsed(url)
    try:
        with psycopg.connect(
            autocommit=True, prepare_threshold=None, **_DEFAULTS | given
        ) as server:
            server.execute(_SESSION)
            yield server
    except psycopg.Error as error:
        reason = str(error).partition("\n")[0]
        if password := given.get("password"):
            reason = reason.replace(password, "***")
        remedy = "Check `team_url` and the server, then run this again"
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            remedy = "The database's owner runs `scrimp team init`, and adds members with it"
        reason = printable(" ".join(reason.split()).rstrip("."))
        raise ScrimpError(f"Cannot use the team ledger: {reason}. {remedy}.") from None


@contextmanager
def open_server(url: str) -> Iterator[Server]:
    """One whose schema is this scrimp's."""
    with connect(url) as server:
        if format_of(server) < len(MIGRATIONS):
            raise ScrimpError(
                "The team ledger is not set up for this version of scrimp."
                " Its owner runs `scrimp team init`."
            )
        yield server


def format_of(server: Server) -> int:
    """Refuses a newer one."""
    if not value(server, "SELECT to_regclass('scrimp.format')"):
        return 0
    version = int(value(server, "SELECT version FROM scrimp.format"))
    if version > len(MIGRATIONS):
        raise ScrimpError(
            f"The team ledger has format {version}, and this scrimp reads up to {len(MIGRATIONS)}."
            " Upgrade scrimp."
        )
    return version


def value(server: Server, query: str, *values: object) -> Any:
    row = server.execute(query, values).fetchone()
    return row[0] if row else None


def _parsed(url: str) -> dict[str, Any]:
    if not (url := url.strip()):
        raise ScrimpError("No team ledger is set. Set `team_url`; see docs/team.md.")
    try:
        if _UNAMBIGUOUS.fullmatch(url):
            return conninfo_to_dict(url)
    except psycopg.Error, UnicodeError:
        pass
    raise ScrimpError(
        "`team_url` is not of the form postgresql://USER:PASSWORD@HOST/DATABASE."
        " In a name or password, write @ as %40, / as %2F and % as %25."
    )
