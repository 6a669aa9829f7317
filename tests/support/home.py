"""A scratch home folder, and scrimp or a real client run inside it."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from scrimp.config.settings import load_settings
from scrimp.ledger import queries
from scrimp.ledger.database import open_ledger
from scrimp.logs.agents import all_agents
from scrimp.logs.indexer import index

from .loopback import TOKEN_KINDS

ROOT = Path(__file__).parents[2]
#: The project's own install of the real clients. One that came with the machine is never run.
CLIENTS = ROOT / ".clients" / "node_modules" / ".bin"
#: Set this to test a copy of scrimp that is installed somewhere else.
SCRIMP = Path(os.environ.get("TESTS_SCRIMP") or Path(sys.executable).with_name("scrimp"))


def need_client(name):
    if not (CLIENTS / name).exists():
        pytest.skip(f"needs the real {name}: run `make clients`")
    if [interface for _, interface in socket.if_nameindex()] != ["lo"]:
        pytest.skip("real clients run only in a loopback-only network namespace: use `make test`")


def billed(totals):
    """The part of a report's totals that a loopback provider keeps too."""
    return {name: totals[name] for name in ("requests", *TOKEN_KINDS)}


class Home:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        self.env = {
            "HOME": str(path),
            "PATH": os.pathsep.join([str(SCRIMP.parent), str(CLIENTS), os.defpath]),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
        }

    def write(self, name, content, append=False):
        """`content` is text, bytes, or a list of records to write as JSON lines."""
        if isinstance(content, list):
            content = "".join(json.dumps(r, separators=(",", ":")) + "\n" for r in content)
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab" if append else "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
        return path

    def configure(self, toml):
        return self.write(".config/scrimp/config.toml", toml)

    def linked_path(self):
        """A PATH with the command on it as pipx leaves it: a link outside any environment."""
        (folder := self.path.with_name("linked")).mkdir()
        (folder / "scrimp").symlink_to(SCRIMP)
        return os.pathsep.join([str(folder), os.defpath])

    def repository(self, name="project"):
        path = self.path / name
        path.mkdir(exist_ok=True)
        self.execute("git", "init", "-q", cwd=path)
        return path

    def execute(self, *argv, env=None, cwd=None, input="", check=True, timeout=120):
        done = subprocess.run(
            [str(word) for word in argv],
            env=self.env | (env or {}),
            cwd=cwd or self.path,
            input=input,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def start(self, *args, env=None, cwd=None, **options):
        argv = [str(word) for word in (SCRIMP, *args)]
        return subprocess.Popen(argv, env=self.env | (env or {}), cwd=cwd or self.path, **options)

    def scrimp(self, *args, **options):
        return self.execute(SCRIMP, *args, **options)

    def report(self, *args, **options):
        return json.loads(self.scrimp("report", *(args or ["daily"]), "--json", **options).stdout)

    def index(self):
        """Index in this process, which is quicker than the command."""
        with open_ledger() as db:
            return index(db, load_settings(), all_agents())

    def spend(self):
        self.index()
        with open_ledger() as db:
            groups = queries.spend(db)
        return groups[0].spend if groups else queries.Spend()

    def counts(self):
        """What the ledger holds after indexing, in the form of a loopback provider's `served`."""
        s = self.spend()
        numbers = (s.requests, s.input, s.cache_write, s.cache_read, s.output)
        return dict(zip(("requests", *TOKEN_KINDS), numbers, strict=True))

    def sql(self, query, *values):
        with open_ledger() as db:
            return db.execute(query, values).fetchall()
