"""How many worker processes are worth starting."""

import os

MAX_WORKERS = 8


def usable_cores() -> int:
    return min(MAX_WORKERS, os.process_cpu_count() or 1)
