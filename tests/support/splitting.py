"""Compares what a log gives when it is read at once and when it is read as it grows."""

import tempfile
from pathlib import Path

from scrimp.logs.agents import LogFile
from scrimp.logs.scanner import Cursor, scan


def read_in_runs(reader, name, content, cuts=()):
    """The last account of each turn and quota, and the bad lines. `cuts` are byte offsets."""
    turns, quotas, cursor = {}, {}, Cursor()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        for cut in (*sorted(cuts), len(content)):
            path.write_bytes(content[:cut])
            for stretch in scan(LogFile(reader, str(path), cut, 0), cursor):
                assert not stretch.error
                cursor = stretch.cursor
                for turn in stretch.findings.turns:
                    if turn.entries or turn.key not in turns:
                        turns[turn.key] = turn
                quotas |= {quota.window_minutes: quota for quota in stretch.findings.quotas}
    return list(turns.values()), quotas, cursor.bad_lines
