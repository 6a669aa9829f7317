"""Runs a command, and binds its result to the source that it ran on."""

import codecs
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from scrimp.core.errors import ScrimpError
from scrimp.core.times import now_ms
from scrimp.handoff import commands, store
from scrimp.handoff.records import MAX_TEXT, Validation, Validations
from scrimp.handoff.source import is_ignored, read_source, stamps
from scrimp.handoff.texts import redactor
from scrimp.shrink.output import Shortener
from scrimp.system.processes import run_in_front

MAX_COMMANDS = 20
MAX_OUTPUT = 4000  # characters
_MAX_NAMES = 20


def validate(root: Path, command: str, force: bool, show: Callable[[str], None]) -> Validation:
    """It runs in the current folder, and `show` is given its output when it has ended."""
    if not 0 < len(command.strip()) <= MAX_TEXT:
        raise ScrimpError(f"Give a command of 1 to {MAX_TEXT:,} characters.")
    words = commands.in_shell(command) if force else commands.words_of(command)
    if is_ignored(Path.cwd().resolve()):
        raise ScrimpError(
            "Git ignores this folder, so a change here would not make the result stale."
            " Run this from a folder that git watches, or run `git init` here."
        )
    redact, end = redactor().text, ""
    store.trusted(root, Validations)  # Whatever would stop the saving is said before a long run.
    before, fingerprint = stamps(root), read_source(root).fingerprint
    with TemporaryFile() as output:
        code = run_in_front(words, os.environ, None, output.fileno(), output.fileno())
        after = stamps(root)
        for text in _shortened(output):
            show(text)
            end = (end + text)[-MAX_OUTPUT:]
    changed = sorted({name for name, _ in before.items() ^ after.items()})[:_MAX_NAMES]
    folder = Path.cwd().resolve().relative_to(root).as_posix()
    name = redact(command.strip() + f" (in {folder})" * (folder != "."))
    run = Validation(name, now_ms(), code, fingerprint, list(map(redact, changed)), end)
    with store.locked():
        kept = store.trusted(root, Validations) or Validations()
        kept.runs = [*(each for each in kept.runs if each.command != name), run][-MAX_COMMANDS:]
        store.save(root, kept, "cli")
    return run


def _shortened(output: IO[bytes]) -> Iterator[str]:
    secrets, shortener = redactor().stream(), Shortener()
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    output.seek(0)
    while chunk := output.read(1 << 16):
        yield shortener.feed(decode(secrets.feed(chunk)))
    yield shortener.feed(decode(secrets.close(), True)) + shortener.close()
