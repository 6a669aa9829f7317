"""Reads and writes artifacts. One is trusted only if this user's ledger knows its hash."""

import hashlib
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.core.jsonish import BAD_DATA, problem_of
from scrimp.core.times import now_ms
from scrimp.handoff.records import Artifact, Handoff, Origin, TaskState, Validations
from scrimp.ledger import artifacts
from scrimp.ledger.database import ledger_path
from scrimp.system.files import file_lock
from scrimp.system.repository import STATE, read_state, write_state

#: It has its own ignore file, whatever the user's says.
FOLDER = "handoffs"
NAMES: dict[type[Artifact], str] = {
    TaskState: "task.json",
    Validations: f"{FOLDER}/validations.json",
    Handoff: f"{FOLDER}/handoff.json",
}


def read[A: Artifact](root: Path, kind: type[A]) -> A | None:
    """Trusted or not."""
    if (content := read_state(root, NAMES[kind])) is None:
        return None
    try:
        return msgspec.json.decode(content.decode("utf-8-sig"), type=kind)
    except BAD_DATA as error:
        problem = f"{root / STATE / NAMES[kind]}: {problem_of(error)}. Correct or delete it."
        raise ScrimpError(printable(problem)) from None


def is_trusted(artifact: Artifact) -> bool:
    return artifacts.is_known(hash_of(artifact))


def trusted[A: Artifact](root: Path, kind: type[A], ignored: list[str] | None = None) -> A | None:
    """Adds its name to `ignored` if there is a file that cannot be trusted."""
    try:
        if (found := read(root, kind)) is None or is_trusted(found):
            return found
    except ScrimpError as error:
        if not isinstance(error.__context__, BAD_DATA):
            raise
    if ignored is not None:
        ignored.append(f"{STATE}/{NAMES[kind]}")
    return None


def save(root: Path, artifact: Artifact, origin: Origin) -> Path:
    """The ledger learns of it first, so that a crash leaves a trusted file."""
    artifact.origin, artifact.at = origin, now_ms()
    artifact.hash = hash_of(artifact)
    name = NAMES[type(artifact)]
    artifacts.remember(root / STATE / name, artifact.hash)
    return write_state(root, name, msgspec.json.format(msgspec.json.encode(artifact)) + b"\n")


def locked() -> AbstractContextManager[object]:
    """Around a read and the write that follows from it."""
    return file_lock(Path(f"{ledger_path()}.state.lock"))


def hash_of(artifact: Artifact) -> str:
    return hashlib.sha256(msgspec.json.encode(replace(artifact, hash=""))).hexdigest()
