"""A program on a terminal of its own."""

import fcntl
import os
import select
import subprocess
import termios

from .proxy import eventually


class Terminal:
    def __init__(self, home, *argv, columns=80):
        self._outer, self._inner = os.openpty()
        termios.tcsetwinsize(self._inner, (24, columns))
        self._shown = b""
        self.process = subprocess.Popen(
            argv,
            env=home.env | {"TERM": "xterm"},
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._inner),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def shown(self):
        while select.select([self._outer], [], [], 0)[0]:
            self._shown += os.read(self._outer, 65536)
        return self._shown.decode(errors="replace")

    def expect(self, text):
        eventually(lambda: text in self.shown())

    def type(self, keys):
        os.write(self._outer, keys.encode())

    def echoes(self):
        return bool(termios.tcgetattr(self._inner)[3] & termios.ECHO)

    def finish(self):
        """Everything that it showed, once it has succeeded."""
        eventually(lambda: self.shown() is None or self.process.poll() is not None)
        assert self.process.returncode == 0, self.shown()
        return self.shown()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._outer)
        os.close(self._inner)
