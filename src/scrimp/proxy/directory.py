"""The files by which this user's running proxies are found."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from scrimp.system.company import host_port
from scrimp.system.files import write_atomically
from scrimp.system.folders import data_folder
from scrimp.system.processes import Process

CONTROL_HEADER = "x-scrimp-control"


class Listing(Struct, frozen=True):
    host: str  # an address at which this machine reaches it
    port: int
    version: str
    process: Process
    secret: str  # shows that a caller can read this user's files

    @property
    def url(self) -> str:
        return f"http://{host_port(self.host, self.port)}"


def run_folder() -> Path:
    return data_folder() / "run"


def publish(listing: Listing) -> None:
    write_atomically(_path(listing), msgspec.json.encode(listing))


def withdraw(listing: Listing) -> None:
    with suppress(OSError):
        _path(listing).unlink()


def running() -> list[Listing]:
    """Also removes the files of proxies that died."""
    listings = []
    for path in sorted(run_folder().glob("proxy-*.json")):
        with suppress(OSError, ValueError):
            listing = msgspec.json.decode(path.read_bytes(), type=Listing)
            if listing.process.is_alive():
                listings.append(listing)
            else:
                path.unlink()
    return listings


def _path(listing: Listing) -> Path:
    return run_folder() / f"proxy-{listing.process.pid}-{listing.port}.json"
