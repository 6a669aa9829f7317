"""A real PostgreSQL in a scratch folder, on a Unix socket alone, which asks for passwords."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import psycopg

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
OWNER_PASSWORD = "made-up-owner-password"


class Postgres:
    def __init__(self, folder, fsync):
        self.folder, self._fsync = folder, fsync

    def _run(self, program, *args):
        user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        argv = [PROGRAMS / program, "-D", self.folder / "data", *args]
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        subprocess.run(argv, env={}, cwd=self.folder, check=True, **quiet, **user)

    def create(self):
        (password := self.folder / "password").write_text(OWNER_PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.folder, "nobody")
            shutil.chown(password, "nobody")
        login = "-U", "owner", "-A", "scram-sha-256", "--pwfile", password
        self._run("initdb", *login, "-E", "UTF8", "--no-sync")

    def start(self):
        options = f"-c listen_addresses='' -c fsync={self._fsync} -k {self.folder}"
        self._run("pg_ctl", "start", "-o", options, "-l", self.folder / "log")

    def crash(self):
        """No checkpoint is made, so the next start recovers from the log."""
        self._run("pg_ctl", "stop", "-m", "immediate")

    def url(self, user="owner", password=OWNER_PASSWORD):
        return f"postgresql://{user}:{password}@/postgres?host={quote(str(self.folder))}"

    def empty(self):
        """Roles stay."""
        with psycopg.connect(self.url()) as server:
            server.execute("DROP SCHEMA IF EXISTS scrimp CASCADE")


@contextmanager
def postgres(fsync=False):
    """Only a crash of the machine, and not of the server, needs `fsync`."""
    with tempfile.TemporaryDirectory(prefix="scrimp-pg-") as folder:
        server = Postgres(Path(folder), fsync)
        server.create()
        server.start()
        try:
            yield server
        finally:
            server.crash()
