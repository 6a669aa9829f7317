"""How many worker processes are worth starting."""

import os

MAX_WORKERS = 8


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return min(MAX_WORKERS, len(affinity(0)) if affinity else os.cpu_count() or 1)
