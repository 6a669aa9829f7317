"""Carries a command's output to its reader: redacted, shortened, and copied to a receipt."""

import codecs
import gc
import os
import time
from contextlib import suppress
from queue import Empty, Queue
from threading import Event, Thread

from scrimp.agent.screening import Screen
from scrimp.core.errors import ScrimpError
from scrimp.shrink.output import Mode, Shortener, shorten
from scrimp.shrink.redaction import Redactor
from scrimp.system.faults import note_fault
from scrimp.system.receipts import Receipt, new_id

CHUNK = 1 << 16
QUIET_S = 1.0  # what is held is shown after this much silence,
LONGEST_S = 5.0  # or at the first pause after this long
TERMINAL_S = 0.2  # both, when a person is watching
MIN_SAVING = 120  # bytes, so that the line naming the receipt costs fewer tokens than were cut


def footer(id: str, whole: bool = True) -> bytes:
    return b"[scrimp: %s: scrimp receipts %s]\n" % (b"full text" if whole else b"more", id.encode())


class Channel:
    """One stream of output. Its methods give the redacted text, and the text to show."""

    def __init__(
        self, redactor: Redactor, mode: Mode, for_program: bool = False, to_file: bool = False
    ) -> None:
        self.shortener = Shortener(mode, for_program)
        self.transforms: list[str] = []
        self.wants_footer = False
        self.screen = Screen(redactor, to_file)
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._for_program = for_program
        self._saved = 0
        # The start is held both ways, in case too little is cut to pay for naming the receipt.
        self._start: tuple[bytes, bytes] | None = (b"", b"")

    def only_drop_noise(self) -> None:
        """Before the first chunk."""
        self.shortener = Shortener("safe", self._for_program)

    def feed(self, chunk: bytes) -> tuple[bytes, bytes]:
        redacted, text = self.screen.feed(chunk)
        if self.screen.binary:
            return redacted, text
        return redacted, self._shown(text, self._short(text), release=False)

    def pause(self) -> tuple[bytes, bytes]:
        redacted, text = self.screen.pause()
        short = self._short(text) + self.shortener.flush()
        return redacted, self._shown(text, short, release=True)

    def close(self) -> tuple[bytes, bytes]:
        redacted, text = self.screen.close()
        short = self._short(text, last=True) + self.shortener.close()
        start = self._start
        shown = self._shown(text, short, release=True)
        self.transforms = self.shortener.transforms
        omitted = self.shortener.omitted_lines > 0
        self.wants_footer = omitted and self._saved >= MIN_SAVING
        if omitted and start and not self.wants_footer:
            shown, self.transforms = start[0] + text, []
            if not self._for_program:
                safe = shorten(shown.decode(errors="surrogateescape"), "safe")
                shown, self.transforms = _encoded(safe.text), safe.transforms
        self.transforms = ["redaction"] * (self.screen.redacted > 0) + self.transforms
        return redacted, shown

    def _short(self, text: bytes, last: bool = False) -> str:
        return self.shortener.feed(self._decoder.decode(text, last))

    def _shown(self, text: bytes, short: str, release: bool) -> bytes:
        shown = _encoded(short)
        self._saved += len(text) - len(shown)
        if not self._start:
            return shown
        whole, shown = self._start[0] + text, self._start[1] + shown
        self._start = None if release or len(whole) > CHUNK else (whole, shown)
        return b"" if self._start else shown


class Pump:
    """Moves each source's output, through its channel, to a file descriptor."""

    def __init__(self, routes: dict[int, tuple[Channel, int]]) -> None:
        self.command_ended = Event()
        self._routes = routes
        self._chunks: Queue[tuple[int, bytes]] = Queue(16)
        self._refused: dict[int, OSError] = {}  # by target
        self._mid_line: dict[int, bool] = {}
        self._receipt: Receipt | None = None
        try:
            self._receipt = Receipt(new_id())
        except OSError as error:
            note_fault("receipt", error)
            for channel, _ in routes.values():  # What a filter left out could not be had back.
                channel.only_drop_noise()

    def run(self) -> None:
        gc.enable()
        for source in self._routes:
            Thread(target=self._read, args=(source,), daemon=True).start()
        watched = any(os.isatty(target) for _, target in self._routes.values())
        quiet, longest = (TERMINAL_S, TERMINAL_S) if watched else (QUIET_S, LONGEST_S)
        due, left_open, patience = time.monotonic() + longest, len(self._routes), QUIET_S
        while left_open and patience > 0:
            # What the command left running may keep the pipe open for ever.
            ended, asked = self.command_ended.is_set(), time.monotonic()
            try:
                source, chunk = self._chunks.get(timeout=max(min(quiet, due - asked), 0.02))
            except Empty:
                for channel, target in self._routes.values():
                    self._pass(target, *channel.pause())
                source, due = -1, time.monotonic() + longest
            patience -= ended * (time.monotonic() - asked)
            if source >= 0 and chunk:
                channel, target = self._routes[source]
                self._pass(target, *channel.feed(chunk))
            elif source >= 0:
                left_open -= 1

    def finish(self, origin: str, exit_code: int | None = None) -> None:
        for channel, target in self._routes.values():
            self._pass(target, *channel.close())
        routes = self._routes.values()
        transforms = list(dict.fromkeys(t for channel, _ in routes for t in channel.transforms))
        if receipt := self._receipt:
            try:
                receipt.finish(origin, transforms, exit_code)
            except OSError as error:
                self._give_up(receipt, error)
        if self._receipt and (cut := [target for c, target in routes if c.wants_footer]):
            line = footer(self._receipt.id, self._receipt.whole)
            self._write(cut[0], b"\n" * self._mid_line.get(cut[0], False) + line)
        for refusal in self._refused.values():
            if not isinstance(refusal, BrokenPipeError):
                raise ScrimpError(f"Cannot write the output: {refusal.strerror}.")

    def _read(self, source: int) -> None:
        """Closes a source whose reader has gone, so that the command learns of it."""
        with suppress(OSError):
            while (chunk := _next_chunk(source)) and self._routes[source][1] not in self._refused:
                self._chunks.put((source, chunk))
            os.close(source)
        self._chunks.put((source, b""))

    def _pass(self, target: int, redacted: bytes, shown: bytes) -> None:
        self._write(target, shown)
        if receipt := self._receipt:
            try:
                receipt.add(redacted, shown)
            except OSError as error:
                self._give_up(receipt, error)

    def _write(self, target: int, data: bytes) -> None:
        if data:
            self._mid_line[target] = not data.endswith(b"\n")
        while data and target not in self._refused:
            try:
                data = data[os.write(target, data) :]
            except BlockingIOError:  # another program made the shared pipe non-blocking
                time.sleep(0.005)
            except OSError as error:
                self._refused[target] = error

    def _give_up(self, receipt: Receipt, error: OSError) -> None:
        receipt.discard()
        self._receipt = None
        note_fault("receipt", error)


def _next_chunk(source: int) -> bytes:
    while True:
        try:
            return os.read(source, CHUNK)
        except BlockingIOError:  # The pipe is non-blocking and empty, which is not its end.
            time.sleep(0.005)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
