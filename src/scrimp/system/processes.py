"""Other processes: knowing one again, starting one in the background, and running one in front."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO

from msgspec import Struct

from scrimp.core.errors import ScrimpError

if sys.platform == "win32":
    DETACHED = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
else:
    DETACHED = 0

_STOP_S = 5


class Process(Struct, frozen=True):
    """A process id alone is reused."""

    pid: int
    started: float  # seconds after boot, which a change of the clock does not move

    @classmethod
    def of(cls, pid: int) -> Process:
        import psutil

        try:
            since = psutil.boot_time() if psutil.LINUX else 0
            return cls(pid, psutil.Process(pid).create_time() - since)
        except psutil.Error:
            return cls(pid, -1)

    def is_alive(self) -> bool:
        import psutil

        with suppress(psutil.Error):
            ended = psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
            return not ended and abs(Process.of(self.pid).started - self.started) < 1.5
        return False


def command_words(command: str | list[str]) -> list[str]:
    """A command from the settings. No shell ever sees it."""
    try:
        words = shlex.split(command, posix=os.name != "nt") if isinstance(command, str) else command
    except ValueError as error:
        raise ScrimpError(f"Cannot read the command {command!r}: {error}.") from None
    if not words:
        raise ScrimpError("The `agent` setting, or the command of an upstream, is empty.")
    return words


def find_program(name: str) -> str:
    if found := shutil.which(name):
        return found
    raise ScrimpError(f"Cannot find {name!r} on PATH. Install it, or give its full path.")


def own_command(*words: str, module: str = "scrimp") -> list[str]:
    """Without -P, a `scrimp` or a `json.py` in the user's repository would be run instead."""
    return [sys.executable, "-P", "-m", module, *words]


def start_detached(
    argv: Sequence[str], output: IO[bytes] | int = subprocess.DEVNULL
) -> subprocess.Popen[bytes]:
    """It has no terminal, so Ctrl-C and closing the window do not reach it."""
    return subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        creationflags=DETACHED,
    )


def stop_tree(process: subprocess.Popen[bytes]) -> None:
    """End a process that we started, and whatever it started."""
    import psutil

    tree = []
    with suppress(psutil.Error):
        if process.poll() is None:
            tree = [root := psutil.Process(process.pid), *root.children(recursive=True)]
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for member in tree:
            with suppress(psutil.Error):
                end(member)
        _, tree = psutil.wait_procs(tree, _STOP_S)


def run_in_front(
    argv: Sequence[str],
    env: Mapping[str, str],
    started: Callable[[int], None] | None = None,
    stdout: int | None = None,
    stderr: int | None = None,
) -> int:
    """Run a program on our terminal, as if it had been run directly. Negative means a signal."""
    try:
        words = [find_program(argv[0]), *argv[1:]]
        child = subprocess.Popen(words, env=env, close_fds=False, stdout=stdout, stderr=stderr)
    except OSError as error:
        raise ScrimpError(f"Cannot run {argv[0]!r}: {error.strerror}.") from None

    def pass_on(number: int, _frame: object) -> None:
        typed = signal.Signals(number).name in ("SIGINT", "SIGQUIT", "SIGBREAK")
        if not (typed and has_the_keyboard()):  # The terminal sends those to the child too.
            os.kill(child.pid, number)

    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGBREAK")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    before = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        if started:
            started(child.pid)
        return _wait(child)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def exit_like(code: int) -> None:
    """End with a child's exit code, or by the signal that ended it."""
    if code < 0:
        with suppress(OSError, ValueError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(code if code >= 0 else 128 - code)


def has_the_keyboard() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _wait(child: subprocess.Popen[bytes]) -> int:
    if sys.platform == "win32":
        return child.wait()
    while True:
        _, status = os.waitpid(child.pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            child.returncode = os.waitstatus_to_exitcode(status)
            return child.returncode
        # A program in raw mode may suspend only itself on Ctrl-Z, while the shell waits for us.
        if has_the_keyboard():
            os.kill(os.getpid(), signal.SIGTSTP)
            os.kill(child.pid, signal.SIGCONT)
