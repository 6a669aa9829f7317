"""`scrimp top`."""

import gc
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from scrimp.cli import options
from scrimp.cli.history import open_history
from scrimp.cli.output import print_json, print_lines, screen_width
from scrimp.cli.top_screen import request_table, summary
from scrimp.config.settings import Settings, load_settings
from scrimp.core.formats import printable
from scrimp.core.times import now_ms
from scrimp.guard.notices import notices
from scrimp.ledger import queries
from scrimp.ledger.calendar import Calendar
from scrimp.ledger.database import open_ledger
from scrimp.logs.indexer import index
from scrimp.proxy import directory
from scrimp.reports.live import Activity, activity, activity_record
from scrimp.system.faults import note_fault

ONCE_REQUESTS = 20
_FRAME_S = 1.0
_PAUSE_PER_WORK = 10  # With a long history, looking for new log lines takes a while.
_LONGEST_PAUSE_S = 10.0
#: The alternate screen, with no cursor and no wrapping of long lines; and back again.
_OWN_SCREEN, _USER_SCREEN = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"
_HOME, _CLEAR_LINE = "\x1b[H", "\x1b[2K"


@click.command("top")
@click.option("--once", is_flag=True, help="Print one frame, as it does when not on a terminal.")
@options.as_json
@click.option("--beside-proxy", is_flag=True, hidden=True)
@click.option("--note", "notes", multiple=True, hidden=True)
def command(once: bool, as_json: bool, beside_proxy: bool, notes: tuple[str, ...]) -> None:
    """Shows requests as they happen, from the proxy and from the agents' logs."""
    settings = load_settings()
    if beside_proxy:  # The proxy takes Ctrl-C, and then closes our input.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    with open_history() as history:
        calendar = history.calendar
        found = activity(history.db, calendar, history.now, ONCE_REQUESTS)
    if as_json:
        running = [{"url": p.url, "pid": p.process.pid} for p in directory.running()]
        said = [notice._asdict() for notice in notices()]
        print_json(activity_record(found) | {"proxies": running, "guard": said})
    elif once or not sys.stdout.isatty():
        lines = [*summary(found, directory.running(), settings), ""]
        lines += request_table(found.requests, calendar, found.now, screen_width())
        print_lines(lines if settings.color else map(click.unstyle, lines))
    else:
        hint = "Ctrl-C stops the proxy" if beside_proxy else "q quits"
        with suppress(KeyboardInterrupt), _until_quit(beside_proxy) as done:
            _watch(_Screen(settings, calendar, found, hint, notes), done)


class _Screen:
    def __init__(
        self,
        settings: Settings,
        calendar: Calendar,
        found: Activity,
        hint: str,
        notes: tuple[str, ...],
    ) -> None:
        self.settings, self._calendar, self._found = settings, calendar, found
        self._hint, self._notes, self._due = hint, notes, 0.0

    def lines(self) -> list[str]:
        (width, height), now = shutil.get_terminal_size(), now_ms()
        notes = [*self._notes, *self._update(now, height)]
        right = f"{self._hint}  {self._calendar.moment(now):%X}"
        head = [
            click.style("scrimp top", bold=True) + click.style(right.rjust(width - 10), dim=True),
            *[click.style(printable(note), fg="yellow") for note in notes],
            "",
            *summary(self._found, directory.running(), self.settings),
            "",
        ]
        shown = self._found.requests[: max(1, height - len(head) - 2)]
        return head + request_table(shown, self._calendar, now, width)

    def _update(self, now: int, rows: int) -> list[str]:
        """The last figures stay up while the ledger cannot be used, under a note that says why."""
        try:
            with open_ledger(wait_s=_FRAME_S) as db:
                if (began := time.monotonic()) >= self._due:
                    index(db, self.settings)
                    pause = _PAUSE_PER_WORK * (time.monotonic() - began)
                    self._due = began + min(pause, _LONGEST_PAUSE_S)
                with queries.snapshot(db):
                    self._found = activity(db, self._calendar, now, rows)
        except Exception as error:
            note_fault("updating top", error)
            return [str(error)]
        return []


def _watch(screen: _Screen, done: threading.Event) -> None:
    gc.enable()
    click.echo(_OWN_SCREEN, nl=False, color=True)
    try:
        while not done.is_set():
            height = shutil.get_terminal_size().lines
            lines = (screen.lines() + [""] * height)[:height]
            if not screen.settings.color or os.environ.get("NO_COLOR"):
                lines = list(map(click.unstyle, lines))
            frame = "\n".join(_CLEAR_LINE + line for line in lines)
            click.echo(f"{_HOME}{frame}", nl=False, color=True)
            done.wait(_FRAME_S)
    finally:
        with suppress(OSError):  # The window was closed.
            click.echo(_USER_SCREEN, nl=False, color=True)


@contextmanager
def _until_quit(beside_proxy: bool) -> Iterator[threading.Event]:
    """The event is set by `q`, or by the end of the input."""
    done = threading.Event()

    def listen() -> None:
        with suppress(OSError):
            while os.read(0, 1) not in (b"", b"q", b"Q"):
                pass
        done.set()

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with _single_keys():
        if beside_proxy or os.isatty(0):
            threading.Thread(target=listen, daemon=True).start()
        yield done


@contextmanager
def _single_keys() -> Iterator[None]:
    if sys.platform == "win32" or not os.isatty(0):
        yield
        return
    import termios
    import tty

    before = termios.tcgetattr(0)
    tty.setcbreak(0)
    try:
        yield
    finally:
        with suppress(termios.error):  # The window was closed.
            termios.tcsetattr(0, termios.TCSAFLUSH, before)
