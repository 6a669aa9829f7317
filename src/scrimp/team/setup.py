"""Creates and migrates the team's schema, and adds members to it."""

import re
import secrets
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from scrimp.core.errors import ScrimpError
from scrimp.system.files import write_atomically
from scrimp.system.folders import data_folder
from scrimp.team.server import MIGRATIONS, Server, format_of, value

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,62}")
_MAX_GROUP = 100
_SCHEMA = """
    CREATE SCHEMA IF NOT EXISTS scrimp;
    CREATE TABLE format (version integer NOT NULL);
    INSERT INTO format VALUES (0)"""
_GRANTS = """
    GRANT USAGE ON SCHEMA scrimp TO {role};
    GRANT SELECT ON format, members TO {role};
    GRANT SELECT, INSERT, DELETE ON conversations, turns, layers, rollup TO {role}"""
_ADD = """
    INSERT INTO members VALUES (%(person)s, coalesce(%(group)s, ''), %(viewer)s)
    ON CONFLICT (person) DO UPDATE
    SET "group" = coalesce(%(group)s, members."group"), viewer = excluded.viewer"""


class Member(Struct):
    person: str
    group: str | None  # None keeps the one that they have
    viewer: bool

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.person):
            raise ScrimpError(
                f"{self.person!r} cannot be a name. Use up to 63 letters, digits and _ . @ -"
            )
        if self.group and not (self.group.isprintable() and len(self.group) <= _MAX_GROUP):
            raise ScrimpError(f"A group's name is up to {_MAX_GROUP} printable characters.")


def set_up(server: Server, members: Sequence[Member]) -> dict[str, Path]:
    """All or nothing. Returns the file that holds the password of each role that it created."""
    with server.transaction():
        server.execute("SELECT pg_advisory_xact_lock(hashtext('scrimp'), 0)")
        if not (version := format_of(server)):
            server.execute(_SCHEMA)
        for number, path in enumerate(MIGRATIONS[version:], version + 1):
            server.execute(path.read_bytes())
            server.execute("UPDATE format SET version = %s", (number,))
        passwords = {each.person: secret for each in members if (secret := _add(server, each))}
        files = {person: data_folder() / "team" / f"{person}.password" for person in passwords}
        for person, path in files.items():
            write_atomically(path, f"{passwords[person]}\n".encode())
    return files


def members_of(server: Server) -> list[Member]:
    return [Member(*row) for row in server.execute("SELECT * FROM members ORDER BY person")]


def _add(server: Server, member: Member) -> str:
    person, password = member.person, ""
    role = value(server, "SELECT quote_ident(%s)", person)
    if not value(server, "SELECT true FROM pg_roles WHERE rolname = %s", person):
        password = secrets.token_urlsafe(24)
        # The server, and so its log, is given only the hash.
        hashed = server.pgconn.encrypt_password(
            password.encode(), person.encode(), b"scram-sha-256"
        )
        literal = value(server, "SELECT quote_literal(%s::text)", hashed.decode())
        server.execute(f"CREATE ROLE {role} LOGIN PASSWORD {literal}")
    server.execute(_GRANTS.format(role=role))
    server.execute(_ADD, {"person": person, "group": member.group, "viewer": member.viewer})
    return password
