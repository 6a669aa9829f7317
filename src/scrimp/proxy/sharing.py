"""A launcher's side of the shared proxy: find or start it, keep it alive, and leave it."""

import http.client
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, suppress
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from scrimp import __version__
from scrimp.core.errors import ScrimpError
from scrimp.proxy import directory
from scrimp.proxy.directory import CONTROL_HEADER, Listing
from scrimp.proxy.terminals import Terminal
from scrimp.system.faults import note_fault
from scrimp.system.files import file_lock, private_opener
from scrimp.system.processes import Process, own_command, start_detached

START_S = 20
_WATCH_S = 0.1
_UNREACHABLE = (OSError, ValueError, http.client.HTTPException)


class _Answer(Struct):
    stopping: bool = False
    problems: list[str] = []


class _Health(Struct):
    name: str
    version: str


class Membership:
    """One terminal's place in a proxy."""

    listing: Listing

    def __init__(
        self, terminal: Terminal, start: Sequence[str], say: Callable[[str], None]
    ) -> None:
        """`start` names the upstreams whose commands the terminal needs running."""
        self._terminal, self._start, self._say = terminal, start, say
        self._left = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def join(self, port: int) -> None:
        with _one_at_a_time():
            for listing in sorted(directory.running(), key=lambda found: found.port != port):
                if listing.version == __version__ and self._register(listing, self._say):
                    return
            if port and (holder := occupant(port)):
                self._say(f"Port {port} is held by {holder}, so the proxy takes another.")
                port = 0
            if not self._register(_start_proxy(port), self._say):
                raise ScrimpError("The proxy started but does not answer.")

    def agent_started(self, pid: int) -> None:
        """From here the proxy stays for the agent even if we are killed, and returns if it dies."""
        self._terminal.processes.append(Process.of(pid))
        self._watcher.start()

    def leave(self) -> None:
        """Returns when this terminal's requests are in the ledger, and an unused proxy has gone."""
        self._left.set()
        if self._watcher.is_alive():
            self._watcher.join()
        with suppress(*_UNREACHABLE):
            if self._call(self.listing, "DELETE", 10).stopping:
                deadline = time.monotonic() + START_S
                while self.listing.process.is_alive() and time.monotonic() < deadline:
                    time.sleep(0.01)

    def _register(self, listing: Listing, say: Callable[[str], None]) -> bool:
        try:
            answer = self._call(listing, "PUT", 90 if self._start else 5)
        except _UNREACHABLE:
            return False
        for problem in answer.problems:
            say(problem)
        if not answer.stopping:
            self.listing = listing
        return not answer.stopping

    def _call(self, listing: Listing, method: str, wait_s: float) -> _Answer:
        query = urlencode([("start", name) for name in self._start])
        with closing(http.client.HTTPConnection(listing.host, listing.port, wait_s)) as connection:
            body = msgspec.json.encode(self._terminal)
            connection.request(method, f"/?{query}", body, {CONTROL_HEADER: listing.secret})
            return msgspec.json.decode(connection.getresponse().read(), type=_Answer)

    def _watch(self) -> None:
        def note(problem: str) -> None:  # The screen is the agent's now.
            note_fault("starting an upstream", problem)

        self._register(self.listing, note)
        while not self._left.wait(_WATCH_S):
            if self.listing.process.is_alive():
                continue
            try:
                with _one_at_a_time():
                    port = self.listing.port  # The agent cannot be told another.
                    found = [listing for listing in directory.running() if listing.port == port]
                    self._register(found[0] if found else _start_proxy(port), note)
                note_fault("the proxy", "it ended under a running agent, and was started again")
            except (ScrimpError, OSError) as error:
                note_fault("restarting the proxy", error)
                self._left.wait(2)


def _one_at_a_time() -> AbstractContextManager[object]:
    return file_lock(directory.run_folder() / "launch.lock")


def occupant(port: int) -> str:
    """Who is listening on this loopback port, if anyone."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        with (
            suppress(*_UNREACHABLE),
            closing(http.client.HTTPConnection("127.0.0.1", port, 1)) as connection,
        ):
            connection.request("GET", "/health")
            health = msgspec.json.decode(connection.getresponse().read(4096), type=_Health)
            if health.name == "scrimp" and health.version.replace(".", "").isalnum():
                whose = "" if health.version != __version__ else " with another ledger"
                return f"scrimp {health.version[:20]}{whose}"
        return "another program"
    return ""


def _start_proxy(port: int) -> Listing:
    argv = own_command("serve", "--shared", "--port", str(port))
    before, log = directory.running(), directory.run_folder() / "start.log"
    with open(log, "wb", opener=private_opener) as output:
        process = start_detached([*argv, "--host", "127.0.0.1"], output)
    deadline = time.monotonic() + START_S
    while process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.01)
        for listing in directory.running():
            if listing not in before and port in (0, listing.port):
                return listing
    process.kill()
    said = log.read_text(errors="replace").strip().rpartition("\n")[2].removeprefix("scrimp: ")
    raise ScrimpError(said or f"It did not answer within {START_S} seconds.")
