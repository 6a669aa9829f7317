"""Runs git, offline, on the repository that is named and no other."""

import os
import subprocess
from pathlib import Path

TIMEOUT_S = 120

# A repository's own config could name a program as its file monitor, or hide a change of content.
_GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.trustctime=true")
#: Git sets these for its own hooks, and they would point every command at the hook's repository.
_OF_ONE_REPOSITORY = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_PREFIX")
#: A partial clone would fetch what it lacks. Older gits know only the second way to stop that.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


def run_git(root: Path, *arguments: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """A git that is absent or hangs has failed, with the reason as its stderr."""
    argv = [*_GIT, "-C", str(root), *arguments]
    env = {k: v for k, v in os.environ.items() if k not in _OF_ONE_REPOSITORY} | _OFFLINE
    try:
        return subprocess.run(argv, input=given, capture_output=True, env=env, timeout=TIMEOUT_S)
    except subprocess.TimeoutExpired:
        reason = f"no answer in {TIMEOUT_S} s"
    except (OSError, ValueError) as error:
        reason = str(getattr(error, "strerror", None) or error)
    return subprocess.CompletedProcess(argv, 127, b"", f"git: {reason}".encode())


def git(root: Path, *arguments: str, given: bytes = b"") -> bytes | None:
    """What it printed, or None if it failed."""
    done = run_git(root, *arguments, given=given)
    return None if done.returncode else done.stdout
