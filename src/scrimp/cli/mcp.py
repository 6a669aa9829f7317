"""`scrimp mcp`"""

import gc
import os
import signal
from pathlib import Path

import click

from scrimp.cli import options
from scrimp.system.repository import find_root


@click.command("mcp")
@options.repository
def command(path: Path | None) -> None:
    """Runs an MCP server on standard input and output. An agent starts it.

    It reads no file outside PATH, which by default is the repository that it was started in.
    """
    from scrimp.agent.mcp_server import serve

    gc.freeze()  # The SDK has made very many objects, and none is garbage.
    gc.enable()
    # An orderly exit would wait for the thread that is reading the input.
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    serve(path.resolve() if path else find_root(Path(os.curdir)))
