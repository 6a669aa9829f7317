"""Who is at the other end of a connection from this machine. Only Linux says."""

import os
import sys
from contextlib import suppress

_TABLES = ("/proc/net/tcp", "/proc/net/tcp6")


def is_another_users(own_port: int, peer_port: int) -> bool:
    """Root's is not: it can read the files anyway, and it forwards ports for WSL and containers."""
    if sys.platform != "linux":
        return False
    return bool(owners(own_port, peer_port) - {0, os.getuid()})


def owners(own_port: int, peer_port: int) -> set[int]:
    """Of the sockets on `peer_port` that are connected to `own_port`."""
    found, ends = set(), (f":{peer_port:04X}", f":{own_port:04X}")
    for table in _TABLES:
        with suppress(OSError), open(table) as lines:
            for _, local, remote, _, _, _, _, uid, *_ in map(str.split, lines):
                if (local[-5:], remote[-5:]) == ends:
                    found.add(int(uid))
    return found
