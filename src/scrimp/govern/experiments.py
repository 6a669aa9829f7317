"""Starts and stops experiments. The running one is a file, which the proxy watches."""

import hashlib
import os
import shutil
from pathlib import Path

import msgspec
from msgspec import Struct

from scrimp.core.choices import Profile
from scrimp.core.errors import ScrimpError
from scrimp.core.jsonish import BAD_DATA
from scrimp.core.times import now_ms
from scrimp.ledger import journal
from scrimp.ledger.database import Ledger, transaction
from scrimp.system.files import write_atomically
from scrimp.system.folders import data_folder


class Experiment(Struct):
    id: str  # random, so that it also seeds the assignment
    profiles: tuple[Profile, Profile]
    usual: Profile  # an agent launched with any other profile keeps that one
    started: int
    stopped: int | None = None

    def profile_of(self, conversation: str) -> Profile:
        return self.profiles[hashlib.sha256(f"{self.id} {conversation}".encode()).digest()[0] % 2]


def running_path() -> Path:
    return data_folder() / "experiment" / "running.json"


def running() -> Experiment | None:
    try:
        return msgspec.json.decode(running_path().read_bytes(), type=Experiment)
    except FileNotFoundError:
        return None
    except BAD_DATA:
        raise ScrimpError(f"{running_path()} is damaged. Delete it, and start again.") from None


def start(db: Ledger, profiles: tuple[Profile, Profile], usual: Profile) -> Experiment:
    if profiles[0] == profiles[1]:
        raise ScrimpError("Name two different profiles, as in `scrimp experiment start safe lean`.")
    with transaction(db):
        if running():
            raise ScrimpError("An experiment is running. End it with `scrimp experiment stop`.")
        experiment = Experiment(os.urandom(4).hex(), profiles, usual, now_ms())
        journal.append(db, "experiment", experiment)
        write_atomically(running_path(), msgspec.json.encode(experiment))
    return experiment


def stop(db: Ledger) -> Experiment:
    with transaction(db):
        if (experiment := running()) is None:
            raise ScrimpError("No experiment is running. `scrimp experiment start` begins one.")
        experiment.stopped = now_ms()
        journal.append(db, "experiment", experiment)
    running_path().unlink(missing_ok=True)
    shutil.rmtree(running_path().with_name(experiment.id), ignore_errors=True)
    return experiment


def recorded(db: Ledger) -> list[Experiment]:
    """The oldest first."""
    found = (msgspec.convert(each.data, Experiment) for each in journal.entries(db, "experiment"))
    return list({experiment.id: experiment for experiment in found}.values())
