"""Runs git, and gives what it printed."""

import os
import subprocess
from pathlib import Path

from scrimp.system.trees import GIT

TIMEOUT_S = 20


def git(root: Path, *arguments: str, given: bytes = b"") -> bytes | None:
    """None if git is absent, or fails."""
    argv = [*GIT, "-C", str(root), *arguments]
    # A partial clone would fetch what it lacks. Older gits know only the second way to stop that.
    offline = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    env = {**os.environ, **offline, "GIT_LITERAL_PATHSPECS": "1"}
    try:
        done = subprocess.run(argv, input=given, capture_output=True, env=env, timeout=TIMEOUT_S)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout
