"""How worker processes are started, and what each does first."""

import multiprocessing
import os
import signal
import sys
import threading
from glob import glob
from multiprocessing import util
from multiprocessing.context import DefaultContext
from typing import cast

# A worker that is not forked starts as `python -c`, which without -P would run a `signal.py` in the
# user's repository. There is no public way to add a flag, and a variable would reach their tools.
_flags = vars(util)["_args_from_interpreter_flags"]
vars(util)["_args_from_interpreter_flags"] = lambda: [*_flags(), "-P"]


def starter() -> DefaultContext:
    """A fork need not import anything again, but is safe only on Linux and from a lone thread."""
    may_fork = len(glob("/proc/self/task/*")) == 1
    return cast(DefaultContext, multiprocessing.get_context("fork" if may_fork else None))


def follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def feed_parent() -> None:
    """For workers whose results all go through their parent, which must not fall behind them."""
    follow_parent()
    if sys.platform != "win32":
        os.nice(3)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
