"""Spreads the scanning of many logs over the cores.

Worker `k` of `n` takes every `n`th job and sends its stretches down a pipe, which the parent reads
in the jobs' order. The result is therefore the same as one process would give. A worker waits when
it is a few megabytes ahead, which bounds memory, and ends when the parent does, however that dies.
"""

import multiprocessing
import os
import pickle
import queue
import threading
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection

from scrimp.core.errors import ScrimpError
from scrimp.logs.agents import LogFile
from scrimp.logs.scanner import Cursor, Stretch, scan_packed
from scrimp.system.children import feed_parent, starter

Job = tuple[LogFile, Cursor]

_STRETCHES_AHEAD = 256
_BYTES_AHEAD = 16_000_000


def scan_in_parallel(jobs: list[Job], redact: Sequence[str], workers: int) -> Iterator[Stretch]:
    pipes, processes = [], []
    try:
        for k in range(workers):
            receiving, sending = multiprocessing.Pipe(duplex=False)
            process = starter().Process(target=_work, args=(jobs[k::workers], redact, sending))
            process.start()
            sending.close()
            pipes.append(receiving)
            processes.append(process)
        for number, (file, _) in enumerate(jobs):
            while True:
                try:
                    stretch = pickle.loads(pipes[number % workers].recv_bytes())
                except EOFError, OSError:
                    raise ScrimpError(
                        f"A worker died while reading {file.path}. Try again."
                    ) from None
                yield stretch
                if stretch.finished:
                    break
    finally:
        for process in processes:
            process.kill()
            process.join()


def _work(jobs: list[Job], redact: Sequence[str], pipe: Connection) -> None:
    feed_parent()
    # A pipe holds too little to cover the time that the parent spends storing a batch.
    outbox: queue.Queue[bytes] = queue.Queue(_STRETCHES_AHEAD)
    threading.Thread(target=_send, args=(outbox, pipe), daemon=True).start()
    ahead = 0
    for job in jobs:
        for stretch in scan_packed(*job, redact):
            message = pickle.dumps(stretch)
            ahead = len(message) + (ahead if outbox.unfinished_tasks else 0)
            outbox.put(message)
            if ahead > _BYTES_AHEAD:
                outbox.join()
    outbox.join()


def _send(outbox: queue.Queue[bytes], pipe: Connection) -> None:
    while True:
        try:
            pipe.send_bytes(outbox.get())
        except OSError:
            os._exit(1)
        outbox.task_done()
