"""Decides what a reader gets of a command's secrets. What is stored is always redacted."""

from scrimp.shrink.hunks import REFUSAL, Splitter
from scrimp.shrink.redaction import Redactor


class Screen:
    """Each method gives the redacted text, and the text to pass on.

    They are the same but for files' own content on its way to a file: a patch's hunks, and binary
    data. A placeholder there would ruin the copy, or be written into the user's source.
    """

    def __init__(self, redactor: Redactor, to_file: bool) -> None:
        self.binary = False
        self.spared = 0  # secrets that were passed on
        self._stream = redactor.stream()
        self._splitter = Splitter()
        self._to_file = to_file
        self._started = self._in_hunk = self._refused = False

    @property
    def redacted(self) -> int:
        return self._stream.secrets - self.spared

    def feed(self, chunk: bytes) -> tuple[bytes, bytes]:
        if not self._started:
            self._started, self.binary = True, self._to_file and b"\0" in chunk
        both = []
        for in_hunk, part in [(False, chunk)] if self.binary else self._splitter.split(chunk):
            self._in_hunk, before = in_hunk, self._stream.secrets
            both.append(self._passed(before, self._stream.feed(part), part))
        return b"".join(pair[0] for pair in both), b"".join(pair[1] for pair in both)

    def pause(self) -> tuple[bytes, bytes]:
        """A hunk's unfinished line is no prompt, and waits for its end."""
        redacted = b"" if self._in_hunk or self.binary else self._stream.pause()
        return redacted, redacted

    def close(self) -> tuple[bytes, bytes]:
        before = self._stream.secrets
        return self._passed(before, self._stream.close(), b"")

    def _passed(self, before: int, redacted: bytes, exact: bytes) -> tuple[bytes, bytes]:
        found = self._stream.secrets - before
        if self.binary or (self._in_hunk and self._to_file):
            self.spared += found
            return redacted, exact
        if self._in_hunk and found and not self._refused:
            self._refused, redacted = True, f"{REFUSAL}\n".encode() + redacted
        return redacted, redacted
