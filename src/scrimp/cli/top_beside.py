"""Shows `scrimp top` for `serve`, from a child process, so that drawing never delays a request."""

import asyncio
import subprocess
import sys
from contextlib import suppress

from scrimp.system.processes import has_the_keyboard, own_command


async def show_top(notes: list[str]) -> None:
    """Until it is cancelled. Does nothing off a terminal, or in a shell's background job."""
    if not sys.stdout.isatty() or not has_the_keyboard():
        return
    argv = own_command("top", "--beside-proxy")
    argv += [f"--note={note}" for note in notes]
    # It ends when this pipe closes, which it does however the proxy dies.
    child = await asyncio.to_thread(subprocess.Popen, argv, stdin=subprocess.PIPE)
    try:
        await asyncio.Future()
    finally:
        with suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(child.communicate, timeout=2)
        child.terminate()
