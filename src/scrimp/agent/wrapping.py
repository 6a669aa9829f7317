"""`scrimp wrap`. Agents run it for every command, so it starts without click."""

import os
import shlex
import shutil
import stat
import sys
from contextlib import suppress
from threading import Thread
from typing import NoReturn

from scrimp.agent.filtering import Channel, Pump
from scrimp.config.settings import load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import plural, printable
from scrimp.shrink.output import Mode
from scrimp.shrink.redaction import Redactor
from scrimp.system.processes import exit_like, find_program, run_in_front

STDOUT, STDERR = 1, 2


def wrap(argv: list[str], mode: Mode) -> NoReturn:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream is None:  # It is closed, and the next file to be opened takes its number.
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    try:
        exit_like(_run(argv, mode))
    except ScrimpError as error:
        _say(str(error))
    sys.exit(126 if shutil.which(argv[0]) or os.path.exists(argv[0]) else 127)


def _run(argv: list[str], mode: Mode) -> int:
    redactor = Redactor(load_settings().redact)
    out, err = os.fstat(STDOUT), os.fstat(STDERR)
    together = os.path.samestat(out, err) and out.st_ino != 0
    # Whatever captures a command for a reader takes both streams alike; `>` and `|` divert one.
    # A file with no name is a capture too, and so is a pair of temporary files.
    captured = together or out.st_nlink == 0 or (_is_temporary(STDOUT) and _is_temporary(STDERR))
    to_file = stat.S_ISREG(out.st_mode) and not captured
    unalike = stat.S_IFMT(out.st_mode) != stat.S_IFMT(err.st_mode)
    diverted = to_file or ((unalike or _parent_diverted(out, err)) and not os.isatty(STDOUT))

    channel = Channel(redactor, mode, diverted, to_file)
    pipes = [os.pipe() for _ in range(1 if together else 2)]  # one pipe keeps their order
    routes = {pipes[0][0]: (channel, STDOUT)}
    if not together:
        routes[pipes[1][0]] = Channel(redactor, mode), STDERR
    words = _program(argv)
    pump = Pump(routes)
    worker = Thread(target=pump.run, daemon=True)

    def started(_pid: int) -> None:
        for _, writing_end in pipes:
            os.close(writing_end)
        worker.start()

    code = run_in_front(words, os.environ, started, pipes[0][1], pipes[-1][1])
    pump.command_ended.set()
    worker.join()
    try:
        pump.finish(redactor.text(shlex.join(["wrap", "--", *argv]))[:500], code)
    except ScrimpError as error:
        _say(str(error))
        return code or 1
    if diverted and (count := channel.screen.redacted):
        _say(f"Redacted {plural(count, 'secret')}. For an exact copy, run it unwrapped.")
    if count := channel.screen.spared:
        _say(f"The file holds {plural(count, 'secret')}, since a patch or binary must be exact.")
    return code


def _is_temporary(descriptor: int) -> bool:
    """As mkstemp leaves a file: private, and open for reading too, which `>` never does."""
    with suppress(OSError):
        return os.fstat(descriptor).st_mode == stat.S_IFREG | 0o600 and not os.read(descriptor, 0)
    return False


def _parent_diverted(out: os.stat_result, err: os.stat_result) -> bool:
    """A shell that shares our stderr but not our stdout has made a pipeline. Only Linux tells."""
    try:
        its_out, its_err = (os.stat(f"/proc/{os.getppid()}/fd/{n}") for n in (STDOUT, STDERR))
    except OSError:
        return False
    return os.path.samestat(err, its_err) and not os.path.samestat(out, its_out)


def _program(argv: list[str]) -> list[str]:
    words = [find_program(argv[0]), *argv[1:]]
    if sys.platform == "win32":
        from scrimp.system.shims import without_batch_file

        return without_batch_file(words)
    return words


def _say(message: str) -> None:
    with suppress(OSError):
        os.write(STDERR, f"scrimp: {printable(message)}\n".encode(errors="replace"))
