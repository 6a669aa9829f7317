"""How things stand now: the source, and whatever in `.scrimp/` can be trusted."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from scrimp.core.formats import plural
from scrimp.handoff import store
from scrimp.handoff.records import Handoff, Source, Task, TaskState, Validation, Validations
from scrimp.handoff.source import read_source

Verdict = Literal["passed", "failed", "stale"]


class Present(Struct):
    root: Path
    source: Source
    task: Task
    runs: list[Validation]
    handoff: Handoff | None
    ignored: list[str]  # files that this user's scrimp did not write

    def verdict(self, run: Validation) -> Verdict:
        if run.changed_during or run.fingerprint != self.source.fingerprint:
            return "stale"
        return "failed" if run.exit_code else "passed"

    def verdicts(self) -> dict[str, str]:
        return {run.command: self.verdict(run) for run in self.runs}

    def explained(self, run: Validation) -> str:
        if (verdict := self.verdict(run)) != "stale":
            return verdict + f" with exit code {run.exit_code}" * bool(run.exit_code)
        when = "while it ran" if run.changed_during else "since"
        return f"stale: {'it failed, and ' * bool(run.exit_code)}the source changed {when}"


def read_present(root: Path) -> Present:
    ignored: list[str] = []
    state = store.trusted(root, TaskState, ignored) or TaskState()
    validations = store.trusted(root, Validations, ignored) or Validations()
    handoff = store.trusted(root, Handoff, ignored)
    return Present(root, read_source(root), state.task, validations.runs, handoff, ignored)


def position(source: Source) -> str:
    if not source.git:
        return "no git repository"
    commit = f"at {source.head[:8]}" if source.head else "with no commit"
    tree = plural(source.uncommitted, "uncommitted file") if source.uncommitted else "clean"
    conflicts = f", {source.conflicts:,} in conflict" * bool(source.conflicts)
    return f"{source.branch or 'detached'} {commit}, {tree}{conflicts}"
